"""Midranks within labels. Ties share a rank, so the order of the rows never matters."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from featureuse._base.arrays import Floats


class Ranks:
    """The ranks of each of S columns, given as (S, n), within each span of rows."""

    def __init__(self, values: Floats, spans: Sequence[slice]) -> None:
        columns, n = values.shape
        self.order = np.empty((columns, n), np.intp)
        start, self._size = np.empty(n), np.empty(n)
        for span in spans:
            self.order[:, span] = values[:, span].argsort(axis=1) + span.start
            start[span], self._size[span] = span.start, span.stop - span.start
        offset = np.arange(columns)[:, None] * n
        flat_order = (self.order + offset).ravel()
        ascending = values.take(flat_order)
        opens = np.empty(columns * n, bool)
        opens[1:] = ascending[1:] != ascending[:-1]
        opens.reshape(columns, n)[:, [span.start for span in spans]] = True
        # Runs of tied values, numbered across all columns.
        self._edges = np.append(np.flatnonzero(opens), columns * n)
        run = np.empty(columns * n, np.intp)
        run[flat_order] = opens.cumsum() - 1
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

        The weights sum to zero in each label. Either they or the ranks may be a single column.
        """
        single = len(self.order) == 1
        ascending = weights.take(self.order[0], axis=1) if single else self._sorted(weights).reshape(1, -1)
        below = np.zeros((len(ascending), ascending.shape[1] + 1))
        np.cumsum(ascending, axis=1, out=below[:, 1:])
        if len(self._edges) < below.shape[1]:
            below = below.take(self._edges, axis=1)
        twice = below[:, :-1] + below[:, 1:]
        result = twice.take(self._run[0], axis=1) if single else twice.take(self._run)
        result *= -0.5 / self._size
        return result

    def _sorted(self, weights: Floats) -> Floats:
        return weights.take(self.order) if len(weights) == 1 else np.take_along_axis(weights, self.order, axis=1)
