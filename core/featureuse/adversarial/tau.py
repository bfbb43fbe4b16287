"""τ⁰: how far an image must move towards one of another class before the decision changes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from featureuse._base.arrays import Floats, Ints
from featureuse._base.errors import InputError
from featureuse._base.progress import Progress, silent
from featureuse.adversarial.goal import Classifier, Tensor, lengths, per_image

GRID, HALVINGS = 16, 5


@dataclass(frozen=True)
class TauZero:
    pairs: Ints  # (n, 2): source and other image
    blends: Floats  # the share of the other image at which the source's class is left
    distances: Floats  # in the pixels' own units
    groups: Ints  # of each pair's two images

    def estimate(self, first: int | None = None) -> tuple[float, float]:
        """The mean of the first pairs, and its standard error. Pairs that share a group may be correlated."""
        distances, groups = self.distances[:first], self.groups[:first]
        residuals = distances - distances.mean()
        by_group = np.bincount(groups.ravel(), residuals.repeat(2))
        by_pair = np.bincount(np.unique(np.sort(groups), axis=0, return_inverse=True)[1].ravel(), residuals)
        variance = max(by_group @ by_group - by_pair @ by_pair, residuals @ residuals)
        return float(distances.mean()), float(np.sqrt(variance / (len(distances) * max(len(distances) - 1, 1))))


def tau_zero(
    model: Classifier,
    images: Callable[[Ints], Tensor],
    classes: Ints,
    groups: Ints,
    count: int,
    seed: int,
    batch: int = 256,
    progress: Progress = silent,
) -> TauZero:
    """`images` returns correctly classified images by their index into `classes`."""
    sizes = np.bincount(classes)
    if np.count_nonzero(sizes) < 2:
        raise InputError("τ⁰ needs correctly classified images of two classes. Check the model's accuracy.")
    rng, partners = np.random.default_rng(seed), len(classes) - sizes[classes]
    sources = rng.choice(len(classes), count, p=partners / partners.sum())  # so that every pair is equally likely
    pairs = np.c_[sources, [rng.choice(np.flatnonzero(classes != classes[one])) for one in sources]]
    blends, distances = [], []
    for start in range(0, count, batch):
        progress("Blending pairs of images", start, count)
        source, other = (images(side) for side in pairs[start : start + batch].T)
        blends.append(_first_change(model, source, other, torch.from_numpy(classes[sources[start : start + batch]])))
        distances.append(blends[-1] * lengths(other - source))
    return TauZero(pairs, torch.cat(blends).double().numpy(), torch.cat(distances).double().numpy(), groups[pairs])


@torch.no_grad()
def _first_change(model: Classifier, source: Tensor, other: Tensor, classes: Tensor) -> Tensor:
    """A scan comes first, since bisection alone may land on a later crossing."""
    upper, active = torch.ones(len(source), dtype=source.dtype), torch.arange(len(source))
    for step in range(1, GRID):
        left = model(source[active].lerp(other[active], step / GRID)).argmax(dim=1) != classes[active]
        upper[active[left]] = step / GRID
        if not len(active := active[~left]):
            break
    for halving in range(1, HALVINGS + 1):
        middle = upper - 0.5**halving / GRID
        upper = middle.where(model(source.lerp(other, per_image(middle, source))).argmax(dim=1) != classes, upper)
    return upper - 0.5 ** (HALVINGS + 1) / GRID
