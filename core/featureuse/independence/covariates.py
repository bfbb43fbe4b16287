"""The regressors that remove covariates within one label."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from featureuse._base.arrays import Floats, Ints
from featureuse.independence.ranks import Ranks
from featureuse.independence.variable import Variable

# What the spline misses of a covariate stays in both residuals and looks like use, so it is generous.
MOST_COLUMNS = 200
KNOT_SPREAD = 1.4  # wider than the data's quantiles, since a cubic piece cannot follow a long tail


def indicators(codes: Ints) -> sparse.csr_array:
    """(n, levels), one 1 in each row."""
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def regressors(covariates: Sequence[Variable], n: int) -> sparse.csr_array:
    """(n, columns): a constant, a flexible function of each covariate and, where the rows allow, of each pair."""
    varying = [covariate for covariate in covariates if np.ptp(covariate.values) > 0]
    smooth = max(1, sum(len(np.unique(covariate.values)) > 2 for covariate in varying))
    width = max(4, int(min(4.5 * n ** (1 / 3), n / (2.2 * smooth), MOST_COLUMNS) / smooth**0.5))
    blocks = [indicators(np.zeros(n, np.intp)), *(_expand(covariate, width) for covariate in varying)]
    if len(varying) > 1:
        room = min(n / 2, 600)
        for coarse_width in range(max(4, int(1.2 * n**0.25)), 1, -1):
            pairs = list(combinations([_expand(covariate, coarse_width) for covariate in varying], 2))
            if sum(a.shape[1] * b.shape[1] for a, b in pairs) <= room:
                blocks += [_row_products(a, b) for a, b in pairs]
                break
    return sparse.hstack(blocks, format="csr")


def _expand(covariate: Variable, width: int) -> sparse.csr_array:
    levels, codes = np.unique(covariate.values, return_inverse=True)
    if covariate.scale == "category" or len(levels) <= width:
        return indicators(codes)
    if covariate.scale == "angle":
        phase = np.outer(covariate.values, np.arange(1, min(width // 2, 8) + 1))
        return sparse.csr_array(np.hstack([np.cos(phase), np.sin(phase)]))
    return _spline(Ranks(covariate.values[None], [slice(0, len(codes))]).normal[0], width)


def _spline(scores: Floats, width: int) -> sparse.csr_array:
    from scipy.interpolate import BSpline  # slow to import, and most audits adjust for nothing

    degree = min(3, width - 1)
    low, high = scores.min(), scores.max()
    inner = KNOT_SPREAD * ndtri(np.linspace(0, 1, width - degree + 1)[1:-1])
    knots = np.r_[[low] * (degree + 1), inner[(inner > low) & (inner < high)], [high] * (degree + 1)]
    return sparse.csr_array(BSpline.design_matrix(scores, knots, degree))


def _row_products(a: sparse.csr_array, b: sparse.csr_array) -> sparse.csr_array:
    return sparse.hstack([b.multiply(a[:, [column]].toarray()) for column in range(a.shape[1])], format="csr")
