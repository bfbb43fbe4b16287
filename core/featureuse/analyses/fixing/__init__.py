"""Training: against a feature, of a first model, and what came of it."""
