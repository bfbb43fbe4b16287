"""How far the score is shifted in each subset of rows that a feature picks out. docs/method.md, "The gate".

A strength is a mean over rows. It hides a feature that decides the score in a few of them, and a curve hides one that
acts at a single value.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from featureuse._base.arrays import Floats, Ints
from featureuse.independence.covariates import indicators
from featureuse.independence.design import Design
from featureuse.independence.ranks import Ranks
from featureuse.independence.tails import ratio
from featureuse.independence.variable import Variable

FEWEST_ROWS, FINEST_BIN, SCALE_STEP, MOST_VALUES = 3, 12, 3, 2000
FEWEST_IN_LABEL = 20  # rows, from which a label is looked at on its own


def partitions(variable: Variable) -> list[Ints]:
    """Ways to cut the rows by the feature: bins of equal counts from coarse to fine, and last its single values."""
    levels, codes = np.unique(variable.values, return_inverse=True)
    if variable.scale == "category":
        return [codes]
    ranks, found, bins = Ranks(variable.values[None], [slice(0, len(codes))]).uniform[0], [], SCALE_STEP
    while bins < min(len(levels), len(codes) / FINEST_BIN):
        found.append((ranks * bins).astype(np.intp))
        bins *= SCALE_STEP
    return found + [codes] * (len(levels) <= min(MOST_VALUES, len(codes) / 2))


@dataclass(frozen=True)
class Shifts:
    """In deviations of the responses, against the other rows of the same labels."""

    members: sparse.csr_array  # (subsets, n)
    shift: Floats  # (subsets, R)
    error: Floats
    partition: Ints  # of each subset. Those within one label come after all that span the labels
    information: Floats  # (subsets, 1): a subset's rows, less those that only set the means of their labels

    def smallest_first(self) -> "Shifts":
        """Two halves have the same shift, up to rounding, and the smaller is the one to name."""
        order = np.diff(self.members.indptr).astype(float).argsort()
        shift, error = self.shift[order].round(9), self.error[order].round(9)
        return Shifts(self.members[order], shift, error, self.partition[order], self.information[order])

    def strongest_partition(self, n: int) -> tuple[Floats, Floats]:
        """(R,) each: the strength of the partition whose shifts together are the surest, and its corrected p-value."""
        if not len(self.partition):
            return np.zeros(self.shift.shape[1]), np.ones(self.shift.shape[1])
        sets, squares = indicators(self.partition).T, ratio(self.shift, self.error) ** 2
        counts, sizes = sets.sum(axis=1)[:, None], self.members.sum(axis=1)[:, None]
        # Two halves have one shift between them, not two.
        weights = self.information / sizes
        p = chdtrc(np.maximum(sets @ weights, 1), sets @ (squares * weights)) + (counts == 0)
        shares = sets @ (sizes * weights**2 * (self.shift**2 - self.error**2)) / n
        best = p.argmin(axis=0), np.arange(p.shape[1])
        return np.sqrt(shares[best].clip(0, 1)), p[best] * np.count_nonzero(counts)


def shifts(design: Design, cuts: list[Ints], responses: Floats, icc: Floats, *, by_label: bool = True) -> Shifts:
    """`responses` is (n, R), centred and of unit variance, and `icc` how alike each is within a group."""
    large = design.sizes[design.labels] >= FEWEST_IN_LABEL
    if by_label and len(design.sizes) > 1 and large.any():
        cuts = cuts + [np.where(large, 1 + design.labels * (cut.max() + 1) + cut, 0) for cut in cuts]
    codes = np.array([np.unique(cut, return_inverse=True)[1] for cut in cuts], np.intp).reshape(-1, design.n)
    counts = codes.max(axis=1) + 1
    subset, partition = (codes + (counts.cumsum() - counts)[:, None]).T.ravel(), np.arange(len(cuts)).repeat(counts)
    members = sparse.csc_array(
        (np.ones(codes.size), subset, np.arange(design.n + 1) * len(cuts)), (counts.sum(), design.n)
    ).tocsr()
    sizes, in_labels = np.diff(members.indptr), members @ indicators(design.labels)
    information = sizes - in_labels.power(2) @ (1 / design.sizes)
    kept = (sizes >= FEWEST_ROWS) & (information > 1)
    members, sizes, information = members[kept], sizes[kept, None], information[kept, None]
    effect = 1.0
    if design.groups is not None:
        effect = 1 + icc * ((members @ indicators(design.groups)).power(2).sum(axis=1)[:, None] / sizes - 1)
    error = np.sqrt(effect / information) * np.ones(responses.shape[1])
    return Shifts(members, members @ responses / information, error, partition[kept], information)
