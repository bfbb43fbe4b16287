"""The regressors that remove covariates within one label. docs/method.md, "Adjusting"."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from featureuse._base.arrays import Floats, Ints
from featureuse.independence.interactions import Pair
from featureuse.independence.ranks import Ranks
from featureuse.independence.variable import Variable

# What the spline misses of a covariate stays in both residuals and looks like use, so it is generous.
SPLINE_WIDTH, PAIR_WIDTH = 4.5, 1.2  # times the third and the fourth root of the rows. See benchmarks/constants.py
MOST_COLUMNS, MOST_PAIR_COLUMNS = 200, 600
ALL_PAIRS_UP_TO = 3  # covariates
FEW_LEVELS = 12  # up to here each value gets its own column, so it cannot matter whether the values are codes
KNOT_SPREAD = 1.4  # wider than the data's quantiles, since a cubic piece cannot follow a long tail


def indicators(codes: Ints) -> sparse.csr_array:
    """(n, levels), one 1 in each row."""
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def regressors(covariates: Sequence[Variable], n: int, needed: Sequence[Pair]) -> tuple[sparse.csr_array, bool]:
    """(n, columns): a constant, a flexible function of each covariate, and of pairs. Also whether the `needed` fit.

    A few covariates get all their pairs. Of many, the pairs would cost too many rows and too much time.
    """
    varying = {index: covariate for index, covariate in enumerate(covariates) if np.ptp(covariate.values) > 0}
    flags = {index: values == values.max() for index in varying if len(np.unique(values := varying[index].values)) == 2}
    smooth = max(1, len(varying) - len(flags))
    width = max(4, int(min(SPLINE_WIDTH * n ** (1 / 3), n / (2.2 * smooth), MOST_COLUMNS) / smooth**0.5))
    blocks = [indicators(np.zeros(n, np.intp)), *(_expand(covariate, width) for covariate in varying.values())]
    room, needed = min(n / 2, MOST_PAIR_COLUMNS), [pair for pair in needed if set(pair) <= varying.keys()]
    if (
        len(varying) <= ALL_PAIRS_UP_TO
        and (pairs := _pairs(varying, list(combinations(varying, 2)), n, room)) is not None
    ):
        return sparse.hstack([*blocks, *pairs], format="csr"), True
    if 0 < (count := len(flags) * (len(flags) - 1) // 2) <= room / 2:
        blocks += [sparse.csr_array((a & b)[:, None], dtype=float) for a, b in combinations(flags.values(), 2)]
        room, needed = room - count, [pair for pair in needed if not set(pair) <= flags.keys()]
    kept = len(needed)
    while (pairs := _pairs(varying, needed[:kept], n, room)) is None:
        kept = kept * 3 // 4
    return sparse.hstack([*blocks, *pairs], format="csr"), kept == len(needed)


def _pairs(
    covariates: Mapping[int, Variable], pairs: Sequence[Pair], n: int, room: float
) -> list[sparse.csr_array] | None:
    """As finely as they fit into this many columns. None if they do not."""
    for width in range(max(4, int(PAIR_WIDTH * n**0.25)), 1, -1):
        if len(pairs) * 4 > room:
            break
        sizes = {index: _width(covariates[index], width) for index in {index for pair in pairs for index in pair}}
        if sum(sizes[a] * sizes[b] for a, b in pairs) <= room:
            parts = {index: _expand(covariates[index], width, width) for index in sizes}
            return [_row_products(parts[a], parts[b]) for a, b in pairs]
    return None if pairs else []


def _width(covariate: Variable, width: int) -> int:
    return covariate.levels if covariate.scale == "category" else min(covariate.levels, width)


def _expand(covariate: Variable, width: int, most_levels: int = FEW_LEVELS) -> sparse.csr_array:
    levels, codes = np.unique(covariate.values, return_inverse=True)
    if covariate.scale == "category" or len(levels) <= max(width, most_levels):
        return indicators(codes)
    if covariate.scale == "angle":
        phase = np.outer(covariate.values, np.arange(1, min(width // 2, 8) + 1))
        waves = np.hstack([np.cos(phase), np.sin(phase)])
        columns = np.tile(np.arange(waves.shape[1]), len(codes))
        return sparse.csr_array((waves.ravel(), columns, np.arange(len(codes) + 1) * waves.shape[1]))
    return _spline(Ranks(covariate.values[None], [slice(0, len(codes))]).normal[0], width)


def _spline(scores: Floats, width: int) -> sparse.csr_array:
    from scipy.interpolate import BSpline  # slow to import, and most audits adjust for nothing

    degree = min(3, width - 1)
    low, high = scores.min(), scores.max()
    inner = KNOT_SPREAD * ndtri(np.linspace(0, 1, width - degree + 1)[1:-1])
    knots = np.r_[[low] * (degree + 1), inner[(inner > low) & (inner < high)], [high] * (degree + 1)]
    return sparse.csr_array(BSpline.design_matrix(scores, knots, degree))


def _row_products(a: sparse.csr_array, b: sparse.csr_array) -> sparse.csr_array:
    """Each block has equally many entries in every row."""
    rows = a.shape[0]
    values = a.data.reshape(rows, -1, 1) * b.data.reshape(rows, 1, -1)
    columns = a.indices.reshape(rows, -1, 1) * b.shape[1] + b.indices.reshape(rows, 1, -1)
    layout = values.ravel(), columns.ravel(), np.arange(rows + 1) * values[0].size
    return sparse.csr_array(layout, shape=(rows, a.shape[1] * b.shape[1]))
