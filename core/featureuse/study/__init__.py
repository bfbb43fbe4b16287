"""From a study's settings to its table of samples, and the audit of that table."""
