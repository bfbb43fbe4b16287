"""The whole procedure behind ℜ: attack, relabel, train afresh, and compare on clean images."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from featureuse._base.arrays import Floats, Ints
from featureuse._base.errors import InputError
from featureuse._base.progress import Progress, silent
from featureuse.adversarial import score
from featureuse.adversarial.campaign import attack
from featureuse.adversarial.goal import Classifier, Goal, Tensor, lengths

Learner = Callable[[Tensor, Ints], Classifier]  # trains a fresh model
SHOWN = 6


@dataclass(frozen=True)
class Images:
    pixels: Tensor
    classes: Ints


@dataclass(frozen=True)
class Run:
    original: Floats  # F_O's confusion matrix
    adversarial: Floats  # F_A's
    success: float
    size: float  # the successful changes' mean length, in 1/255
    before: Images
    after: Images

    def figures(self) -> dict[str, float]:
        return {
            "ℜ": score.resemblance_score(self.original, self.adversarial),
            "Chance": score.chance(self.original),
            "Ceiling": score.ceiling(len(self.original)),
            "F_O accuracy": score.balanced_accuracy(self.original),
            "F_A accuracy": score.balanced_accuracy(self.adversarial),
            "F_A accuracy by luck": score.lucky_accuracy(self.adversarial),
            "Attacks succeeded": self.success,
            "Attack size": self.size,
        }


@torch.no_grad()
def confusion_of(model: Classifier, test: Images, batch: int) -> Floats:
    logits = torch.cat([model(part) for part in test.pixels.split(batch)])
    return score.confusion(test.classes, logits.argmax(dim=1).numpy(), logits.shape[1])


def run(
    model: Classifier,
    train: Images,
    test: Images,
    learn: Learner,
    overshoot: float,
    seed: int,
    batch: int = 1024,
    progress: Progress = silent,
) -> Run:
    original = confusion_of(model, test, batch)
    count = len(original)
    targets = (train.classes + np.random.default_rng(seed).integers(1, count, len(train.classes))) % count
    parts = []
    for start in range(0, len(targets), batch):
        progress("Building the adversarial set", start, len(targets))
        goal = Goal(model, torch.from_numpy(targets[start : start + batch]), targeted=True)
        parts.append(attack(goal, train.pixels[start : start + batch], "deepfool", overshoot=overshoot))
    kept = torch.cat([part.success for part in parts]).numpy()
    if len(np.unique(targets[kept])) < 2:
        raise InputError("Hardly any attack reached its target, so there is nothing to train on. Raise the overshoot.")
    images, sources = torch.cat([part.images for part in parts])[kept], train.pixels[kept]
    return Run(
        original,
        confusion_of(learn(images, targets[kept]), test, batch),
        float(kept.mean()),
        255 * lengths(images - sources).mean().item(),
        Images(sources[:SHOWN].clone(), train.classes[kept][:SHOWN]),
        Images(images[:SHOWN].clone(), targets[kept][:SHOWN]),
    )


def merged(model: Classifier, groups: Ints) -> Classifier:
    """Its classes pooled: `groups` gives each one's new class, or -1 to leave it out."""
    members = [torch.from_numpy(np.flatnonzero(groups == group)) for group in range(groups.max() + 1)]

    def pooled(pixels: Tensor) -> Tensor:
        logits = model(pixels)
        return torch.stack([logits[:, own].logsumexp(dim=1) for own in members], dim=1)

    return pooled
