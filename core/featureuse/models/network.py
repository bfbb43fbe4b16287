"""A network with its normalisation inside, so that everything else sees pixels in [0, 1]."""

from pathlib import Path
from typing import Any

import torch

from featureuse._base.arrays import Pixels
from featureuse._base.errors import InputError
from featureuse.models import published, trust
from featureuse.models.architectures import fit
from featureuse.models.formats import FORMATS
from featureuse.models.loaders import logits_of
from featureuse.models.onnx import Session
from featureuse.models.spec import NetworkSpec, Preprocessing, Proposal
from featureuse.models.weights import format_of, read_weights

LUMA = (0.299, 0.587, 0.114)


class Network(torch.nn.Module):
    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, body: torch.nn.Module, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec, self.preprocessing = spec, spec.preprocessing
        self.body = body.eval().to("cpu").float()
        for parameter in body.parameters():  # TorchScript modules cannot do this themselves
            parameter.requires_grad_(False)
        if all(parameter.ndim != 5 for parameter in body.parameters()):
            self.body.to(memory_format=torch.channels_last)
        self.register_buffer("mean", torch.tensor(self.preprocessing.mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(self.preprocessing.std).view(3, 1, 1))
        outputs = self._probe()
        self.outputs = outputs.shape[1]
        # Logits that happen to be positive and to sum to one, on both images, do not occur.
        self.gives_probabilities = bool(
            self.outputs > 1 and (outputs >= 0).all() and (outputs.sum(1) - 1).abs().max() < 2e-3
        )

    @property
    def differentiable(self) -> bool:
        """A function on arrays is not."""
        return not hasattr(self.body, "function")

    def _probe(self) -> torch.Tensor:
        """Finds the input that the body takes. Some take grey, and some reshape in ways that need the plain layout."""
        pixels = torch.rand(2, 3, *self.preprocessing.input_size, generator=torch.Generator().manual_seed(0))
        pixels[0] /= 4
        causes = []
        for self.grey, self.layout in (
            (False, torch.channels_last),
            (False, torch.contiguous_format),
            (True, torch.contiguous_format),
        ):
            try:
                with torch.no_grad():
                    outputs = self(pixels)
                if len(outputs) == len(pixels):
                    return outputs
                causes.append(f"it returns {len(outputs)} rows for 2 images")
            except InputError:
                raise
            except Exception as error:  # the body is the user's code, or another library's
                causes.append(" ".join(str(error).split())[-200:].rstrip("."))
        height, width = self.preprocessing.input_size
        raise InputError(
            f"The model cannot take images of {height} x {width} ({causes[1]}). Set the size that it was trained on."
        )

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """(N, 3, H, W) in [0, 1] to (N, outputs), before any activation."""
        return self.of_normalised(self.normalised(pixels))

    def normalised(self, pixels: torch.Tensor) -> torch.Tensor:
        if not self.grey:
            return (pixels - self.mean) / self.std
        grey = torch.einsum("nchw,c->nhw", pixels, pixels.new_tensor(LUMA))[:, None]
        return (grey - self.mean[0]) / self.std[0]

    def of_normalised(self, inputs: torch.Tensor) -> torch.Tensor:
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=self.spec.precision == "bfloat16"):
            outputs = logits_of(self.body(inputs.contiguous(memory_format=self.layout)))
        return outputs if outputs.dtype == torch.float64 else outputs.float()

    def around(self, body: torch.nn.Module, **changes: Any) -> "Network":
        """A network for the same images, whose body takes their pixels and calls this one."""
        unscaled = self.preprocessing.model_copy(update={"mean": (0, 0, 0), "std": (1, 1, 1)})
        fields = {"weights": "", "preprocessing": unscaled, "precision": "float32"}
        return Network(body, self.spec.model_copy(update=fields | changes))

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A cluster's workers load saved models themselves, since most formats cannot be pickled."""
        return (_load_trusted, (self.spec,)) if self.spec.weights else super().__reduce_ex__(protocol)


def as_batch(pixels: Pixels) -> torch.Tensor:
    """(N, H, W, 3) with 8 bits to what a network takes."""
    return torch.tensor(pixels).permute(0, 3, 1, 2) / 255


def as_pixels(batch: torch.Tensor) -> Pixels:
    return (batch.detach().permute(0, 2, 3, 1) * 255).round().clamp(0, 255).byte().cpu().numpy()


def load(spec: NetworkSpec) -> Network:
    trust.require(spec)
    return _load_trusted(spec)


def _load_trusted(spec: NetworkSpec) -> Network:
    return Network(FORMATS[spec.format].load()(spec), spec)


def propose(model: str, architecture: str | None = None) -> Proposal:
    """`model` is a file, a folder, or the name of a published model, which is downloaded."""
    path = published.download(name) if (name := published.repository(model)) else Path(model).expanduser().absolute()
    if path.name == "config.json" or path.is_dir():
        spec, classes = published.describe(path if path.is_dir() else path.parent)
        return Proposal(spec, len(classes) or None, tuple(classes), knows_size=True)
    spec = NetworkSpec(weights=str(path), format=format_of(path), architecture=architecture)
    spec = spec.with_paths(lambda file: Path(file).expanduser().absolute())
    if spec.format == "state_dict" and not spec.factory:
        found = fit(read_weights(path), architecture)
        return Proposal(spec.model_copy(update={"architecture": found.architecture}), found.outputs)
    if spec.format == "onnx" and (size := Session(spec).size):
        return Proposal(
            spec.model_copy(update={"preprocessing": Preprocessing.model_validate({"size": size})}), knows_size=True
        )
    return Proposal(spec)
