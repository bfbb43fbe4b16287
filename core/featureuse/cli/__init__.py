"""The `featureuse` command."""
