"""Features as blocks of regressors, for asking what one adds to the others. docs/method.md, "Drivers"."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from featureuse._base.arrays import Floats
from featureuse.independence.design import Design
from featureuse.independence.ranks import Ranks
from featureuse.independence.variable import Variable

# What a driver's curve misses would be credited to whatever moves with it, so the curves are generous.
KNOTS = 9  # between which a curve is straight
MOST_LEVELS, OWN_LEVELS = 1000, 3  # of a category: in all, and with an effect of their own in each label
OWN_SLOPES, OWN_CURVES, FEWEST_ROWS = 8, 3, 25  # the largest labels get a slope of their own, and a parabola
HARMONICS = 3


@dataclass(frozen=True)
class Term:
    """Columns from the simplest to the finest. Each of `steps` ends a set of them that is tested on its own.

    Where a feature has blanks, the last column marks them.
    """

    columns: Floats  # (K, n), centred and of unit length
    steps: tuple[int, ...]


def term_of(design: Design, variable: Variable) -> Term:
    """A row without a value stays, at the mean of its label."""
    values, known = variable.values, ~np.isnan(variable.values)
    if variable.scale == "category":
        counts = np.bincount(values[known].astype(np.intp), minlength=1)
        commonest = np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(counts))]
        simple = (commonest[1:, None] == values).astype(float)
        shared, slopes = simple[:0], simple[:OWN_LEVELS]
    elif variable.scale == "angle":
        phases = np.arange(1, HARMONICS + 1)[:, None] * np.nan_to_num(values)
        waves = np.stack([np.cos(phases), np.sin(phases)], axis=1).reshape(-1, design.n)
        simple, shared, slopes = waves[:2], waves[2:], waves[:2]
    else:
        line, curve = _ordered(design, values, known)
        simple, shared, slopes = line[None], curve, np.stack([line, line**2])
    pooled = _at_label_means(design, np.concatenate([simple, shared]), known)
    slopes = _at_label_means(design, slopes, known)

    largest = [label for label in np.argsort(-design.sizes, kind="stable") if design.sizes[label] >= FEWEST_ROWS]
    labels = largest[:OWN_SLOPES] if len(design.sizes) > 1 else []
    own = [
        (label, slope) for place, label in enumerate(labels) for slope in slopes[: None if place < OWN_CURVES else 1]
    ]
    columns = np.zeros((len(pooled) + len(own) + 1, design.n))
    columns[: len(pooled)], columns[-1] = pooled, ~known
    for column, (label, slope) in zip(columns[len(pooled) :], own, strict=False):
        column[design.spans[label]] = slope[design.spans[label]]
    return normalised(design, columns, (len(simple), len(pooled), len(columns)))


def normalised(design: Design, columns: Floats, steps: tuple[int, ...]) -> Term:
    design.centre(columns)
    lengths = np.sqrt(np.vecdot(columns, columns))
    kept = lengths > 1e-6
    counts = np.r_[0, kept.cumsum()][list(steps)]
    columns = (columns[kept] / lengths[kept, None]).astype(np.float32)
    return Term(columns, tuple(dict.fromkeys(counts[counts > 0].tolist())))


def _ordered(design: Design, values: Floats, known: np.ndarray) -> tuple[Floats, Floats]:
    """Normal scores within labels; and curves of those and of the values themselves, where a threshold would lie."""
    filled = np.where(known, values, np.inf)[None]
    share = (design.totals(known.astype(float)) / design.sizes)[design.labels]
    line = ndtri(np.where(known, Ranks(filled, design.spans).uniform[0] / share.clip(min=1e-9), 0.5))
    if not known.any():
        return line, np.empty((0, design.n))
    levels = np.unique(values[known])
    if len(levels) <= KNOTS + 3:
        return line, (levels[1:, None] == values).astype(float)
    ranks = np.where(known, Ranks(filled, [slice(0, design.n)]).uniform[0] / known.mean(), 0.5)
    # The knots follow the distinct values, so that a feature which is mostly 0 has a curve where it is not.
    quantiles = np.sin(np.pi / 2 * (np.arange(KNOTS) + 0.75) / (KNOTS + 0.5)) ** 2  # closer together in the tails
    knots = np.r_[0, np.quantile(np.unique(ranks[known]), quantiles), 1]
    ramps = ((ranks - knots[:-1, None]) / np.diff(knots)[:, None].clip(min=1e-9)).clip(0, 1)
    scaled = np.where(known, values - values[known].mean(), 0) / (values[known].std() or 1)
    return line, np.concatenate([[line**2, scaled.clip(-8, 8)], ramps])


def _at_label_means(design: Design, columns: Floats, known: np.ndarray) -> Floats:
    if known.all():
        return columns
    means = design.totals(columns * known) / design.totals(known.astype(float)).clip(min=1)[:, None]
    return np.where(known, columns, means.T[:, design.labels])
