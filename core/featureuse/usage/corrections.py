"""Corrections for testing a whole matrix at once. Each takes the p-values of the testable cells."""

import numpy as np

from featureuse._base.arrays import Floats


def adjusted(p: Floats, correction: str) -> Floats:
    if correction == "none":
        return p
    order = p.argsort()
    ranks = np.arange(1, len(p) + 1)
    result = np.empty(len(p))
    if correction == "holm":
        result[order] = np.maximum.accumulate(p[order] * ranks[::-1])
    else:
        result[order] = np.minimum.accumulate((p[order] * len(p) / ranks)[::-1])[::-1]
    return np.minimum(result, 1)


def threshold(p: Floats, alpha: float, correction: str) -> float:
    """The p-value at which one more cell would be called used, beside those that already are."""
    if correction == "none" or not len(p):
        return alpha
    used = int((adjusted(p, correction) <= alpha).sum())
    return alpha / max(len(p) - used, 1) if correction == "holm" else alpha * min(used + 1, len(p)) / len(p)
