"""Maximum partial correlation, over a dictionary of functions of the feature and of the score.

docs/method.md, "The tests".
"""

import numpy as np

from featureuse._base.arrays import Floats
from featureuse.independence import quadratic
from featureuse.independence.bases import FEATURE_WAVES, FIRST_WAVE
from featureuse.independence.cells import Cells, Outcome
from featureuse.independence.products import Products
from featureuse.independence.tails import quadratic_tail, ratio, simes, two_sided

# Shares of the error rate, in the order of the basis. Simple shapes get the most.
ORDERED = np.array([2, 4, 1.5, 0.5, 1, 1, 0.8, 0.8, 0.6, 0.6, 0.4, 0.4, 1, 1])
ANGLE = np.array([1, 1, 1, 1, 0.5, 0.5, 0.3, 0.3])
SCORE = np.array([1, 0.1, 0.03, 0.03, 0.015, 0.015])
CHANGING_SPREAD = 3  # the feature's line against the score's parabola
CHANGING_EFFECT = 0.25  # of an effect that changes along a covariate, relative to the feature's other functions
WAVES = slice(FIRST_WAVE, FIRST_WAVE + 2 * FEATURE_WAVES)
SMOOTHNESS = np.exp(-((0.45 * np.repeat(np.arange(1, FEATURE_WAVES + 1), 2)) ** 2) / 2)  # a Gaussian kernel's spectrum
SMOOTH_CURVE = 1.2  # its share, relative to all single functions together
SINGLE_WAVES = 0.4  # what they keep of their shares beside it


def test(cells: Cells) -> Outcome:
    products = cells.products
    weights = _shares(cells) * (products.expected_variance > 0)
    z = products.pooled
    if len(cells.views) > 1:
        blend = cells.views[-1]
        weights[..., 0] /= 2
        weights = np.concatenate([weights, weights[..., :1]], axis=-1)
        z = np.concatenate([z, blend.z[..., None]], axis=-1)
    count = len(z)
    if cells.feature.ordered:
        weights[:, WAVES, 0] *= SINGLE_WAVES
    candidates, shares = two_sided(z).reshape(count, -1), weights.reshape(count, -1)
    if cells.feature.ordered:
        candidates = np.column_stack([candidates, _any_smooth_curve(products)])
        shares = np.column_stack([shares, SMOOTH_CURVE * shares.sum(axis=1)])
    p = simes(candidates, shares)
    feature_squares = products.feature.power_sums[0].sum(axis=0)[:, None]
    score_squares = products.scores.power_sums[0].sum(axis=0).reshape(count, 1, -1)
    correlations = ratio(np.abs(products.total), np.sqrt(feature_squares * score_squares))
    return Outcome(correlations.max(axis=(1, 2)), p)


def _any_smooth_curve(products: Products) -> Floats:
    """A bump, or a wave out of phase, is spread over several functions and stands out in none of them alone."""
    grams = quadratic.pooled_grams(products, WAVES)
    spread = np.einsum("sjj->sj", grams)
    weights = SMOOTHNESS * ratio(spread, spread.max(axis=1, keepdims=True))
    return quadratic_tail(*quadratic.pooled(products.pooled[:, WAVES, 0], weights, grams))


def _shares(cells: Cells) -> Floats:
    """(S, J, K). A column with m values has only m - 1 functions that differ."""
    feature = cells.feature
    score = SCORE * (np.arange(len(SCORE)) < cells.scores.levels[:, None] - 1)
    if feature.ordered:
        own = ORDERED * (np.arange(len(ORDERED)) < 2 * (feature.ordered.levels[0] - 2) + 1)
    else:
        own = ANGLE if feature.variable.scale == "angle" else np.ones(feature.variable.levels)
    if changing := len(feature.basis.flat) - len(own):
        own = np.r_[own, np.full(changing, CHANGING_EFFECT * own.sum() / changing)]
    if feature.ordered:
        shares = own[:, None] * score[:, None]
        shares[:, 0, 1] = CHANGING_SPREAD * (score[:, 1] > 0)
        return shares
    score[:, 1] *= 4
    return own[:, None] * score[:, None]
