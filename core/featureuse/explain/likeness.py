"""Which images look alike: counter-examples that differ in one thing only, and near-copies."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from featureuse._base.arrays import Floats, Ints

DIMENSIONS, FITTED_ROWS, BLOCK = 256, 4000, 512
FEWEST = 400  # images, to whiten with
NEAR_COPY = 0.6  # the cosine from which two images count as one lesion; docs/benchmarks.md, "Scan"


def counter_examples(embeddings: Floats, values: Floats, labels: Ints, examples: Ints, offered: Ints) -> Ints:
    """For each example, the one of `offered` that is most like it apart from what `values` measures.

    It has the example's label wherever one is left, and none is taken twice.
    """
    inputs = (embeddings - embeddings.mean(axis=0)) / (embeddings.std(axis=0) + 1e-6)
    centred = values - values.mean()
    slopes = centred @ inputs / max(centred @ centred, 1e-12)
    first, second = (inputs[rows] - np.outer(centred[rows], slopes) for rows in (examples, offered))
    distances = np.square(second).sum(axis=1) - 2 * first @ second.T
    distances += 2 * np.ptp(distances) * (labels[examples, None] != labels[offered])
    from scipy.optimize import linear_sum_assignment

    return offered[linear_sum_assignment(distances)[1]]


def near_copies(embeddings: Floats) -> tuple[Ints, Floats]:
    """Each row's nearest other row, and their cosine. Whitening keeps what all images share from counting."""
    sample = embeddings[:: len(embeddings) // FITTED_ROWS + 1].astype(np.float32)
    centre, spread = sample.mean(axis=0), sample.std(axis=0) + 1e-3
    _, singular, axes = np.linalg.svd((sample - centre) / spread, full_matrices=False)
    kept = min(DIMENSIONS, max(len(sample) // 4, 1))
    whiten, starts = (axes[:kept] / (singular[:kept, None] + 1e-6) / spread).T, range(0, len(embeddings), BLOCK)
    units = np.vstack([(embeddings[start : start + BLOCK] - centre) @ whiten for start in starts])
    units /= np.linalg.norm(units, axis=1, keepdims=True) + 1e-12
    nearest, cosines = np.zeros(len(units), np.intp), np.zeros(len(units))
    for start in starts:
        block = units[start : start + BLOCK] @ units.T
        np.fill_diagonal(block[:, start:], -1)
        nearest[start : start + BLOCK], cosines[start : start + BLOCK] = block.argmax(axis=1), block.max(axis=1)
    return nearest, cosines


def joined(count: int, first: Ints, second: Ints) -> Ints:
    """A number for each row, shared by those that a chain of pairs links."""
    return connected_components(coo_array((np.ones(len(first)), (first, second)), (count, count)), directed=False)[1]
