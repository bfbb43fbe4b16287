"""A network with its normalisation inside, so that everything else sees pixels in [0, 1]."""

from pathlib import Path

import torch

from featureuse._base.errors import InputError
from featureuse.models.architectures import fit
from featureuse.models.spec import Preprocessing
from featureuse.models.weights import read_weights


class Network(torch.nn.Module):
    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, weights: Path, architecture: str | None, preprocessing: Preprocessing) -> None:
        super().__init__()
        found = fit(read_weights(weights), architecture)
        self.architecture, self.outputs, self.preprocessing = found.architecture, found.outputs, preprocessing
        self.body = found.module().to(memory_format=torch.channels_last)
        self.register_buffer("mean", torch.tensor(preprocessing.mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(preprocessing.std).view(3, 1, 1))
        height, width = preprocessing.crop or preprocessing.size
        try:
            self(torch.zeros(1, 3, height, width))
        except (RuntimeError, AssertionError) as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise InputError(
                f"{self.architecture} cannot take images of {height} x {width} ({cause}). "
                "Set the size that it was trained on."
            ) from None

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """(N, 3, H, W) in [0, 1] to (N, outputs), before any activation."""
        return self.body((pixels - self.mean) / self.std)
