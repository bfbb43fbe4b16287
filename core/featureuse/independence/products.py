"""Sums of products of a feature's and the scores' basis functions, as calibrated normal deviates.

docs/method.md, "Null distributions" and "Groups".
"""

import numpy as np

from featureuse._base.arrays import Floats
from featureuse._base.lazy import cached_property
from featureuse.independence.bases import Basis, InClusters
from featureuse.independence.clusters import GroupBlocks
from featureuse.independence.tails import calibrated, ratio


class Products:
    """Results are (S, J, K) when pooled over labels, and (L, S, J, K) by label.

    The variance and the shape of each sum are those of shuffling within labels, which have closed forms. Groups
    multiply the variance by a design effect, and leave the shape of a sum over that many times fewer rows.
    """

    def __init__(self, feature: Basis, scores: Basis) -> None:
        self.design = design = feature.design
        self.feature, self.scores = feature, scores
        self.sums = self._by_score(feature.times(scores.flat))
        count, width = scores.functions.shape[:2]
        self._a = feature.shape_terms[:, :, None, :, None]
        self._b = scores.shape_terms.reshape(4, -1, count, 1, width)
        self.shuffle_variance = self._a[0] * self._b[0]
        self._row_variance = self.shuffle_variance
        if scores.row_variance is not None:
            uneven = feature.times(scores.row_variance, squared=True)
            if design.covariates:
                uneven = self._by_score(uneven)
            else:
                score_variance = ratio(scores.power_sums[0], design.dof[:, None]).reshape(-1, count, 1, width)
                uneven = uneven.transpose(0, 2, 1)[..., None] * score_variance
            self._row_variance = np.maximum(self.shuffle_variance, uneven)

    def _by_score(self, products: Floats) -> Floats:
        labels, functions = products.shape[:2]
        return products.reshape(labels, functions, len(self.scores.functions), -1).transpose(0, 2, 1, 3).copy()

    @cached_property
    def _own_squares(self) -> Floats:
        return self._by_score(self.feature.times(self.scores.watched_squares, squared=True))

    def _excess(self, clusters: GroupBlocks, a: InClusters, b: InClusters) -> tuple[Floats, Floats]:
        """What pairs of rows add to the variance: as observed, and as each side's own intraclass correlation predicts.

        The observed excess needs no model, but is too small by chance where few groups carry the signal.
        """
        predicted = a.pair_mean[:, :, None] * b.pair_sum[:, None]
        return self._by_score(clusters.excess(a.packed, b.packed)), self._by_score(predicted)

    @cached_property
    def _label_excess(self) -> tuple[Floats, Floats]:
        return self._excess(self.design.label_clusters, self.feature.in_label_clusters, self.scores.in_label_clusters)

    @cached_property
    def _label_effect(self) -> Floats:
        observed, predicted = self._label_excess
        effect = _design_effects(observed, self._own_squares, predicted, self._row_variance)[0]
        return _with_lost_freedom(effect, (1 - self.design.dof / self.design.sizes)[:, None, None, None])

    @cached_property
    def _pooled_effects(self) -> tuple[Floats, Floats]:
        """The design effects, as tested and as predicted."""
        if self.design.groups is None:
            return np.ones(self.sums.shape[1:]), np.ones(self.sums.shape[1:])
        observed, predicted = (excess.sum(axis=0) for excess in self._label_excess)
        if self.design.groups_span_labels:
            whole = self._excess(self.design.clusters, self.feature.in_clusters, self.scores.in_clusters)
            observed, predicted = whole[0][0], np.maximum(predicted, whole[1][0])
        own, variance = self._own_squares.sum(axis=0), self._row_variance.sum(axis=0)
        effect, expected = _design_effects(observed, own, predicted, variance)
        lost = 1 - self.design.dof.sum() / self.design.n
        return _with_lost_freedom(effect, lost), _with_lost_freedom(expected, lost)

    @property
    def design_effect(self) -> Floats:
        return self._pooled_effects[0]

    @property
    def expected_effect(self) -> Floats:
        return self._pooled_effects[1]

    @cached_property
    def expected_variance(self) -> Floats:
        """The pooled variance, without a look at how the feature and the score line up."""
        return self._row_variance.sum(axis=0) * self.expected_effect

    @cached_property
    def pooled(self) -> Floats:
        a, b = self._a[..., 0, :, 0], self._b[..., 0, :]
        second = self.shuffle_variance.sum(axis=0)

        def total(left: Floats, right: Floats) -> Floats:
            return np.tensordot(right, left, (0, 0)).transpose(0, 2, 1)

        bounded = 6 / (self.design.sizes[:, None] + 1)
        fourth = total(a[2], b[2]) - total(bounded * a[0] ** 2, b[0] ** 2)
        step = ratio(total(a[0] * a[3], b[0] * b[3]), second)
        z = ratio(self.sums.sum(axis=0), np.sqrt(self._row_variance.sum(axis=0) * self.design_effect))
        return _deviates(z, self.design_effect, *_standardised(np.stack([second, total(a[1], b[1]), fourth, step])))

    def by_label(self, functions: slice, score_functions: slice) -> Floats:
        """Within one label, each cumulant is the product of the two sides' own."""
        part = np.s_[:, :, functions, score_functions]
        skew, kurtosis, step = _standardised(self._a[:, :, :, functions]) * _standardised(self._b[..., score_functions])
        kurtosis -= 6 / (self.design.sizes[:, None, None, None] + 1)
        effect = None if self.design.groups is None else self._label_effect[part]
        variance = self._row_variance[part] if effect is None else self._row_variance[part] * effect
        return _deviates(ratio(self.sums[part], np.sqrt(variance)), effect, skew, kurtosis, step)


def _design_effects(observed: Floats, own: Floats, predicted: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """As tested and as predicted. The effect is observed only for the score's first functions (`Basis.watched`).

    The others exceed their prediction by the same factor as its line does.
    """
    expected = 1 + np.maximum(ratio(predicted, variance), 0)
    watched = observed.shape[-1]
    seen = np.maximum(1 + ratio(observed, own), expected[..., :watched])
    effect = expected * (seen[..., :1] / expected[..., :1])
    effect[..., :watched] = seen
    return effect, expected


def _with_lost_freedom(effect: Floats, lost: Floats | float) -> Floats:
    """Centring costs a whole group's worth of dof, not a row's. `lost` is the share of rows that it costs."""
    return effect * np.clip((1 - lost) / np.maximum(1 - lost * effect, 1e-9), 1, 2)


def _standardised(terms: Floats) -> Floats:
    """From the second, third and fourth cumulant and the step: the skew, the kurtosis and the step in deviations."""
    scale = ratio(np.ones(1), np.sqrt(terms[0]))
    return terms[1:] * np.stack([scale**2 * scale, (scale**2) ** 2, scale])


def _deviates(z: Floats, effect: Floats | None, skew: Floats, kurtosis: Floats, step: Floats) -> Floats:
    if effect is None:
        return calibrated(z, skew, kurtosis, step)
    root = np.sqrt(effect)
    return calibrated(z, skew * root, kurtosis * effect, step * root)
