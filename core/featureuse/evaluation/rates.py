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

    @classmethod
    def of(cls, hit: Bools, groups: Ints, codes: Ints, levels: int) -> "Rates":
        """`codes` gives each row's level, and `groups` its patient.

        The jackknife over patients becomes an effective count, which shrinks where they are few, after Korn and
        Graubard (1998).
        """
        counts, hits = (np.bincount(codes, weights, levels) for weights in (None, hit))
        keys, clusters = np.unique(groups * levels + codes, return_inverse=True)
        level, sizes, right = keys % levels, np.bincount(clusters), np.bincount(clusters, hit)
        patients = np.bincount(level, minlength=levels)
        without = (hits[level] - right) / (counts[level] - sizes).clip(min=1)
        spread = without - (np.bincount(level, without, levels) / patients.clip(min=1))[level]
        variance = np.bincount(level, spread**2, levels) * (patients - 1) / patients.clip(min=1)
        rate = hits / counts.clip(min=1)
        kish = counts**2 / np.bincount(level, sizes**2, levels).clip(min=1)
        # With no error at all, nothing tells how alike a patient's rows are: take them for copies.
        effective = np.where(rate * (1 - rate) > 0, rate * (1 - rate) / variance.clip(min=1e-300), kish)
        shrinking = (ndtri(ALPHA / 2) / stdtrit((kish - 1).clip(min=1), ALPHA / 2)) ** 2
        effective = np.where(patients > 1, np.minimum(effective, counts) * shrinking, patients)
        return cls(counts.astype(np.intp), hits.astype(np.intp), np.where(patients == counts, counts, effective))

    def __getitem__(self, levels: Bools | Ints) -> "Rates":
        return Rates(self.counts[levels], self.hits[levels], self.effective[levels])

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


def auc(scores: Floats, positive: Bools) -> float:
    """Ties count half. NaN unless both sides have a score."""
    cases, others = (np.sort(scores[side & ~np.isnan(scores)]) for side in (positive, ~positive))
    if not (len(cases) and len(others)):
        return np.nan
    below = np.searchsorted(others, cases, "left") + np.searchsorted(others, cases, "right")
    return float(below.mean() / (2 * len(others)))
