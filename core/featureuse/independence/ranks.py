"""Midranks within labels. Ties share a rank, so the order of the rows never matters. docs/method.md, "Bases"."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from featureuse._base.arrays import Floats
from featureuse._base.lazy import cached_property


class Ranks:
    """The ranks of each of S columns, given as (S, n), within each span of rows."""

    def __init__(self, values: Floats, spans: Sequence[slice]) -> None:
        columns, n = values.shape
        order = np.empty((columns, n), np.intp)
        start, self._size = np.empty(n), np.empty(n)
        for span in spans:
            order[:, span] = values[:, span].argsort(axis=1) + span.start
            start[span], self._size[span] = span.start, span.stop - span.start
        offset = np.arange(columns)[:, None] * n
        self._order = (order + offset).ravel()
        ascending = values.take(self._order)
        opens = np.empty(columns * n, bool)
        opens[1:] = ascending[1:] != ascending[:-1]
        opens.reshape(columns, n)[:, [span.start for span in spans]] = True
        # Runs of tied values, numbered across all columns.
        self._edges = np.append(np.flatnonzero(opens), columns * n)
        run = np.empty(columns * n, np.intp)
        run[self._order] = opens.cumsum() - 1
        self._run = run.reshape(columns, n)
        middle = (self._edges[:-1] + self._edges[1:]) / 2
        self.uniform: Floats = (middle.take(self._run) - offset - start) / self._size
        self.distinct = np.add.reduceat(opens.reshape(columns, n), [span.start for span in spans], 1, dtype=np.intp)

    @cached_property
    def normal(self) -> Floats:
        return ndtri(self.uniform)

    @cached_property
    def tied_share(self) -> Floats:
        """The chance that two rows of a label hold the same value, per column."""
        others = np.diff(self._edges).take(self._run) - 1
        return (others / np.maximum(self._size - 1, 1)).mean(axis=1)

    def mean_above(self, weights: Floats) -> Floats:
        """For each row, the sum of `weights` over the rows that outrank it (ties count half), over its label's size.

        The weights, (S, n), sum to zero in each label.
        """
        below = np.zeros(weights.size + 1)
        np.cumsum(weights.take(self._order), out=below[1:])
        if len(self._edges) < len(below):
            below = below.take(self._edges)
        return (below[:-1] + below[1:]).take(self._run) * (-0.5 / self._size)
