"""Directions in a pretrained network's view of the images that split them in two, and go with a score.

docs/method.md, "Scanning". The constants were chosen on benchmarks/artefacts.py.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from featureuse._base.arrays import Bools, Floats, Ints

COMPONENTS = 24  # independent ones, of each view
CHANNELS = 24  # single ones that go most with the score
ROUNDS = 6  # of sharpening
RIDGE = 0.1  # times the mean eigenvalue
RAREST = 0.03  # the share of images on the smaller side
ALIKE = 0.7  # the correlation from which two candidates are one
LEAST_Z = 2.5  # of what a candidate adds to the others, on the rows that it is found on
NESTED = 0.93  # the share of a candidate's images that must lie on one side of another
SHARP = 0.88  # from here, a candidate splits the images cleanly, as a lesion's own look seldom does
MOST = 8


@dataclass(frozen=True)
class Candidates:
    """Linear functions of an embedding. Each is near 1 in the images that have its property, and near 0 in the rest."""

    weights: Floats  # (dimensions, K)
    offsets: Floats
    sharpness: Floats  # the share of a candidate's variance that lies between its two sides

    def values(self, embeddings: Floats) -> Floats:
        return embeddings @ self.weights + self.offsets

    def __getitem__(self, chosen: Sequence[int] | Ints) -> "Candidates":
        return Candidates(self.weights[:, chosen], self.offsets[chosen], self.sharpness[chosen])


def propose(embeddings: Floats, views: Sequence[Ints], scores: Floats, seed: int) -> Candidates:
    """Many, and not yet ranked. `scores` (n, S) is 0 in the rows whose scores must stay unseen."""
    centre, spread = embeddings.mean(axis=0), embeddings.std(axis=0)
    scale = 1 / (spread + 0.1 * np.median(spread) + 1e-6)
    inputs = ((embeddings - centre) * scale).astype(np.float32)
    links = np.abs(inputs.T @ scores).max(axis=1)
    starts = [_independent(inputs[:, view], seed) for view in views] + [inputs[:, np.argsort(-links)[:CHANNELS]]]
    for view in views:  # each view counts alike, however many channels it has
        inputs[:, view] /= np.sqrt(len(view))
        scale[view] /= np.sqrt(len(view))

    left, eigenvalues = _principal(inputs)
    ridge = RIDGE * eigenvalues.sum() / len(inputs)
    shrink = eigenvalues / (eigenvalues + ridge)
    leverage = (np.square(left) @ shrink)[:, None] + 1 / len(inputs)

    def predicted(targets: Floats) -> Floats:
        """Each row's target as the other rows would predict it, so that no split can confirm itself."""
        fitted = left @ (shrink[:, None] * (left.T @ targets)) + targets.mean(axis=0)
        return (fitted - leverage * targets) / np.maximum(1 - leverage, 1e-4)

    heavy = eigenvalues / (eigenvalues + 100 * ridge)
    values = np.hstack([*starts, left @ (heavy[:, None] * (left.T @ scores))])
    for _ in range(ROUNDS):
        sides = _split(values)[0].astype(np.float32)
        values = predicted(sides)
    weights = scale[:, None] * (inputs.T @ (left @ ((left.T @ sides) / (eigenvalues + ridge)[:, None])))
    return Candidates(weights, sides.mean(axis=0) - centre @ weights, _split(values)[1])


def _principal(inputs: Floats) -> tuple[Floats, Floats]:
    """The left singular vectors and the squared singular values, from the smaller of the two Gram matrices."""
    wide = inputs.shape[0] <= inputs.shape[1]
    eigenvalues, vectors = scipy.linalg.eigh(inputs @ inputs.T if wide else inputs.T @ inputs, driver="evd")
    kept = eigenvalues > 1e-6 * eigenvalues[-1]
    eigenvalues, vectors = eigenvalues[kept], vectors[:, kept]
    return (vectors if wide else inputs @ vectors / np.sqrt(eigenvalues)), eigenvalues


def _independent(inputs: Floats, seed: int) -> Floats:
    from sklearn.decomposition import FastICA

    left = _principal(inputs)[0][:, -COMPONENTS:] * np.sqrt(len(inputs))
    # By skewness. The usual measures go by the tails, and are blind to a property that a fifth of the images have.
    search = FastICA(whiten=False, fun=lambda x: (x * x, 2 * x.mean(axis=-1)), max_iter=60, random_state=seed)
    with warnings.catch_warnings(action="ignore"):  # they are only starting points, and need not converge
        return search.fit_transform(left)


def _split(values: Floats) -> tuple[Bools, Floats]:
    """Otsu's threshold for each column: the rows on its smaller side, and the share of variance that it explains."""
    count = len(values)
    ordered = np.sort(values - values.mean(axis=0), axis=0)
    below = np.arange(1, count)[:, None]
    between = np.square(ordered.cumsum(axis=0)[:-1]) / (below * (count - below))
    cut = np.where(np.minimum(below, count - below) >= RAREST * count, between, -1).argmax(axis=0)
    columns = np.arange(values.shape[1])
    above = values - values.mean(axis=0) > ordered[cut, columns]
    return above ^ (above.mean(axis=0) > 0.5), between[cut, columns] / np.maximum(ordered.var(axis=0), 1e-12)


def _parts(having: Bools, sharpness: Floats) -> Bools:
    """Those that only divide one side of another as sharp, as "no patch, and from one clinic" does."""
    sides = np.hstack([having, ~having]).astype(np.float32)
    sizes, own = sides.sum(axis=0), having.sum(axis=0)[:, None]
    inside = having.T.astype(np.float32) @ sides >= NESTED * own
    # A small one, such as a ruler that only one clinic uses, is a thing of its own.
    whole = (sizes > 1.2 * own) & (sizes < 2.2 * own) & (sizes < 2 / 3 * len(having))
    whole &= np.tile(sharpness, 2) > np.maximum(sharpness[:, None] - 0.03, SHARP)
    return (inside & whole).any(axis=1)


def choose(values: Floats, sharpness: Floats, scores: Floats, held: Floats) -> list[int]:
    """Step by step, the candidate that adds most to `held` and to those before it, for any of the scores.

    Of candidates that are nearly the same, the sharpest stands for all.
    """
    alike = np.abs(np.nan_to_num(np.corrcoef(values.T))) > ALIKE
    free = ~_parts(values > 0.5, sharpness)
    basis = scipy.linalg.orth(held)
    values, scores = (part - basis @ (basis.T @ part) for part in (values, scores))
    total, chosen = np.square(values).sum(axis=0), list[int]()
    while len(chosen) < MOST:
        left = np.square(values).sum(axis=0)
        links = np.abs(values.T @ (scores / np.maximum(np.linalg.norm(scores, axis=0), 1e-12))).max(axis=1)
        links = np.where(free & (left > 0.2 * total), links / np.sqrt(np.maximum(left, 1e-12)), 0)
        best = int((links * sharpness**2).argmax())
        if links[best] * np.sqrt(len(values) - basis.shape[1]) < LEAST_Z:
            break
        chosen.append(best := int(np.where(alike[best] & (links > 0.7 * links[best]), sharpness, -1).argmax()))
        free &= ~alike[best]
        unit = values[:, [best]] / np.sqrt(left[best])
        values, scores = (part - unit @ (unit.T @ part) for part in (values, scores))
    return chosen
