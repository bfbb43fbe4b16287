"""Rows that are in a table several times, with no id to tell."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from featureuse._base.arrays import Floats, Ints

FEWEST_COPIES, MOST_OF_ONE = 10, 10  # rows in all, and of one value. More of one is a score that saturates
FEWEST_VALUES, MOST_CROWDED = 30, 0.05
MOST_COLUMNS = 8


def copied_rows(labels: Ints, columns: Sequence[Floats]) -> Ints | None:
    """A number for each row that its copies share. None where equal rows are few, or equal by chance."""
    fine = next(
        (values for values in [*columns[: MOST_COLUMNS // 2], *columns[-MOST_COLUMNS // 2 :]] if _is_fine(values)), None
    )
    if fine is None:
        return None
    values = pd.factorize(fine)[0]
    counts = np.bincount(values + 1)[values + 1]
    tied = np.flatnonzero((values >= 0) & (counts > 1) & (counts <= MOST_OF_ONE))
    if (repeats := len(tied) - len(np.unique(values[tied]))) < max(FEWEST_COPIES, len(fine) / 100):
        return None
    whole = np.column_stack([labels[tied], *(np.nan_to_num(column[tied], nan=np.inf) for column in columns)])
    distinct, codes = np.unique(whole, axis=0, return_inverse=True)
    # A model gives equal inputs equal scores, but different patients then differ in their labels.
    if len(tied) - len(distinct) < 0.9 * repeats:
        return None
    found = np.arange(len(fine)) + len(tied)
    found[tied] = codes.ravel()
    return found


def _is_fine(values: Floats) -> bool:
    """Whether it has so many digits that two rows hardly ever agree by chance."""
    distinct = np.unique(values[:: len(values) // 20_000 + 1])
    gaps = np.diff(distinct[~np.isnan(distinct)])
    return len(gaps) >= FEWEST_VALUES and bool((gaps <= 1.5 * gaps.min()).mean() < MOST_CROWDED)


def united(first: Ints, second: Ints) -> Ints:
    """Groups in which rows are together if they are in either grouping."""
    from scipy.sparse.csgraph import connected_components

    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, first.max() + 1 + second)), shape=(size, size))
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]
