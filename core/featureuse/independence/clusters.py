"""Sums over rows that belong together, for variances that respect groups. docs/method.md, "Groups"."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from featureuse._base.arrays import Floats, Ints

LARGEST_PAIRED = 6  # up to this size, listing a cluster's pairs of rows is cheaper than summing its products


@dataclass(frozen=True)
class Packed:
    """Basis functions, laid out so that `GroupBlocks.excess` is a few matrix products."""

    functions: int
    pairs: dict[int, Floats]  # by label: (J, pairs of rows)
    blocks: list[tuple[int, Floats, Floats]]  # larger clusters: label, (clusters, J, size) and their squares (J, rows)


def block_order(labels: Ints, groups: Ints) -> Ints:
    """An order of the rows, by label, in which clusters of one size lie together and can be summed without copying."""
    by_cluster = np.lexsort((groups, labels))
    opens = np.r_[True, (np.diff(groups[by_cluster]) != 0) | (np.diff(labels[by_cluster]) != 0)]
    starts, cluster = np.flatnonzero(opens), opens.cumsum() - 1
    sizes = np.diff(np.r_[starts, len(labels)])
    place = np.arange(len(labels)) - starts[cluster]
    return by_cluster[np.lexsort((place, sizes[cluster], labels[by_cluster]))]


class GroupBlocks:
    """The rows of each group, split by span: by label, or not at all."""

    def __init__(self, groups: Ints, spans: Sequence[slice]) -> None:
        self._labels = len(spans)
        label = np.repeat(np.arange(len(spans)), [span.stop - span.start for span in spans])
        width = groups.max() + 1
        keys, codes, sizes = np.unique(label * width + groups, return_inverse=True, return_counts=True)
        # GroupBlocks are numbered by label and size, so that those of one size form a block of an array.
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
        self._runs = [_as_slice(rows.T) for _, rows in self._equal]
        self.pair_weights = np.bincount(self.label, 1 - 1 / self.sizes)

    def _by_size(self, values: Floats) -> Iterator[tuple[slice, Floats]]:
        """Each run of equal clusters, and its values as (..., size, clusters)."""
        for (span, rows), run in zip(self._equal, self._runs, strict=True):
            yield (
                span,
                values.take(rows.T, axis=-1)
                if run is None
                else values[..., run].reshape(*values.shape[:-1], *rows.T.shape),
            )

    def sums(self, values: Floats) -> Floats:
        """(..., n) to (..., clusters)."""
        result = np.empty((*values.shape[:-1], len(self.sizes)), values.dtype)
        for span, block in self._by_size(values):
            if block.shape[-2] == 1:
                result[..., span] = block[..., 0, :]
            else:
                block.sum(axis=-2, out=result[..., span])
        return result

    def spread(self, values: Floats) -> Floats:
        """(..., clusters) to (..., n): each row gets its cluster's value."""
        return values.take(self.codes, axis=-1)

    def pair_moments(self, values: Floats) -> tuple[Floats, Floats]:
        """Of a_i a_j over the ordered pairs of a cluster's rows, as (L, J): the sum, and the mean cluster's mean."""
        total, weighted = np.zeros((2, self._labels, len(values)))
        for span, block in self._by_size(values):
            if (size := block.shape[1]) > 1:
                sums, flat = block.sum(axis=1), block.reshape(len(values), -1)
                pairs = np.vecdot(sums, sums) - np.vecdot(flat, flat)
                total[self.label[span.start]] += pairs
                weighted[self.label[span.start]] += pairs / size**2
        return total, weighted / np.maximum(self.pair_weights, 1e-9)[:, None]

    def pack(self, values: Floats) -> Packed:
        pairs: dict[int, list[Floats]] = defaultdict(list)
        blocks = []
        for span, block in self._by_size(values):
            label, size = int(self.label[span.start]), block.shape[1]
            if size > LARGEST_PAIRED:
                squares = np.square(block).reshape(len(values), -1)
                blocks.append((label, np.ascontiguousarray(block.transpose(2, 0, 1)), squares))
            elif size > 1:
                pairs[label] += [(block[:, gap:] * block[:, :-gap]).reshape(len(values), -1) for gap in range(1, size)]
        return Packed(len(values), {label: np.hstack(parts) for label, parts in pairs.items()}, blocks)

    def excess(self, a: Packed, b: Packed) -> Floats:
        """(L, J, K): the squared cluster sums of the products a_j b_k, less the squared products themselves."""
        result = np.zeros((self._labels, a.functions, b.functions))
        for label, pairs in a.pairs.items():
            result[label] = 2 * (pairs @ b.pairs[label].T)
        step = max(1, 2**17 // result[0].size)
        for (label, left, left_squares), (_, right, right_squares) in zip(a.blocks, b.blocks, strict=True):
            for start in range(0, len(left), step):
                sums = left[start : start + step] @ right[start : start + step].transpose(0, 2, 1)
                result[label] += np.einsum("gjk,gjk->jk", sums, sums)
            result[label] -= left_squares @ right_squares.T
        return result


def _as_slice(rows: Ints) -> slice | None:
    first = int(rows.flat[0])
    return (
        slice(first, first + rows.size) if np.array_equal(rows.ravel(), np.arange(first, first + rows.size)) else None
    )
