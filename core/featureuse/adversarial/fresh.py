"""F_A, the fresh model that learns from adversarial examples."""

import copy
from dataclasses import dataclass
from functools import partial

import torch

from featureuse._base.arrays import Ints
from featureuse._base.progress import Progress
from featureuse.adversarial import procedure
from featureuse.adversarial.goal import Classifier, Tensor, classifier_of
from featureuse.models import pretrained
from featureuse.models.network import Network
from featureuse.training import trainer

BACKBONE, BATCH = "resnet18.a1_in1k", 32


@dataclass(frozen=True)
class FreshModel:
    original: Network
    output: int | None
    scratch: bool  # the original's architecture with its weights reset, and otherwise a pretrained network
    epochs: int
    decay: float
    progress: Progress

    @property
    def schedule(self) -> trainer.Schedule:
        rate, least_steps = (3e-3, 25) if self.scratch else (5e-4, 1)
        return trainer.Schedule(self.epochs, rate, BATCH, self.decay, least_steps=least_steps)

    def __str__(self) -> str:
        return (
            f"{'the same architecture from scratch' if self.scratch else f'a pretrained {BACKBONE}'}: {self.schedule}"
        )

    def learner(self, merged: Ints, seed: int) -> procedure.Learner:
        """`merged` gives each of the original's classes its class here, or -1."""
        return partial(self._learn, merged, seed)

    def _learn(self, merged: Ints, seed: int, pixels: Tensor, classes: Ints) -> Classifier:
        torch.manual_seed(seed)
        if self.scratch:
            network = Network(copy.deepcopy(self.original.body), self.original.spec)
            for module in network.body.modules():
                getattr(module, "reset_parameters", lambda: None)()
            classifier = procedure.merged(classifier_of(network, self.output), merged)
        else:
            size = self.original.preprocessing.input_size
            classifier = network = pretrained.classifier(BACKBONE, merged.max() + 1, size)
        trainer.train(
            _Called(network.to(self.original.device), classifier).train().requires_grad_(),
            trainer.TrainingSet(lambda rows: pixels[rows], classes),
            self.schedule,
            seed,
            on_step=partial(self.progress, "Training F_A"),
        )
        network.eval()
        return classifier


class _Called(torch.nn.Module):
    """A function of a network, with that network's parameters."""

    def __init__(self, network: Network, function: Classifier) -> None:
        super().__init__()
        self.network, self.function = network, lambda pixels: function(pixels)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.function(pixels)
