"""What an attack aims for, and the one entry point that holds every attack to its promises."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from featureuse._base.errors import InputError
from featureuse.adversarial.methods import ATTACKS
from featureuse.models.network import Network

Tensor = torch.Tensor
Classifier = Callable[[Tensor], Tensor]  # (N, ...) in [0, 1] to (N, classes) logits


def classifier_of(network: Network, output: int | None = None) -> Classifier:
    """One logit, or one of several findings, counts as two classes: without and with."""
    if network.outputs == 1 and network.spec.activation == "none":
        raise InputError("This model predicts a number, so there is no decision to change. Choose a classifier.")
    if network.outputs == 1 or output is not None:
        return lambda pixels: torch.nn.functional.pad(network(pixels)[:, [output or 0]], (1, 0))
    return (lambda pixels: network(pixels).clamp(min=1e-30).log()) if network.gives_probabilities else network


def lengths(changes: Tensor) -> Tensor:
    return changes.flatten(1).norm(dim=1)


def per_image(values: Tensor, like: Tensor) -> Tensor:
    return values.reshape(-1, *[1] * (like.ndim - 1))


@dataclass(frozen=True)
class Goal:
    model: Classifier
    classes: Tensor  # to reach if targeted, or else to leave
    targeted: bool
    seed: int = 0

    def __getitem__(self, rows: Tensor) -> "Goal":
        return replace(self, classes=self.classes[rows])

    def shortfall(self, logits: Tensor) -> Tensor:
        """Below 0 where the goal is met."""
        own = logits.gather(1, self.classes[:, None])[:, 0]
        best_other = logits.scatter(1, self.classes[:, None], -torch.inf).amax(dim=1)
        return best_other - own if self.targeted else own - best_other

    def loss(self, logits: Tensor) -> Tensor:
        """The log-odds against the goal. It points where cross-entropy does, without vanishing for a sure model."""
        own = logits.gather(1, self.classes[:, None])[:, 0]
        others = logits.scatter(1, self.classes[:, None], -torch.inf).logsumexp(dim=1)
        return others - own if self.targeted else own - others

    def met(self, pixels: Tensor) -> Tensor:
        with torch.no_grad():
            return self.shortfall(self.model(pixels)) < 0


@dataclass(frozen=True)
class Attacked:
    images: Tensor
    logits: Tensor
    success: Tensor


def attack(goal: Goal, pixels: Tensor, method: str, size: float | None = None, **settings: Any) -> Attacked:
    """`size` is in 1/255. The result is clipped to it and to [0, 1], and success is judged after that."""
    chosen = ATTACKS.pick(method)
    size = chosen.size if size is None else size
    if size is not None and not size >= 0:
        raise InputError(f"The size is {size}, but must be 0 or more.")
    limit, images = torch.inf if size is None else size / 255, pixels
    if limit > 0:
        with torch.enable_grad():
            changes = (chosen.load()(goal, pixels, limit, **settings).detach() - pixels).nan_to_num()
        if chosen.size:
            changes = changes.clamp(-limit, limit)
        else:
            changes = changes * per_image((limit / lengths(changes)).clamp(max=1), changes)
        images = (pixels + changes).clamp(0, 1)
    with torch.no_grad():
        logits = goal.model(images)
    return Attacked(images, logits, goal.shortfall(logits) < 0)
