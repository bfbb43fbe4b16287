"""One feature against several scores: what every test is given, and what it returns.

docs/method.md, "The tests" and "Groups".
"""

from dataclasses import dataclass

import numpy as np

from featureuse._base.arrays import Floats
from featureuse._base.lazy import cached_property
from featureuse.independence.bases import FeatureBasis, Scores
from featureuse.independence.products import Products
from featureuse.independence.tails import ratio


@dataclass(frozen=True)
class Outcome:
    """A test's result for each of S scores.

    Where its power has a formula, a rank correlation r makes the statistic behave like a chi-square with `dof`
    degrees of freedom and non-centrality N / (1 + damping N), where N = (r / noise)².
    """

    statistic: Floats
    p_value: Floats
    noise: Floats | None = None
    dof: Floats | None = None
    damping: Floats | None = None


@dataclass(frozen=True)
class View:
    """Deviates of the feature's functions against each score's line, as (S, J), from one way to weigh the rows."""

    z: Floats
    response: Floats  # the deviate that a slope of 1 would give
    share: float  # of the error rate


class Cells:
    def __init__(self, feature: FeatureBasis, scores: Scores, seed: int = 0) -> None:
        self.design = feature.design
        self.feature, self.scores, self.seed = feature, scores, seed

    @cached_property
    def products(self) -> Products:
        return Products(self.feature.basis, self.scores.basis)

    @cached_property
    def label_products(self) -> Products:
        """For tests that look at each label on its own."""
        basis = self.feature.by_label
        return self.products if basis is self.feature.basis else Products(basis, self.scores.basis)

    @cached_property
    def views(self) -> list[View]:
        """All rows; and with groups, the contrasts within them and the best blend of the two.

        An effect among a patient's own images drowns in the differences between patients unless it is tested apart.
        """
        basis, weights = self.feature.basis, self.scores.row_weights
        variance = self.products.expected_variance[..., 0]
        signal = (
            basis.power_sums[0].sum(axis=0) if weights is None else basis.times(weights, squared=True).sum(axis=0).T
        )
        whole = View(self.products.pooled[..., 0], ratio(signal, np.sqrt(variance)), 0.3)
        within, b = self.design.within, self.scores.contrasts
        if within is None or b is None or not self.feature.contrasts.total.any():
            return [whole]
        a = self.feature.contrasts
        expected = np.outer(b.total, a.total) / within.dof
        observed = b.squares @ a.squares.T + within.clusters.excess(a.packed, b.packed)[0].T
        z = ratio(b.values @ a.values.T, np.sqrt(np.maximum(observed, expected)))
        inner = View(z, ratio(a.total, np.sqrt(expected)), 0.05)
        mean_weight = ratio(self.scores.shared_row_weights @ a.squares.T, a.total)
        overlap = np.minimum(mean_weight * np.sqrt(ratio(expected, variance)), 0.98)
        first = np.maximum(whole.response - overlap * inner.response, 0)
        second = np.maximum(inner.response - overlap * whole.response, 0)
        norm = np.sqrt(first**2 + second**2 + 2 * overlap * first * second)
        blend = View(
            ratio(first * whole.z + second * inner.z, norm),
            ratio(first * whole.response + second * inner.response, norm),
            0.65,
        )
        return [whole, inner, blend]

    @cached_property
    def rank_scale(self) -> Floats:
        """(S,): the correlation of ranks that it takes to act like a correlation of 1 in the deviates' response."""
        design, ordered = self.design, self.feature.ordered
        scale = self.scores.normal_to_rank * (ordered.normal_to_rank if ordered else 1)
        if design.groups is None:
            return scale
        # Fitted to simulations: ranks among few groups are noisy, and further views take a share of the error rate.
        repeated = 1 - design.group_count / design.n
        noisy_ranks = min(2 * len(design.spans) / design.group_count, 0.15)
        return scale * (1 + min(1, 2 * repeated) * (noisy_ranks + 0.02 * len(self.views[1:])))

    @cached_property
    def damping(self) -> Floats:
        """(S,): an effect makes a group's products alike, which counts against it. Few large groups cap a deviate."""
        weights = self.scores.row_weights
        if weights is None:
            return np.zeros(len(self.scores.values))
        total, squares, pairs = self.scores.weight_sums
        alike_anyway = ratio(self.products.expected_effect[:, 0, 0] - 1, pairs / squares).clip(0, 1)
        return (1 - alike_anyway) * pairs / total**2
