"""Results as sentences, charts and pictures. Importing this package registers each with `result.draw`."""

from featureuse.analyses.drawing import adversarial, confirming, discovery, scanning, side_by_side, training

__all__ = ["adversarial", "confirming", "discovery", "scanning", "side_by_side", "training"]
