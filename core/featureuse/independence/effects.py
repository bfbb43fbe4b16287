"""How strong a dependence is: the rank correlation with its interval, and the variance explained."""

import numpy as np
from scipy.special import ndtri, stdtrit

from featureuse._base.arrays import Bools, Floats
from featureuse.independence.bases import FeatureBasis, Ordered, Scores, grams
from featureuse.independence.cells import Cells
from featureuse.independence.tails import ratio

ROWS_PER_FUNCTION = 25
POWERS = 2


class RankCorrelation:
    """Spearman's correlation within labels, of several scores with one feature after another."""

    def __init__(self, scores: Scores) -> None:
        self._scores = _Ranking(scores)

    def __call__(self, feature: Ordered) -> tuple[Floats, Floats, Floats]:
        """The correlation and its 95% interval, from each group's influence on it, ranking included."""
        design, a, b = feature.design, _Ranking(feature), self._scores
        norm = np.sqrt(a.squares * b.squares)
        r = ratio(b.ranks @ a.ranks[0], norm).clip(-1, 1)
        by_spread = np.broadcast_to((-r * norm / 2)[:, None], (len(design.spans), len(r), 1))
        moments = design.products(a.powers[0], b.powers.reshape(-1, design.n)).reshape(-1, POWERS, len(r), POWERS)
        score_curves = moments[..., 0].transpose(0, 2, 1) @ a.inverse[:, 0]
        feature_curves = (b.inverse @ moments[:, 0, :, :, None])[..., 0]
        of_feature, of_scores = (
            np.concatenate([own, by_spread], 2, dtype=np.float32) for own in (score_curves, feature_curves)
        )
        influence: np.ndarray = a.single * b.single
        for label, span in enumerate(design.spans):
            influence[:, span] += of_feature[label] @ a.shifts[0, :, span]
            influence[:, span] += (of_scores[label, :, None] @ b.shifts[..., span])[:, 0]
        if design.groups is not None:
            influence = design.clusters.sums(influence)
        count = influence.shape[1]
        influence = np.square(influence, dtype=np.float64)
        total = influence.sum(axis=1)
        # Satterthwaite's degrees of freedom: few, where a few groups carry the estimate.
        unsteadiness = np.maximum(ratio(np.vecdot(influence, influence), total**2) - 1 / count, 2 / count)
        fitted = design.n - design.dof.sum()
        lost = max(fitted / design.n, len(design.spans) / count)
        error = ratio(np.sqrt(total / max(1 - lost, 0.5)), norm)
        half = stdtrit(2 / unsteadiness, 0.975) * ratio(error, 1 - r**2)
        centre = np.arctanh(r.clip(-1 + 1e-15, 1 - 1e-15))
        return r, np.minimum(np.tanh(centre - half), r), np.maximum(np.tanh(centre + half), r)


class _Ranking:
    """How a row moves the correlation by shifting the ranks of all rows above it.

    That depends on the other column's mean at each rank. A parabola in the rank stands in for this curve, so that the
    running sums are taken once per column and not once per cell.
    """

    def __init__(self, columns: Ordered) -> None:
        design = columns.design
        self.ranks = ranks = columns.uniform
        self.squares = np.vecdot(ranks, ranks)
        squares = np.square(ranks)
        self.powers = np.stack([ranks, squares], axis=1)
        design.demean(self.powers[:, 1])
        self.inverse = np.linalg.pinv(grams(self.powers, design.spans), rtol=1e-10, hermitian=True)
        shifts = [columns.ranks.mean_above(self.powers[:, power]) for power in range(POWERS)]
        for shift in shifts:
            design.demean(shift)
        # The last one is the row's influence on the sum of squared ranks, relative to that sum.
        shifts.append((squares + 2 * shifts[0]) * ratio(np.ones(1), self.squares)[:, None])
        # Single precision is ample for one row's part in a standard error, and halves the memory traffic.
        self.single, self.shifts = ranks.astype(np.float32), np.stack(shifts, axis=1, dtype=np.float32)


def reversed_in_a_label(cells: Cells, correlation: Floats) -> Bools:
    """(S,): whether some label's correlation clearly has the other sign than the pooled one."""
    against = -np.sign(correlation) * cells.products.by_label(slice(0, 1), slice(0, 1))[..., 0, 0]
    return against.max(axis=0) > ndtri(1 - 0.025 / len(against))


def explained(feature: FeatureBasis, scores: Scores) -> Floats:
    """The share of the normal scores' variance that a curve per label explains, less what chance would give."""
    return _explained(feature, scores)[0]


def explained_bound(feature: FeatureBasis, scores: Scores, rows: float, exceeded: float) -> Floats:
    """What the true share exceeds with this probability, from the non-central χ². `rows` are the independent ones."""
    from scipy.special import chndtr, chndtrinc

    share, functions = _explained(feature, scores)
    functions = np.maximum(functions, 1)
    statistic = functions + rows * share / np.maximum(1 - share, 1e-9)
    odds = np.where(chndtr(statistic, functions, 0) > exceeded, chndtrinc(statistic, functions, exceeded), 0) / rows
    bound = np.where(np.isfinite(odds), odds / (1 + odds), 1)
    return np.maximum(bound, share) if exceeded < 0.5 else np.minimum(bound, share)


def _explained(feature: FeatureBasis, scores: Scores) -> tuple[Floats, Floats]:
    """With the number of functions that were fitted."""
    design, basis = feature.design, feature.basis
    own = basis.grams[:, 0]
    if feature.variable.scale != "category":
        # A small label cannot carry the whole basis.
        kept = np.arange(own.shape[1]) < np.maximum(design.dof // ROWS_PER_FUNCTION, 2)[:, None]
        own = own * kept[:, :, None] * kept[:, None, :]
    inverse = np.linalg.pinv(own, rtol=1e-9, hermitian=True)
    sums = basis.times(scores.line)
    fitted = np.einsum("ljs,ljs->ls", inverse @ sums, sums)
    total = scores.label_squares
    used = np.einsum("ljk,ljk->l", inverse, own).round()[:, None]
    dof = design.dof[:, None].astype(float)
    if design.groups is not None:
        # Rows of a group that resemble each other in both columns are fitted well by chance more often.
        clusters = design.label_clusters
        icc = scores.label_icc
        used = used + icc * (np.einsum("ljk,ljk->l", inverse, basis.cluster_grams[:, 0])[:, None] - used)
        dof = dof - icc * (np.bincount(clusters.label, clusters.sizes**2) / design.sizes - 1)[:, None]
    left = dof - used
    informative = left > 0.2 * dof
    gain = np.where(informative, fitted - used * ratio(total - fitted, left), 0)
    return ratio(gain.sum(axis=0), (total * informative).sum(axis=0)).clip(0, 1), (used * informative).sum(axis=0)
