"""How strong a dependence is: the rank correlation with its interval, and the variance explained."""

import numpy as np
from scipy.special import ndtri, stdtrit

from featureuse._base.arrays import Bools, Floats
from featureuse.independence.bases import Feature, Ordered, Scores, grams
from featureuse.independence.cells import Cells
from featureuse.independence.tails import ratio

ROWS_PER_FUNCTION = 25


class RankCorrelation:
    """Spearman's correlation within labels, of several scores with one feature after another."""

    def __init__(self, scores: Scores) -> None:
        self._scores = _Ranking(scores)

    def __call__(self, feature: Ordered) -> tuple[Floats, Floats, Floats]:
        """The correlation and its 95% interval, from each group's influence on it, ranking included."""
        design, a, b = feature.design, _Ranking(feature), self._scores
        norm = np.sqrt(a.squares * b.squares)
        r = ratio(b.ranks @ a.ranks[0], norm).clip(-1, 1)
        influence = a.ranks * b.ranks
        by_spread = (-r * norm / 2)[:, None]
        for label, span in enumerate(design.spans):
            score_curves = b.ranks[:, span] @ a.powers[0, :, span].T @ a.inverse[label, 0]
            feature_curves = np.matmul(b.inverse[label], (b.powers[..., span] @ a.ranks[0, span])[..., None])[..., 0]
            influence[:, span] += np.hstack([score_curves, by_spread]) @ a.shifts[0, :, span]
            influence[:, span] += (np.hstack([feature_curves, by_spread])[:, None] @ b.shifts[..., span])[:, 0]
        if design.groups is not None:
            influence = design.clusters.sums(influence)
        count = influence.shape[1]
        np.square(influence, out=influence)
        total = influence.sum(axis=1)
        # Satterthwaite's degrees of freedom: few, where a few groups carry the estimate.
        unsteadiness = np.maximum(ratio(np.einsum("sg,sg->s", influence, influence), total**2) - 1 / count, 2 / count)
        fitted = design.n - design.freedom.sum()
        lost = max(fitted / design.n, len(design.spans) / count)
        error = ratio(np.sqrt(total / max(1 - lost, 0.5)), norm)
        half = stdtrit(2 / unsteadiness, 0.975) * ratio(error, 1 - r**2)
        centre = np.arctanh(r.clip(-1 + 1e-15, 1 - 1e-15))
        return r, np.minimum(np.tanh(centre - half), r), np.maximum(np.tanh(centre + half), r)


class _Ranking:
    """How a row moves the correlation by shifting the ranks of all rows above it.

    That depends on the other column's mean at each rank. A cubic in the rank stands in for this curve, so that the
    running sums are taken once per column and not once per cell.
    """

    def __init__(self, columns: Ordered) -> None:
        design = columns.design
        self.ranks = ranks = columns.uniform
        self.squares = np.vecdot(ranks, ranks)
        self.powers = np.empty((len(ranks), 3, design.n))
        self.powers[:, 0] = ranks
        np.square(ranks, out=self.powers[:, 1])
        np.multiply(self.powers[:, 1], ranks, out=self.powers[:, 2])
        self.shifts = np.empty((len(ranks), 4, design.n))
        self.shifts[:, 3] = self.powers[:, 1]
        design.demean(self.powers[:, 1:])
        self.inverse = np.linalg.pinv(grams(self.powers, design.spans), rtol=1e-10, hermitian=True)
        for power in range(3):
            self.shifts[:, power] = columns.ranks.mean_above(self.powers[:, power])
        design.demean(self.shifts[:, :3])
        # The last one is the row's influence on the sum of squared ranks, relative to that sum.
        self.shifts[:, 3] += 2 * self.shifts[:, 0]
        self.shifts[:, 3] *= ratio(np.ones(1), self.squares)[:, None]


def reversed_in_a_label(cells: Cells, correlation: Floats) -> Bools:
    """(S,): whether some label's correlation clearly has the other sign than the pooled one."""
    against = -np.sign(correlation) * cells.products.by_label(slice(0, 1), slice(0, 1))[..., 0, 0]
    return against.max(axis=0) > ndtri(1 - 0.025 / len(against))


def explained(feature: Feature, scores: Scores) -> Floats:
    """The share of the normal scores' variance that a curve per label explains, less what chance would give."""
    design, basis = feature.design, feature.basis
    own = basis.grams[:, 0]
    if feature.variable.scale != "category":
        # A small label cannot carry the whole basis.
        kept = np.arange(own.shape[1]) < np.maximum(design.freedom // ROWS_PER_FUNCTION, 2)[:, None]
        own = own * kept[:, :, None] * kept[:, None, :]
    inverse = np.linalg.pinv(own, rtol=1e-9, hermitian=True)
    sums = design.products(basis.flat, scores.line)
    fitted = np.einsum("ljs,ljs->ls", inverse @ sums, sums)
    total = scores.label_squares
    used = np.einsum("ljk,ljk->l", inverse, own).round()[:, None]
    freedom = design.freedom[:, None].astype(float)
    if design.groups is not None:
        # Rows of a group that resemble each other in both columns are fitted well by chance more often.
        clusters = design.label_clusters
        likeness = scores.label_likeness
        used = used + likeness * (np.einsum("ljk,ljk->l", inverse, basis.cluster_grams[:, 0])[:, None] - used)
        freedom = freedom - likeness * (np.bincount(clusters.label, clusters.sizes**2) / design.sizes - 1)[:, None]
    left = freedom - used
    informative = left > 0.2 * freedom
    gain = np.where(informative, fitted - used * ratio(total - fitted, left), 0)
    return ratio(gain.sum(axis=0), (total * informative).sum(axis=0)).clip(0, 1)
