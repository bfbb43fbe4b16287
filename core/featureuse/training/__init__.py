"""Penalties and a monitor for your own training loop. docs/api.md lists what is public."""

from featureuse.training.losses import ConditionalHSIC, ConditionalMI, MaximumPartialCorrelation
from featureuse.training.monitor import Monitor

__all__ = ["ConditionalHSIC", "ConditionalMI", "MaximumPartialCorrelation", "Monitor"]
