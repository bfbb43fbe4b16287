"""Scorers: from an image and its mask to a value."""
