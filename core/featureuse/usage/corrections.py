"""Corrections for testing a whole matrix at once. Each takes the p-values of the testable cells."""

import numpy as np

from featureuse._base.arrays import Floats


def adjusted(p: Floats, correction: str) -> Floats:
    if correction == "none":
        return p
    order, corrected, larger = p.argsort(), np.empty(len(p)), np.arange(len(p), 0, -1)
    if correction == "fdr":  # as scipy.stats does it, whose import takes longer than an audit
        corrected[order[::-1]] = np.minimum.accumulate(p[order[::-1]] * (len(p) / larger))
    else:
        corrected[order] = np.maximum.accumulate(p[order] * larger)
    return np.minimum(corrected, 1)


def threshold(p: Floats, alpha: float, correction: str) -> float:
    """The p-value at which one more cell would be called used, beside those that already are."""
    if correction == "none" or not len(p):
        return alpha
    used = int((adjusted(p, correction) <= alpha).sum())
    return alpha / max(len(p) - used, 1) if correction == "holm" else alpha * min(used + 1, len(p)) / len(p)
