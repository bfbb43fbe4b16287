"""Weighted sums of squared deviates, and their null distributions. docs/method.md, "Quadratic forms"."""

from typing import NamedTuple

import numpy as np

from featureuse._base.arrays import Floats
from featureuse.independence.bases import Basis
from featureuse.independence.products import Products
from featureuse.independence.tails import ratio, traces

MOST_OVERLAPPING = 128  # labels; the memory and the time grow with their square and their cube
HALF_WEIGHT_ROWS = 50  # a label of this size counts half as much as a huge one


def label_weights(dof: Floats) -> Floats:
    """Nearly equal, so that use in one small label shows beside a large one; tiny labels would add only noise."""
    return dof / (dof + HALF_WEIGHT_ROWS)


def correlations(grams: Floats) -> Floats:
    spread = np.sqrt(np.maximum(np.einsum("...jj->...j", grams), 0))
    result = ratio(grams, spread[..., :, None] * spread[..., None, :])
    np.einsum("...jj->...j", result)[...] = 1
    return result


def spectrum(grams: Floats, weights: Floats) -> Floats:
    """(4, ...): the power sums of the null's eigenvalues, for deviates that correlate as `grams` and have `weights`."""
    root = np.sqrt(weights)
    return traces(correlations(grams) * root[..., :, None] * root[..., None, :])


def variances(basis: Basis, part: slice) -> Floats:
    """(L, S, K): each function's variance in each label."""
    sums = basis.power_sums[0].reshape(-1, *basis.functions.shape[:2])[..., part]
    return ratio(sums, basis.design.dof[:, None, None])


class ScoreSide(NamedTuple):
    """The scores' part in a sum over labels, which is the same for every feature."""

    functions: slice
    weights: Floats  # (L, S, K)
    powers: Floats  # (4, L, S)

    @classmethod
    def of(cls, scores: Basis, functions: slice, weights: Floats) -> "ScoreSide":
        return cls(functions, weights, spectrum(scores.cluster_grams[..., functions, functions], weights))


def summed_over_labels(
    products: Products, functions: slice, weights: Floats, score_side: ScoreSide
) -> tuple[Floats, Floats]:
    """The statistic (S,) and its null's power sums (4, S). The feature's weights are (L, 1, J)."""
    score_functions, score_weights, score_powers = score_side
    z = products.by_label(functions, score_functions)
    statistic = np.einsum("lsk,lsk->s", (weights[:, :, None] @ np.square(z, out=z))[:, :, 0], score_weights)
    powers = spectrum(products.feature.cluster_grams[..., functions, functions], weights) * score_powers
    total = powers.sum(axis=1)
    if products.design.groups_span_labels:
        effect = products.design_effect[:, functions, score_functions].max(axis=(1, 2))
        total *= _inflation(products, effect, powers[1].T ** 0.5)
    return statistic, total


def _inflation(products: Products, effect: Floats, label_weight: Floats) -> Floats:
    """(4, S): a patient in two labels makes their deviates correlate, which widens the null of their sum."""
    design = products.design
    overlap, largest = design.label_overlap, np.argsort(-design.sizes, kind="stable")[:MOST_OVERLAPPING]
    icc = np.clip((effect - 1) / (_mean_group_size(products) - 1), 0, 1)[:, None]
    covariance = icc[..., None] * overlap[largest][:, largest].toarray() + (1 - icc[..., None]) * np.diag(
        design.sizes[largest]
    )
    weights = label_weight[:, largest]
    found = ratio(spectrum(covariance, weights), np.stack([(weights**power).sum(axis=1) for power in range(1, 5)]))
    if len(largest) < len(design.sizes):
        # The second power needs no product of matrices, so it is taken over all labels. No higher one is below it.
        scaled = label_weight * icc / (icc * overlap.diagonal() + (1 - icc) * design.sizes)
        between = np.vecdot(scaled @ overlap.power(2), scaled) - np.square(scaled * overlap.diagonal()).sum(axis=1)
        found[1:] = np.maximum(found[1:], 1 + ratio(between, np.square(label_weight).sum(axis=1)))
    return found


def _mean_group_size(products: Products) -> float:
    # Per group and not per row: large groups are weighted down, and the smaller mean errs on the safe side.
    return products.design.n / products.design.group_count


def pooled(z: Floats, weights: Floats, grams: Floats) -> tuple[Floats, Floats]:
    """The same for deviates (S, J) that are already pooled over labels."""
    return np.vecdot(z**2, weights), spectrum(grams, weights)


def pooled_grams(products: Products, functions: slice) -> Floats:
    """(S, J, J): how the feature's pooled deviates covary. Labels count as far as the score varies in them."""
    spread = variances(products.scores, slice(0, 1))[..., 0]
    return products.feature.summed_grams(spread, functions, by_group=True)
