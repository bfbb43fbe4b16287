"""Sums of products of a feature's and the scores' basis functions, as calibrated normal deviates.

docs/method.md, "Null distributions" and "Groups".
"""

import numpy as np

from featureuse._base.arrays import Floats
from featureuse._base.lazy import cached_property
from featureuse.independence.bases import Basis, InClusters
from featureuse.independence.clusters import GroupBlocks
from featureuse.independence.tails import calibrated, ratio

MOST_GROWTH = 2  # of a design effect, for the degrees of freedom that centring costs
IN_CACHE = 2**15  # deviates that are calibrated at once


class Products:
    """Results are (S, J, K) when pooled over labels, and (L, S, J, K) by label.

    The variance and the shape of each sum are those of shuffling within labels, which have closed forms. Groups
    multiply the variance by a design effect, and leave the shape of a sum over that many times fewer rows.
    """

    def __init__(self, feature: Basis, scores: Basis) -> None:
        self.design = feature.design
        self.feature, self.scores = feature, scores
        self.sums = self._by_score(feature.times(scores.flat))
        count, width = scores.functions.shape[:2]
        self._a = feature.shape_terms[:, :, None, :, None]
        self._b = scores.shape_terms.reshape(4, -1, count, 1, width)

    def _by_score(self, products: Floats) -> Floats:
        labels, functions = products.shape[:2]
        return products.reshape(labels, functions, len(self.scores.functions), -1).transpose(0, 2, 1, 3)

    @cached_property
    def total(self) -> Floats:
        return self.sums.sum(axis=0)

    @cached_property
    def shuffle_variance(self) -> Floats:
        return _over_labels(self._a[0], self._b[0])

    @cached_property
    def _row_variance(self) -> Floats:
        """By label, for independent rows: that of shuffling, or more where the rows' variances differ."""
        scores, shuffled = self.scores, self._a[0] * self._b[0]
        if scores.row_variance is None:
            return shuffled
        uneven = self.feature.times(scores.row_variance, squared=True)
        if self.design.covariates:
            return np.maximum(shuffled, self._by_score(uneven))
        score_variance = ratio(scores.power_sums[0], self.design.dof[:, None]).reshape(self._b[0].shape)
        return np.maximum(shuffled, uneven.transpose(0, 2, 1)[..., None] * score_variance)

    @cached_property
    def _pooled_variance(self) -> Floats:
        return self.shuffle_variance if self.scores.row_variance is None else self._row_variance.sum(axis=0)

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
        own, variance = self._own_squares.sum(axis=0), self._pooled_variance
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
        return self._pooled_variance * self.expected_effect

    @cached_property
    def pooled(self) -> Floats:
        a, b, second = self._a, self._b, self.shuffle_variance
        bounded = 6 / (self.design.sizes[:, None, None, None] + 1)
        fourth = _over_labels(a[2], b[2]) - _over_labels(bounded * a[0] ** 2, b[0] ** 2)
        step = ratio(_over_labels(a[0] * a[3], b[0] * b[3]), second)
        z = ratio(self.total, np.sqrt(self._pooled_variance * self.design_effect))
        shape = _standardised(np.stack([second, _over_labels(a[1], b[1]), fourth, step]))
        return _deviates(z, self.design_effect, *shape)

    def by_label(self, functions: slice, score_functions: slice) -> Floats:
        """Within one label, each cumulant is the product of the two sides' own."""
        part, design = np.s_[:, :, functions, score_functions], self.design
        sums, a, b = self.sums[part], self._a[:, :, :, functions], self._b[..., score_functions]
        variance = None if self.scores.row_variance is None else self._row_variance[part]
        deviates, at_once = np.empty(sums.shape), max(1, IN_CACHE // sums[0].size)
        for labels in (slice(start, start + at_once) for start in range(0, len(sums), at_once)):
            skew, kurtosis, step = _standardised(a[:, labels]) * _standardised(b[:, labels])
            kurtosis -= 6 / (design.sizes[labels, None, None, None] + 1)
            effect = None if design.groups is None else self._label_effect[part][labels]
            own = a[0, labels] * b[0, labels] if variance is None else variance[labels]
            z = ratio(sums[labels], np.sqrt(own if effect is None else own * effect))
            deviates[labels] = _deviates(z, effect, skew, kurtosis, step)
        return deviates


def _over_labels(feature: Floats, scores: Floats) -> Floats:
    """(L, 1, J, 1) and (L, S, 1, K) to (S, J, K): their products, summed."""
    return np.tensordot(scores[:, :, 0], feature[:, 0, :, 0], (0, 0)).transpose(0, 2, 1)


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
    return effect * np.clip((1 - lost) / np.maximum(1 - lost * effect, 1e-9), 1, MOST_GROWTH)


def _standardised(terms: Floats) -> Floats:
    """From the second, third and fourth cumulant and the step: the skew, the kurtosis and the step in deviations."""
    scale = ratio(np.ones(1), np.sqrt(terms[0]))
    return terms[1:] * np.stack([scale**2 * scale, (scale**2) ** 2, scale])


def _deviates(z: Floats, effect: Floats | None, skew: Floats, kurtosis: Floats, step: Floats) -> Floats:
    if effect is None:
        return calibrated(z, skew, kurtosis, step)
    root = np.sqrt(effect)
    return calibrated(z, skew * root, kurtosis * effect, step * root)
