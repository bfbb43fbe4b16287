"""Rates, and the gaps between them, with intervals that respect patients. docs/method.md, "Harm"."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from featureuse._base.arrays import Bools, Floats, Ints

ALPHA = 0.05


@dataclass(frozen=True)
class Rates:
    """A share of rows, at each of several levels."""

    counts: Ints
    hits: Ints
    effective: Floats  # the number of independent rows that each is worth
    patients: Ints

    @classmethod
    def of(cls, hit: Bools, groups: Ints, codes: Ints, levels: int) -> "Rates":
        """`codes` gives each row's level, and `groups` its patient."""
        keys, clusters = np.unique(groups * levels + codes, return_inverse=True)
        return cls.of_patients(keys % levels, np.bincount(clusters), np.bincount(clusters, hit), levels)

    @classmethod
    def of_patients(
        cls, level: Ints, sizes: Ints, right: Floats | Ints, levels: int, alike: Ints | None = None
    ) -> "Rates":
        """From each patient's rows and hits at a level. `alike` says how many patients each entry stands for.

        The jackknife over patients becomes an effective count, which shrinks where they are few, after Korn and
        Graubard (1998).
        """
        weights = (sizes > 0) * (1 if alike is None else alike)

        def total(values: Floats | Ints | int) -> Floats:
            return np.bincount(level, weights * values, levels)

        counts, hits, patients = total(sizes), total(right), total(1)
        without = (hits[level] - right) / (counts[level] - sizes).clip(min=1)
        spread = without - (total(without) / patients.clip(min=1))[level]
        variance = total(spread**2) * (patients - 1) / patients.clip(min=1)
        rate = hits / counts.clip(min=1)
        kish = counts**2 / total(sizes**2).clip(min=1)
        # With no error at all, nothing tells how alike a patient's rows are: take them for copies.
        effective = np.where(rate * (1 - rate) > 0, rate * (1 - rate) / variance.clip(min=1e-300), kish)
        effective = np.where(patients > 1, np.minimum(effective, counts) * for_few(kish), patients)
        effective = np.where(patients == counts, counts, effective)
        return cls(counts.astype(np.intp), hits.astype(np.intp), effective, patients.astype(np.intp))

    def __getitem__(self, levels: Bools | Ints) -> "Rates":
        return Rates(self.counts[levels], self.hits[levels], self.effective[levels], self.patients[levels])

    @property
    def value(self) -> Floats:
        return self.hits / np.where(self.counts > 0, self.counts, np.nan)

    def interval(self, alpha: float = ALPHA) -> tuple[Floats, Floats]:
        """Clopper and Pearson's, on the effective count. Without a row, it runs from 0 to 1."""
        right = np.nan_to_num(self.value) * self.effective
        wrong = self.effective - right
        low = np.where(self.hits > 0, betaincinv(right, wrong + 1, alpha / 2), 0)
        return low, np.where(self.hits < self.counts, betaincinv(right + 1, wrong, 1 - alpha / 2), 1)

    def differences(self) -> tuple[Floats, Floats]:
        """(levels, levels) each: bounds on the row's rate less the column's, which hold together at 95%.

        They are Newcombe's (1998) square-and-add intervals, with Bonferroni's correction over the pairs.
        """
        levels, rate = len(self.counts), np.nan_to_num(self.value, nan=0.5)
        low, high = self.interval(ALPHA / max(levels * (levels - 1) / 2, 1))
        least = rate[:, None] - rate - np.hypot((rate - low)[:, None], high - rate)
        # Nothing is known of a level without a row, so nothing cancels.
        unknown = (self.counts == 0)[:, None] | (self.counts == 0)
        least = np.where(unknown, low[:, None] - high, least)
        np.fill_diagonal(least, 0)
        return least, -least.T


def for_few(patients: Floats) -> Floats:
    """(z / t)²: what is left of a count whose variance was estimated from so many patients."""
    return (ndtri(ALPHA / 2) / stdtrit((patients - 1).clip(min=1), ALPHA / 2)) ** 2


def auc(scores: Floats, positive: Bools) -> float:
    """Ties count half. NaN unless both sides have a score."""
    return float(aucs_by_class(scores, positive.astype(np.intp), 2)[1])


def aucs_by_class(scores: Floats, codes: Ints, classes: int, joined: Bools | None = None) -> Floats:
    """Of each class against all other rows, from one ranking. A code of -1 is of no class.

    With `joined`, as (sets, classes), of each set of classes instead.
    """
    order = scores.argsort()[: np.count_nonzero(~np.isnan(scores))]
    ascending, codes = scores[order], codes[order] + 1
    edges = np.flatnonzero(np.r_[True, ascending[1:] != ascending[:-1], len(order) > 0])
    ranks = ((edges[:-1] + edges[1:]) / 2).repeat(np.diff(edges))
    cases, sums = (np.bincount(codes, weights, classes + 1)[1:] for weights in (None, ranks))
    if joined is not None:
        cases, sums = joined @ cases, joined @ sums
    pairs = cases * (len(order) - cases)
    return (sums - cases**2 / 2) / np.where(pairs, pairs, np.nan)
