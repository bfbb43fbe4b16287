"""The public names, a file each. `featureuse` exports them, and docs/api.md lists them."""
