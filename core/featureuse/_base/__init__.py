"""What every package shares: errors, progress, method tables and safe writes."""
