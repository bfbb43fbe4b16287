"""Conditional HSIC: Gaussian kernels on normal scores, centred within labels.

A Gaussian kernel is a weighted sum of cosines, and a few of them replace the n x n kernel matrix.

docs/method.md, "The tests".
"""

import numpy as np

from featureuse._base.arrays import Floats
from featureuse.independence import quadratic
from featureuse.independence.bases import FIRST_WAVE, SCORE_WAVES, Basis, FeatureBasis
from featureuse.independence.cells import Cells, Outcome
from featureuse.independence.tails import chi_square_fit, quadratic_tail, ratio

FEATURE_WIDTH = 0.7  # narrow enough to see bumps and waves
SCORE_WIDTH = 1.0
WAVES = 4


def test(cells: Cells) -> Outcome:
    """The statistic is the labels' weighted mean of trace(KHLH) / n²."""
    products, design = cells.label_products, cells.design
    functions, kernel = _feature_kernel(cells.feature)
    score_side = products.scores.once(_score_side)
    label = quadratic.label_weights(design.dof)
    weights = quadratic.variances(products.feature, functions) * kernel * label[:, None, None]
    total, powers = quadratic.summed_over_labels(products, functions, weights, score_side)
    sums = products.sums[:, :, functions, score_side.functions]
    squares = np.einsum("lsjk,lsjk,l->sjk", sums, sums, label / design.sizes**2)
    statistic = squares @ _gaussian(SCORE_WIDTH, SCORE_WAVES) @ kernel / label.sum()
    p = quadratic_tail(total, powers)
    if not cells.feature.ordered:
        return Outcome(statistic, p)
    along_line = _along_line(products.feature.grams, functions, weights)[:, 0]
    signal = (design.dof * along_line) @ products.scores.once(_scores_along_line)
    scale, dof = chi_square_fit(powers)
    noise = np.sqrt(ratio(scale * products.design_effect[:, 0, 0], signal))
    return Outcome(statistic, p, noise * cells.rank_scale, dof, cells.damping)


def _score_side(scores: Basis) -> quadratic.ScoreSide:
    waves = slice(FIRST_WAVE, None)
    return quadratic.ScoreSide.of(
        scores, waves, quadratic.variances(scores, waves) * _gaussian(SCORE_WIDTH, SCORE_WAVES)
    )


def _scores_along_line(scores: Basis) -> Floats:
    side = scores.once(_score_side)
    return _along_line(scores.cluster_grams, side.functions, side.weights)


def _along_line(grams: Floats, functions: slice, weights: Floats) -> Floats:
    """(L, S): the weighted sum of the functions' squared correlations with the line."""
    squares = np.einsum("...jj->...j", grams)
    return np.vecdot(ratio(grams[..., 0, functions] ** 2, squares[..., :1] * squares[..., functions]), weights)


def _feature_kernel(feature: FeatureBasis) -> tuple[slice, Floats]:
    if feature.variable.scale == "category":
        return feature.linear, np.ones(len(feature.by_label.flat[feature.linear]))
    first = FIRST_WAVE if feature.ordered else 0
    return slice(first, first + 2 * WAVES), _gaussian(FEATURE_WIDTH, WAVES)


def _gaussian(width: float, waves: int) -> Floats:
    frequency = np.repeat(np.arange(1, waves + 1), 2)
    return 2 * width / np.sqrt(2 * np.pi) * np.exp(-((width * frequency) ** 2) / 2)
