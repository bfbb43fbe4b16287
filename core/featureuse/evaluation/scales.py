"""The scales that scores come on, and which of them a model's values suggest."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, log_expit, logsumexp

from featureuse._base.arrays import Bools, Floats
from featureuse.data.kinds import MOST_ORDINAL_LEVELS

Scale = Literal["probability", "percentage", "logit", "log-probability", "grade", "decision"]
# These three are conventions.
STRAY_SHARE, STRAY_VALUES = 0.02, 3  # outside a scale, and it still fits: so few rows, or codes such as -1 for 'failed'
NEAR_CERTAIN = -0.1  # the log-probability of 90%. Logits that all stay under 0 rarely come so close to it


@dataclass(frozen=True)
class Extent:
    plural: str
    low: float = -np.inf
    high: float = np.inf
    middle: float | None = None


SCALES: dict[Scale, Extent] = {
    "probability": Extent("probabilities", 0, 1, 0.5),
    "percentage": Extent("percentages", 0, 100, 50),
    "logit": Extent("logits", middle=0),
    "log-probability": Extent("log-probabilities", high=0, middle=float(np.log(0.5))),
    "grade": Extent("grades"),
    "decision": Extent("decisions already taken"),
}


def fitting_scales(values: Floats, competing: bool) -> list[Scale]:
    """The likeliest first. `values` is (rows, scores), and `competing` says that these cover a row's classes."""
    known = values[~np.isnan(values)]
    whole = bool((known == known.round()).all())
    distinct = np.unique(known) if whole else known
    if whole and len(distinct) == 2:
        return ["decision"]
    if not len(known) or (known.min() >= 0 and known.max() <= 1):
        return ["probability"]
    if whole and len(distinct) <= MOST_ORDINAL_LEVELS and np.ptp(distinct) <= MOST_ORDINAL_LEVELS:
        return ["grade"]
    if not whole and _fits(known, "probability"):
        return ["probability"]
    if known.max() <= 0:
        if competing:
            return ["log-probability" if abs(np.nanmedian(logsumexp(values, axis=1))) < 0.02 else "logit"]
        return ["log-probability"] if known.max() > NEAR_CERTAIN else ["logit", "log-probability"]
    if _fits(known, "percentage"):
        if np.nanmax(known[known <= 100], initial=0) > 50 or abs(np.nanmedian(values.sum(axis=1)) - 100) < 2:
            return ["percentage"]
        if not competing or whole:
            return ["grade", "percentage"] if known.max() > MOST_ORDINAL_LEVELS else ["grade"]
    return ["logit"] if known.min() < 0 or (competing and not whole) else ["grade"]


def _fits(known: Floats, scale: Scale) -> bool:
    outside = known[(known < SCALES[scale].low) | (known > SCALES[scale].high)]
    codes = (outside == outside.round()).all() and len(np.unique(outside)) <= STRAY_VALUES
    return len(outside) <= (0.5 if codes else STRAY_SHARE) * len(known)


def strays(values: Floats, scale: Scale) -> Bools:
    """Those that lie far outside the scale, and so are no score. A little outside it, they still decide rightly."""
    extent = SCALES[scale]
    margin = 0.5 * (extent.high - extent.low if np.isfinite(extent.low) else 1)
    return (values < extent.low - margin) | (values > extent.high + margin)


def either(values: Floats, scale: Scale) -> Floats:
    """(rows,): the score that one of these classes holds, where they exclude each other."""
    if values.shape[1] == 1 or scale in ("grade", "decision"):
        return values.max(axis=1)
    if scale == "logit":
        total = np.minimum(logsumexp(log_expit(values), axis=1), -1e-300)
        return total - np.log(-np.expm1(total))
    return logsumexp(values, axis=1) if scale == "log-probability" else values.sum(axis=1)


def log_odds(logits: Floats) -> Floats:
    """(rows, classes): of each class of a softmax against the others. The logits' shared offset drops out."""
    top = np.arange(logits.shape[1]) == np.nan_to_num(logits, nan=-np.inf).argmax(axis=1)[:, None]
    shares = np.where(top, -np.inf, logits - logsumexp(logits, axis=1, keepdims=True))
    # For the top class, 1 - p would round to 0.
    of_top = logits - logsumexp(np.where(top, -np.inf, logits), axis=1, keepdims=True)
    return np.where(top, of_top, shares - np.log1p(-np.exp(shares)))


def as_probability(score: Floats, scale: Scale) -> Floats | None:
    """None for grades and decisions, which state none."""
    if scale in ("grade", "decision"):
        return None
    if scale in ("logit", "log-probability"):
        return expit(score) if scale == "logit" else np.exp(np.minimum(score, 0))
    return (score / SCALES[scale].high).clip(0, 1)


def opposite(score: Floats, scale: Scale, middle: float) -> Floats:
    """The score for all other classes, on the same scale."""
    if scale == "log-probability":
        return np.log(-np.expm1(np.minimum(score, -1e-300)))
    return 2 * middle - score
