"""What an attack aims for."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from featureuse._base.errors import InputError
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
