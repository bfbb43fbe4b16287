"""How strong a dependence is: the rank correlation with its interval, and the variance explained."""

import numpy as np
from scipy.special import stdtrit

from featureuse._base.arrays import Floats
from featureuse.independence.bases import Feature, Ordered, Scores
from featureuse.independence.tails import ratio

ROWS_PER_FUNCTION = 6


class RankCorrelation:
    """Spearman's correlation within labels, of several scores with one feature after another."""

    def __init__(self, scores: Scores) -> None:
        self._scores = scores
        self._squares = np.vecdot(scores.uniform, scores.uniform)
        self._spread_influence = _spread_influence(scores)

    def __call__(self, feature: Ordered) -> tuple[Floats, Floats, Floats]:
        """The correlation and its 95% interval, from each group's influence on it, ranking included."""
        scores, design = self._scores, feature.design
        a, b = feature.uniform, scores.uniform
        norm = np.sqrt(np.vecdot(a, a) * self._squares)
        r = ratio(b @ a[0], norm).clip(-1, 1)
        influence = feature.ranks.mean_above(b)
        influence += scores.ranks.mean_above(a)
        for span in design.spans:
            influence[:, span] -= influence[:, span].mean(axis=1, keepdims=True)
        influence += a * b
        influence -= (r * norm / 2)[:, None] * (self._spread_influence + _spread_influence(feature))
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


def _spread_influence(columns: Ordered) -> Floats:
    """Each row's influence on the sum of squared ranks, relative to that sum."""
    design, ranks = columns.design, columns.uniform
    above = columns.ranks.mean_above(ranks)
    above -= (design.totals(above) / design.sizes[:, None]).T[:, design.labels]
    return (np.square(ranks) + 2 * above) * ratio(np.ones(1), np.vecdot(ranks, ranks))[:, None]


def explained(feature: Feature, scores: Scores) -> Floats:
    """The share of the normal scores' variance that a curve per label explains, less what chance would give."""
    design, basis = feature.design, feature.basis
    grams = basis.grams[:, 0]
    if feature.variable.scale != "category":
        # A small label cannot carry the whole basis.
        kept = np.arange(grams.shape[1]) < np.maximum(design.freedom // ROWS_PER_FUNCTION, 1)[:, None]
        grams = grams * kept[:, :, None] * kept[:, None, :]
    inverse = np.linalg.pinv(grams, rtol=1e-9, hermitian=True)
    sums = design.products(basis.flat, scores.line)
    fitted = np.einsum("ljs,ljs->ls", inverse @ sums, sums)
    total = design.totals(np.square(scores.line))
    used = np.einsum("ljk,ljk->l", inverse, grams).round()[:, None]
    freedom = design.freedom[:, None].astype(float)
    if design.groups is not None:
        # Rows of a group that resemble each other in both columns are fitted well by chance more often.
        clusters = design.label_clusters
        likeness = np.clip(ratio(clusters.pack(scores.line).pair_mean, total / design.sizes[:, None]), 0, 1)
        used = used + likeness * (np.einsum("ljk,ljk->l", inverse, basis.cluster_grams[:, 0])[:, None] - used)
        freedom = freedom - likeness * (np.bincount(clusters.label, clusters.sizes**2) / design.sizes - 1)[:, None]
    left = freedom - used
    informative = left > 0.2 * freedom
    gain = np.where(informative, fitted - used * ratio(total - fitted, left), 0)
    return ratio(gain.sum(axis=0), (total * informative).sum(axis=0)).clip(0, 1)
