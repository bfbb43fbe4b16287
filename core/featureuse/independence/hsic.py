"""Conditional HSIC: Gaussian kernels on normal scores, centred within labels.

A Gaussian kernel is a weighted sum of cosines, and a few of them replace the n x n kernel matrix.

docs/method.md, "The tests".
"""

import numpy as np

from featureuse._base.arrays import Floats
from featureuse.independence import quadratic
from featureuse.independence.bases import FIRST_WAVE, SCORE_WAVES, FeatureBasis
from featureuse.independence.cells import Cells, Outcome
from featureuse.independence.tails import chi_square_fit, quadratic_tail, ratio

FEATURE_WIDTH = 0.7  # narrow enough to see bumps and waves
SCORE_WIDTH = 1.0
WAVES = 4


def test(cells: Cells) -> Outcome:
    """The statistic is the labels' weighted mean of trace(KHLH) / n²."""
    products, design = cells.label_products, cells.design
    functions, kernel = _feature_kernel(cells.feature)
    score_functions, score_kernel = slice(FIRST_WAVE, None), _gaussian(SCORE_WIDTH, SCORE_WAVES)
    label = quadratic.label_weights(design.dof)
    weights = quadratic.variances(products.feature, functions) * kernel * label[:, None, None]
    score_weights = quadratic.variances(products.scores, score_functions) * score_kernel
    total, powers = quadratic.summed_over_labels(products, functions, weights, score_functions, score_weights)
    squares = products.sums[:, :, functions, score_functions] ** 2
    statistic = np.einsum("lsjk,j,k,l->s", squares, kernel, score_kernel, label / design.sizes**2) / label.sum()
    p = quadratic_tail(total, powers)
    if not cells.feature.ordered:
        return Outcome(statistic, p)

    def along_line(grams: Floats, part: slice) -> Floats:
        """Each function's squared correlation with the line."""
        return quadratic.correlations(grams)[..., 0, part] ** 2

    signal = np.einsum(
        "l,l,ls->s",
        design.dof,
        np.vecdot(along_line(products.feature.grams, functions), weights)[:, 0],
        np.vecdot(along_line(products.scores.cluster_grams, score_functions), score_weights),
    )
    scale, dof = chi_square_fit(powers)
    noise = np.sqrt(ratio(scale * products.design_effect[:, 0, 0], signal))
    return Outcome(statistic, p, noise * cells.rank_scale, dof, cells.damping)


def _feature_kernel(feature: FeatureBasis) -> tuple[slice, Floats]:
    if feature.variable.scale == "category":
        return feature.linear, np.ones(len(feature.by_label.flat[feature.linear]))
    first = FIRST_WAVE if feature.ordered else 0
    return slice(first, first + 2 * WAVES), _gaussian(FEATURE_WIDTH, WAVES)


def _gaussian(width: float, waves: int) -> Floats:
    frequency = np.repeat(np.arange(1, waves + 1), 2)
    return 2 * width / np.sqrt(2 * np.pi) * np.exp(-((width * frequency) ** 2) / 2)
