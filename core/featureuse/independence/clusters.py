"""Sums over rows that belong together, for variances that respect groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from featureuse._base.arrays import Floats, Ints

LARGEST_PAIRED = 6  # up to this size, listing a cluster's pairs of rows is cheaper than summing its products


@dataclass(frozen=True)
class Packed:
    """Basis functions, laid out so that `Clusters.excess` is a few matrix products."""

    pairs: Floats  # (J, pairs)
    blocks: list[Floats]  # (clusters, J, size) for each larger size
    block_squares: list[Floats]  # (J, clusters * size)
    pair_sum: Floats  # (L, J): the sum of a_i a_j over ordered pairs of a cluster's rows
    pair_mean: Floats  # (L, J): their mean, with every cluster counting about equally


class Clusters:
    """The rows of each group, split by span: by label, or not at all."""

    def __init__(self, groups: Ints, spans: Sequence[slice]) -> None:
        self._labels = len(spans)
        label = np.repeat(np.arange(len(spans)), [span.stop - span.start for span in spans])
        width = groups.max() + 1
        keys, codes, sizes = np.unique(label * width + groups, return_inverse=True, return_counts=True)
        # Clusters are numbered by label and size, so that those of one size form a block of an array.
        numbering = np.lexsort((sizes, keys // width))
        self.codes, self.sizes = numbering.argsort()[codes], sizes[numbering]
        self.label, self.group = np.divmod(keys[numbering], width)
        edges = np.searchsorted(self.label, np.arange(len(spans) + 1))
        self.spans = [slice(start, stop) for start, stop in pairwise(edges)]
        members, offsets = self.codes.argsort(kind="stable"), np.r_[0, self.sizes.cumsum()]
        edges = np.flatnonzero(np.r_[True, (np.diff(self.sizes) != 0) | (np.diff(self.label) != 0), True])
        self._equal = [
            (slice(start, stop), members[offsets[start] : offsets[stop]].reshape(stop - start, -1))
            for start, stop in pairwise(edges)
        ]
        first, second = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
        self._blocks: list[tuple[int, Ints]] = []
        for span, rows in self._equal:
            if rows.shape[1] > LARGEST_PAIRED:
                self._blocks.append((int(self.label[span.start]), rows))
            elif rows.shape[1] > 1:
                left, right = np.triu_indices(rows.shape[1], 1)
                first.append(rows[:, left].ravel())
                second.append(rows[:, right].ravel())
        order = np.concatenate(first).argsort(kind="stable")
        self._first, self._second = np.concatenate(first)[order], np.concatenate(second)[order]
        self._pair_edges = np.searchsorted(self._first, [span.start for span in spans] + [len(groups)])
        self._pair_weight = 1.0 / self.sizes[self.codes[self._first]] ** 2
        self._total_weight = np.bincount(self.label, 1 - 1 / self.sizes)

    def sums(self, values: Floats) -> Floats:
        """(..., n) to (..., clusters)."""
        result = np.empty((*values.shape[:-1], len(self.sizes)))
        for span, rows in self._equal:
            values.take(rows.T, axis=-1).sum(axis=-2, out=result[..., span])
        return result

    def pack(self, values: Floats) -> Packed:
        pairs = values.take(self._first, axis=1)
        pairs *= values.take(self._second, axis=1)
        total, weighted = np.zeros((2, self._labels, len(values)))
        for label, span in self._pair_spans():
            total[label] = 2 * pairs[:, span].sum(axis=1)
            weighted[label] = 2 * (pairs[:, span] @ self._pair_weight[span])
        blocks, squares = [], []
        for label, rows in self._blocks:
            block = values.take(rows, axis=1)
            blocks.append(np.ascontiguousarray(block.transpose(1, 0, 2)))
            squares.append(np.square(block).reshape(len(values), -1))
            pair_sum = np.square(block.sum(axis=2)).sum(axis=1) - squares[-1].sum(axis=1)
            total[label] += pair_sum
            weighted[label] += pair_sum / rows.shape[1] ** 2
        return Packed(pairs, blocks, squares, total, weighted / np.maximum(self._total_weight, 1e-9)[:, None])

    def excess(self, a: Packed, b: Packed) -> Floats:
        """(L, J, K): the squared cluster sums of the products a_j b_k, less the squared products themselves."""
        result = np.zeros((self._labels, len(a.pairs), len(b.pairs)))
        for label, span in self._pair_spans():
            result[label] = 2 * (a.pairs[:, span] @ b.pairs[:, span].T)
        step = max(1, 2**17 // result[0].size)
        for index, (label, rows) in enumerate(self._blocks):
            for start in range(0, len(rows), step):
                part = slice(start, start + step)
                sums = a.blocks[index][part] @ b.blocks[index][part].transpose(0, 2, 1)
                result[label] += np.einsum("gjk,gjk->jk", sums, sums)
            result[label] -= a.block_squares[index] @ b.block_squares[index].T
        return result

    def _pair_spans(self) -> list[tuple[int, slice]]:
        edges = self._pair_edges
        return [(int(label), slice(edges[label], edges[label + 1])) for label in np.flatnonzero(np.diff(edges))]
