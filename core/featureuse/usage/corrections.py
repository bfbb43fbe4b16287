"""Corrections for testing a whole matrix at once. Each takes the p-values of the testable cells."""

import numpy as np

from featureuse._base.arrays import Floats


def adjusted(p: Floats, correction: str) -> Floats:
    if correction == "none":
        return p
    if correction == "fdr":
        from scipy.stats import false_discovery_control  # slow to import

        return false_discovery_control(p)
    order, holm = p.argsort(), np.empty(len(p))
    holm[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(holm, 1)


def threshold(p: Floats, alpha: float, correction: str) -> float:
    """The p-value at which one more cell would be called used, beside those that already are."""
    if correction == "none" or not len(p):
        return alpha
    used = int((adjusted(p, correction) <= alpha).sum())
    return alpha / max(len(p) - used, 1) if correction == "holm" else alpha * min(used + 1, len(p)) / len(p)
