"""Partial correlation of normal scores: pooled over labels, and label by label. docs/method.md, "The tests"."""

import numpy as np

from featureuse.independence import quadratic
from featureuse.independence.bases import Basis
from featureuse.independence.cells import Cells, Outcome
from featureuse.independence.tails import chi_square_fit, quadratic_tail, ratio, simes, two_sided

LINE = slice(0, 1)


def pooled(cells: Cells) -> Outcome:
    """The statistic is the partial correlation; for categories and angles, the multiple correlation."""
    feature, scores = cells.feature, cells.scores
    sums = feature.basis.times(scores.line)[:, feature.linear].sum(axis=0).T
    score_squares = scores.label_squares.sum(axis=0)
    gram = feature.basis.summed_grams(np.ones((len(cells.design.spans), 1)), feature.linear)[0]
    response = cells.views[-1].response[:, feature.linear]
    # The deviate that a correlation of 1 would give, per function.
    full = response * np.sqrt(ratio(score_squares[:, None], np.diag(gram)))
    if feature.ordered:
        p = np.stack([two_sided(view.z[:, 0]) for view in cells.views], axis=-1)
        shares = np.array([view.share for view in cells.views])
        statistic = ratio(sums[:, 0], np.sqrt(score_squares * gram[0, 0]))
        return Outcome(statistic, simes(p, shares), ratio(cells.rank_scale, full[:, 0]), np.ones(len(p)), cells.damping)

    grams = [quadratic.pooled_grams(cells.products, feature.linear)]
    if len(cells.views) > 1:
        contrasts = feature.contrasts.values[feature.linear]
        grams.append(contrasts @ contrasts.T)
    # Levels count alike, except those too rare to show anything.
    counts = np.diag(gram)
    weights = counts / (counts + 5)
    forms = [
        quadratic.pooled(view.z[:, feature.linear], weights * (view.response[:, feature.linear] > 0), view_grams)
        for view, view_grams in zip(cells.views, grams, strict=False)
    ]
    p = np.stack([quadratic_tail(*form) for form in forms], axis=-1)
    explained = np.vecdot(sums @ np.linalg.pinv(gram, rtol=1e-10, hermitian=True), sums)
    powers = forms[0][1]
    scale, dof = chi_square_fit(powers)
    typical = np.sqrt(ratio(np.square(full) @ weights, weights.sum()) * ratio(ratio(powers[1], powers[0]), scale))
    return Outcome(
        np.sqrt(ratio(explained, score_squares).clip(0, 1)),
        simes(p, np.array([0.7, 0.3])[: len(forms)]),
        ratio(cells.rank_scale, typical),
        dof,
        cells.damping / dof,
    )


def by_label(cells: Cells) -> Outcome:
    """The statistic is the weighted mean of the labels' squared deviates: about 1 without an effect."""
    products, functions = cells.label_products, cells.feature.linear
    counts = quadratic.variances(products.feature, functions) * cells.design.dof[:, None, None]
    statistic, powers = quadratic.summed_over_labels(
        products, functions, quadratic.label_weights(counts), products.scores.once(_score_side)
    )
    return Outcome(ratio(statistic, powers[0]), quadratic_tail(statistic, powers))


def _score_side(scores: Basis) -> quadratic.ScoreSide:
    return quadratic.ScoreSide.of(scores, LINE, (quadratic.variances(scores, LINE) > 0).astype(float))
