"""Adversarial examples, measured. docs/api.md lists what is public."""

from featureuse.adversarial.score import resemblance_score

__all__ = ["resemblance_score"]
