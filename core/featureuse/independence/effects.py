"""How strong a dependence is: the rank correlation with its interval, and the variance explained.

docs/method.md, "Strength".
"""

import numpy as np
from scipy.special import chdtrc, chndtr, chndtrinc, ndtri, stdtrit

from featureuse._base.arrays import Bools, Floats
from featureuse.independence.bases import FeatureBasis, Ordered, Scores, grams
from featureuse.independence.cells import Cells
from featureuse.independence.tails import ratio

Z = 1.959964
POWERS = 2


class RankCorrelation:
    """Spearman's correlation within labels, of several scores with one feature after another."""

    def __init__(self, scores: Scores) -> None:
        self._scores = Ranking(scores)

    def __call__(self, feature: "Ranking") -> tuple[Floats, Floats, Floats]:
        """The correlation and its 95% interval, from each group's influence on it, ranking included."""
        design, a, b = feature.design, feature, self._scores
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
        if design.small_labels:
            for own, shifts in ((of_feature, a.shifts), (of_scores, b.shifts)):
                for power in range(POWERS + 1):
                    influence += own[..., power].T.repeat(design.sizes, axis=1) * shifts[:, power]
        else:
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


class Ranking:
    """How a row moves the correlation by shifting the ranks of all rows above it.

    That depends on the other column's mean at each rank. A parabola in the rank stands in for this curve, so that the
    running sums are taken once per column and not once per cell.
    """

    def __init__(self, columns: Ordered) -> None:
        self.design = design = columns.design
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


class CurveFit:
    """The share of the normal scores' variance that a curve per label explains, less what chance would give.

    With k functions and m independent rows, k + m share / (1 − share) is about non-central χ² on k degrees of freedom.
    """

    def __init__(self, feature: FeatureBasis, scores: Scores) -> None:
        self.design, basis = feature.design, feature.by_label
        design, (inverse, functions) = self.design, feature.curve_inverse
        sums = basis.times(scores.line)
        fitted = np.einsum("ljs,ljs->ls", inverse @ sums, sums)
        spent, dof = functions[:, None], design.dof[:, None].astype(float)
        self._copies = np.ones(len(design.sizes))  # by label: the size of the group that a row is in, on average
        if design.groups is not None:
            # Rows of a group that resemble each other in both columns are fitted well by chance more often.
            clusters, icc = design.label_clusters, scores.label_icc
            self._copies = np.bincount(clusters.label, clusters.sizes**2) / design.sizes
            spent = spent + icc * (np.einsum("ljk,ljk->l", inverse, basis.cluster_grams[:, 0])[:, None] - spent)
            dof = dof - icc * (self._copies - 1)[:, None]
        left = dof - spent
        informative = left > 0.2 * dof
        self._gain = np.where(informative, fitted - spent * ratio(scores.label_squares - fitted, left), 0)
        self._total, self._functions = scores.label_squares * informative, functions[:, None] * informative
        self._spent = (spent * informative).sum(axis=0)
        self.share = ratio(self._gain.sum(axis=0), self._total.sum(axis=0)).clip(0, 1)
        self._icc = scores.icc

    def _chi_square(self) -> tuple[Floats, Floats, Floats]:
        """The statistic, its degrees of freedom, and how many independent rows the rows are worth."""
        design = self.design
        copies = 1 if design.groups is None else np.square(np.bincount(design.groups)).sum() / design.n
        rows, dof = design.n / (1 + self._icc * (copies - 1)), np.maximum(self._functions.sum(axis=0), 1)
        return dof + rows * self.share / np.maximum(1 - self.share, 1e-9), dof, rows

    @property
    def p_value(self) -> Floats:
        statistic, dof, _ = self._chi_square()
        return chdtrc(dof, statistic)

    def interval(self) -> tuple[Floats, Floats]:
        """At 95%, from the χ²'s mean k + λ and variance 2k + 4λ, solved for λ."""
        statistic, dof, rows = self._chi_square()
        centre = statistic - dof + 2 * Z**2
        reach = Z * np.sqrt(4 * (statistic - dof + Z**2) + 2 * dof)
        low, high = (centre - reach).clip(min=0) / rows, (centre + reach) / rows
        return np.minimum(low / (1 + low), self.share), high / (1 + high)

    def bound(self, exceeded: float) -> Floats:
        """What the true share exceeds with this probability."""
        bound = _noncentral_share(*self._chi_square(), exceeded)
        return np.maximum(bound, self.share) if exceeded < 0.5 else np.minimum(bound, self.share)

    def labels_above(self, least: float, labels: Bools, false_alarms: float) -> tuple[Floats, Bools]:
        """(L, S) each: the share in each label alone, and where among `labels` it is clearly above `least`."""
        shares = ratio(self._gain, self._total).clip(0, 1)
        above, rows = (
            (shares > least) & labels[:, None],
            (self.design.sizes / self._copies)[:, None] * np.ones(shares.shape),
        )
        dof = np.maximum(self._functions * np.ones(shares.shape), 1)[above]
        statistic = dof + (rows * shares / np.maximum(1 - shares, 1e-9))[above]
        above[above] = chndtr(statistic, dof, rows[above] * least / (1 - least)) > 1 - false_alarms
        return shares, above


def _noncentral_share(statistic: Floats, dof: Floats, rows: Floats, exceeded: float) -> Floats:
    odds = np.where(chndtr(statistic, dof, 0) > exceeded, chndtrinc(statistic, dof, exceeded), 0) / rows
    return np.where(np.isfinite(odds), odds / (1 + odds), 1)
