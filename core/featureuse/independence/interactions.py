"""Which pairs of covariates act together, and so must be adjusted for together. docs/method.md, "Adjusting"."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np
from scipy.special import ndtri

from featureuse._base.arrays import Floats, Ints
from featureuse.independence.ranks import Ranks
from featureuse.independence.tails import ratio
from featureuse.independence.variable import Variable

Pair = tuple[int, int]
CURVES, LEVELS = 3, 12  # of each covariate, in the search
MOST_LABELS, FEWEST_ROWS = 8, 100  # the labels that are also searched on their own
FALSE_PAIRS = 0.05  # a pair too many costs only time


def simple_functions(variable: Variable, spans: Sequence[slice], curves: int, levels: int) -> Floats:
    """(K, n): a line, a parabola and waves of the normal scores; or the commonest levels but one; or harmonics."""
    values = variable.values
    if variable.scale == "angle":
        return np.stack([np.cos(values), np.sin(values), np.cos(2 * values), np.sin(2 * values)][: max(curves, 2)])
    distinct, counts = np.unique(values, return_counts=True)
    if variable.scale == "category" or len(distinct) <= 2:
        commonest = distinct[np.argsort(-counts, kind="stable")]
        return (commonest[int(len(distinct) <= levels + 1) :][:levels, None] == values).astype(float)
    t = Ranks(values[None], spans).normal[0]
    return np.stack([t, t * t, np.sin(2 * t), np.cos(2 * t)][: min(curves, len(distinct) - 1)])


def needed_pairs(labels: Ints, covariates: Sequence[Variable], columns: Floats) -> list[Pair]:
    """The pairs whose product goes with any of `columns` (C, n), the clearest first. Rows are sorted by label.

    A pair that is left out biases a test by the product of its effects on both sides, so it is enough that neither
    side shows it (double selection: Belloni, Chernozhukov and Hansen 2014).
    """
    edges = np.flatnonzero(np.r_[True, np.diff(labels) != 0, True])
    spans = [slice(start, stop) for start, stop in pairwise(edges)]
    parts = [simple_functions(covariate, spans, CURVES, LEVELS) for covariate in covariates]
    owner, functions = np.repeat(np.arange(len(parts)), [len(part) for part in parts]), np.concatenate(parts)
    missing = np.isnan(columns)
    responses = np.where(missing, 0, Ranks(np.where(missing, np.inf, columns), spans).normal)
    for span in spans:
        functions[:, span] -= functions[:, span].mean(axis=1, keepdims=True)
        known = ~missing[:, span]
        responses[:, span] -= known * ratio(responses[:, span].sum(axis=1), known.sum(axis=1))[:, None]
    large = sorted(
        (span for span in spans if span.stop - span.start >= FEWEST_ROWS), key=lambda span: span.start - span.stop
    )
    searched = [slice(None), *(large[:MOST_LABELS] if len(spans) > 1 else [])]
    z = np.max([_largest_deviates(functions[:, span], responses[:, span]) for span in searched], axis=0)
    clear = -ndtri(FALSE_PAIRS / max(z.size * len(columns) * len(searched), 1))
    sizes = {
        pair: z[np.ix_(owner == pair[0], owner == pair[1])].max(initial=0)
        for pair in combinations(range(len(parts)), 2)
    }
    return sorted((pair for pair, size in sizes.items() if size > clear), key=lambda pair: -sizes[pair])


def _largest_deviates(functions: Floats, responses: Floats) -> Floats:
    """(K, K): of each product of two functions, against what the functions alone leave of any response."""
    weights = responses @ functions.T @ np.linalg.pinv(functions @ functions.T, rtol=1e-10, hermitian=True)
    residuals, single = (responses - weights @ functions).astype(np.float32), functions.astype(np.float32)
    squares = np.square(single)
    deviates = [ratio(np.abs((single * row) @ single.T), np.sqrt((squares * row**2) @ squares.T)) for row in residuals]
    return np.max(deviates, axis=0)
