"""Directions in a pretrained network's view of the images that split them in two, and go with a score.

docs/method.md, "Scanning". The constants were chosen on benchmarks/artefacts.py.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse.features.splitting import Smoother, principal

COMPONENTS = 24  # independent ones, of each view
CHANNELS = 24  # single ones that go most with the score
ROUNDS = 6  # of sharpening
ODD_IMAGES, ALIKE_RIDGE = 48, 10  # each of these images starts a candidate of those that resemble it
RAREST = 0.03  # the share of images on the smaller side
ALIKE = 0.7  # the correlation from which two candidates are one
LEAST_Z = 2.5  # of what a candidate adds to the others, on the rows that it is found on
NESTED = 0.93  # the share of a candidate's images that must lie on one side of another
SHARP = 0.88  # from here, a candidate splits the images cleanly, as a lesion's own look seldom does
APART = 6  # the distance between its sides from which a candidate is clean
MOST, MOST_CLEAN = 8, 4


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
    smoother = Smoother(embeddings, views)
    inputs = smoother.inputs
    links = np.abs(inputs.T @ scores).max(axis=1) / (np.linalg.norm(inputs, axis=0) + 1e-9)
    starts = [_independent(inputs[:, view], seed) for view in views] + [inputs[:, np.argsort(-links)[:CHANNELS]]]
    # A rare thing shows in few images, and their scores are among those that the known features explain worst.
    odd = np.argsort(-np.abs(scores).max(axis=1))[:ODD_IMAGES]
    alike = smoother.fitted((np.arange(len(inputs))[:, None] == odd).astype(np.float32), ALIKE_RIDGE)
    alike[odd, np.arange(len(odd))] = 0
    values = np.hstack([*starts, smoother.fitted(scores, 100), alike])
    for _ in range(ROUNDS):
        sides = _split(values)[0].astype(np.float32)
        values = smoother.predicted(sides)
    return Candidates(*smoother.line(sides), _split(values)[1])


def _independent(inputs: Floats, seed: int) -> Floats:
    from sklearn.decomposition import FastICA

    left = principal(inputs)[0][:, -COMPONENTS:] * np.sqrt(len(inputs))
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


def distances(values: Floats, sharpness: Floats) -> Floats:
    """Between each candidate's two sides, in their own deviations. Unlike sharpness, it is fair to a rare one."""
    share = (values > 0.5).mean(axis=0).clip(RAREST, 0.5)
    return np.sqrt(sharpness / (1 - sharpness + 1e-6) / (share * (1 - share)))


def choose(values: Floats, sharpness: Floats, scores: Floats, held: Floats) -> list[int]:
    """Step by step, the candidate that adds most to `held` and to those before it, for any of the scores.

    Of candidates that are nearly the same, the cleanest stands for all.
    """
    alike = np.abs(np.nan_to_num(np.corrcoef(values.T))) > ALIKE
    free = ~_parts(values > 0.5, sharpness)
    apart = distances(values, sharpness)
    basis = scipy.linalg.orth(held)
    values, scores = (part - basis @ (basis.T @ part) for part in (values, scores))
    total, chosen = np.square(values).sum(axis=0), list[int]()
    while len(chosen) < MOST:
        left = np.square(values).sum(axis=0)
        links = np.abs(values.T @ (scores / np.maximum(np.linalg.norm(scores, axis=0), 1e-12))).max(axis=1)
        links = np.where(free & (left > 0.2 * total), links / np.sqrt(np.maximum(left, 1e-12)), 0)
        # A blend of an artefact and the lesion's look has the stronger link, and would take the artefact's place.
        clean = (apart >= APART) & (links * np.sqrt(len(values) - basis.shape[1]) >= LEAST_Z)
        best = int((links * sharpness**2 * (clean if clean.any() and len(chosen) < MOST_CLEAN else 1)).argmax())
        if links[best] * np.sqrt(len(values) - basis.shape[1]) < LEAST_Z:
            break
        chosen.append(best := int(np.where(alike[best] & (links > 0.7 * links[best]), apart, -1).argmax()))
        free &= ~alike[best]
        unit = values[:, [best]] / np.sqrt(left[best])
        values, scores = (part - unit @ (unit.T @ part) for part in (values, scores))
    return chosen
