"""One file to hand over."""
