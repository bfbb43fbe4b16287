"""Sharpening a rough division of the images into those with a thing and those without. docs/method.md, "Scanning"."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg

from featureuse._base.arrays import Floats, Ints

RIDGE = 0.1  # times the mean eigenvalue. Chosen on benchmarks/artefacts.py


def scales(embeddings: Floats, views: Sequence[Ints]) -> Floats:
    """With these, each view counts alike, however long it is."""
    spread = embeddings.std(axis=0)
    scale = np.ones_like(spread)
    for view in views:
        scale[view] = 1 / (spread[view] + 0.1 * np.median(spread[view]) + 1e-6) / np.sqrt(len(view))
    return scale


class Smoother:
    """Ridge regressions on a description of the images."""

    def __init__(self, embeddings: Floats, views: Sequence[Ints]) -> None:
        self.centre, self.scale = embeddings.mean(axis=0), scales(embeddings, views)
        self.inputs = ((embeddings - self.centre) * self.scale).astype(np.float32)
        self.left, self.eigenvalues = principal(self.inputs)
        self.ridge = RIDGE * self.eigenvalues.sum() / len(self.inputs)
        self._leverage = (np.square(self.left) @ self._shrink(1)) + 1 / len(self.inputs)

    def _shrink(self, times: float) -> Floats:
        return (self.eigenvalues / (self.eigenvalues + times * self.ridge))[:, None]

    def fitted(self, targets: Floats, times: float = 1) -> Floats:
        """`targets` is (n, K). `times` makes the ridge heavier."""
        return self.left @ (self._shrink(times) * (self.left.T @ targets)) + targets.mean(axis=0)

    def predicted(self, targets: Floats) -> Floats:
        """Each row's target as the other rows would predict it, so that no split can confirm itself."""
        return (self.fitted(targets) - self._leverage * targets) / np.maximum(1 - self._leverage, 1e-4)

    def line(self, targets: Floats) -> tuple[Floats, Floats]:
        """The weights (dimensions, K) and offsets that give the same for other images."""
        dual = self.left @ ((self.left.T @ targets) / (self.eigenvalues + self.ridge)[:, None])
        weights = self.scale[:, None] * (self.inputs.T @ dual)
        return weights, targets.mean(axis=0) - self.centre @ weights


def principal(inputs: Floats) -> tuple[Floats, Floats]:
    """The left singular vectors and the squared singular values, from the smaller of the two Gram matrices."""
    wide = inputs.shape[0] <= inputs.shape[1]
    eigenvalues, vectors = scipy.linalg.eigh(inputs @ inputs.T if wide else inputs.T @ inputs, driver="evd")
    kept = eigenvalues > 1e-6 * eigenvalues[-1]
    eigenvalues, vectors = eigenvalues[kept], vectors[:, kept]
    return (vectors if wide else inputs @ vectors / np.sqrt(eigenvalues)), eigenvalues
