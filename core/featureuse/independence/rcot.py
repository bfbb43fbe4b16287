"""The randomised conditional correlation test: covariances of random Fourier features, given the label.

docs/method.md, "The tests".
"""

import numpy as np

from featureuse._base.arrays import Floats
from featureuse.independence import quadratic
from featureuse.independence.bases import Basis
from featureuse.independence.cells import Cells, Outcome
from featureuse.independence.products import Products
from featureuse.independence.tails import quadratic_tail, ratio

FEATURES = 5


def test(cells: Cells) -> Outcome:
    """The statistic is n times the summed squared covariances."""
    design, feature, scores = cells.design, cells.feature, cells.scores
    rng = np.random.default_rng(cells.seed)
    score_basis = scores.weighted(design.centre(_fourier(scores.argument, rng)))
    basis = Basis(design, design.centre(_fourier(feature.ordered.argument, rng))) if feature.ordered else feature.basis
    products = Products(basis, score_basis)
    everything = slice(None)
    grams = quadratic.pooled_grams(products, everything)
    score_grams = score_basis.cluster_grams.sum(axis=0)
    variance = products.shuffle_variance / design.n
    weights, score_weights = variance.sum(axis=2), ratio(variance.sum(axis=1), variance.sum(axis=(1, 2))[:, None])
    total = np.einsum("sjk,sj,sk->s", products.pooled**2, weights, score_weights)
    powers = quadratic.spectrum(grams, weights) * quadratic.spectrum(score_grams, score_weights)
    return Outcome(np.square(products.total).sum(axis=(1, 2)) / design.n, quadratic_tail(total, powers))


def _fourier(scores: Floats, rng: np.random.Generator) -> Floats:
    frequency, phase = rng.normal(size=(FEATURES, 1)), rng.uniform(0, 2 * np.pi, (FEATURES, 1))
    return np.sqrt(2) * np.cos(frequency * scores[:, None] + phase)
