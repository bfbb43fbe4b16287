"""Conditional mutual information of the binned feature and score. docs/method.md, "The tests"."""

import numpy as np
from scipy.special import xlogy

from featureuse._base.arrays import Floats, Ints
from featureuse.independence import quadratic
from featureuse.independence.bases import Basis, Ordered
from featureuse.independence.cells import Cells, Outcome
from featureuse.independence.design import Design
from featureuse.independence.products import Products
from featureuse.independence.shuffles import shuffle_p_values
from featureuse.independence.tails import quadratic_tail, ratio

MOST_BINS = 6


def test(cells: Cells) -> Outcome:
    """The statistic is in nats. Its null comes from shuffles or, where rows cannot be shuffled, its chi-square form."""
    design = cells.design
    feature, scores = _feature_bins(cells), _bins(design, cells.scores)
    statistic = information(design, feature, scores)
    p = _chi_square_tail(cells, feature, scores)
    if design.exchangeable:
        for index, score in enumerate(scores):
            order = np.lexsort((score, feature, design.labels))

            def surprise(shuffled: Floats, own: Ints = feature[order]) -> Floats:
                return -information(design, own, shuffled.astype(np.intp))[None]

            p[index] = shuffle_p_values(design, score[order].astype(float), surprise, p[[index]], cells.seed)[0]
    return Outcome(statistic, p)


def information(design: Design, feature: Ints, scores: Ints) -> Floats:
    """(S,), from the bins of the feature (n,) and of the scores (S, n)."""
    shape = len(scores), len(design.spans), feature.max() + 1, scores.max() + 1
    cell = ((np.arange(shape[0])[:, None] * shape[1] + design.labels) * shape[2] + feature) * shape[3] + scores
    counts = np.bincount(cell.ravel(), minlength=int(np.prod(shape))).reshape(shape).astype(float)
    expected = counts.sum(axis=3, keepdims=True) * counts.sum(axis=2, keepdims=True) / design.sizes[:, None, None]
    return xlogy(counts, ratio(counts, expected)).sum(axis=(1, 2, 3)) / design.n


def _bin_counts(design: Design) -> Ints:
    return np.clip(design.sizes**0.25, 2, MOST_BINS).astype(np.intp)[design.labels]


def _bins(design: Design, columns: Ordered) -> Ints:
    """Quantile bins in each label. Few values get a bin each, and so does a value that most rows share."""
    result = (columns.ranks.uniform * _bin_counts(design)).astype(np.intp)
    for bins, values, distinct in zip(result, columns.values, columns.ranks.distinct, strict=True):
        for span, count in zip(design.spans, distinct, strict=True):
            if count < span.stop - span.start:
                levels, codes, sizes = np.unique(values[span], return_inverse=True, return_counts=True)
                if count <= MOST_BINS:
                    bins[span] = codes
                elif sizes.max() > len(codes) / 2:
                    bins[span] = 1 + np.sign(values[span] - levels[sizes.argmax()])
    return result


def _feature_bins(cells: Cells) -> Ints:
    feature = cells.feature
    if feature.ordered:
        return _bins(cells.design, feature.ordered)[0]
    if feature.variable.scale == "category":
        return np.unique(feature.variable.values, return_inverse=True)[1]
    sectors = _bin_counts(cells.design) + 1
    return np.floor(feature.angle.round(9) / (2 * np.pi) * sectors + 0.5).astype(np.intp) % sectors


def _chi_square_tail(cells: Cells, feature: Ints, scores: Ints) -> Floats:
    design = cells.design

    def functions(bins: Ints) -> Floats:
        return design.centre((bins[:, None] == np.arange(max(bins.max() + 1, MOST_BINS))[:, None]).astype(float))

    products = Products(Basis(design, functions(feature[None])), cells.scores.weighted(functions(scores)))
    everything = slice(None)
    weights = (quadratic.variances(products.feature, everything) > 0) * quadratic.label_weights(design.dof)[
        :, None, None
    ]
    score_weights = (quadratic.variances(products.scores, everything) > 0).astype(float)
    score_side = quadratic.ScoreSide.of(products.scores, everything, score_weights)
    return quadratic_tail(*quadratic.summed_over_labels(products, everything, weights, score_side))
