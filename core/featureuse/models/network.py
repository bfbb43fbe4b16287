"""A network with its normalisation inside, so that everything else sees pixels in [0, 1]."""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from featureuse._base.arrays import Pixels
from featureuse._base.errors import InputError
from featureuse.models import described, published, trust
from featureuse.models.architectures import AUXILIARY, fit, usual_preprocessing
from featureuse.models.formats import FORMATS
from featureuse.models.loaders import logits_of
from featureuse.models.onnx import Session
from featureuse.models.spec import NetworkSpec, Proposal
from featureuse.models.weights import format_of, read_checkpoint

LUMA = (0.299, 0.587, 0.114)
LAYERS = ("Addmm", "Mm", "Bmm", "Conv", "Gemm", "MatMul", "Linear")  # as autograd and ONNX name them
VARIANT = "^(QLinear|Q|DynamicQuantize|Fused)"  # of an ONNX operator, in a quantised or an optimised graph
BATCH_PIXELS = 400_000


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
        recipe, self.sign = spec.preprocessing, 1
        self.reverses = recipe.pixel_format.startswith("bgr")
        for name, values in (("mean", recipe.mean), ("std", recipe.std)):  # in RGB from 0 to 1, as the pixels are
            in_order = values[::-1] if self.reverses else values
            self.register_buffer(name, torch.tensor(in_order).view(3, 1, 1) / recipe.full_scale)
        outputs = self._probe()
        self.outputs = outputs.shape[1]
        # Logits that happen to be positive and to sum to one, on both images, do not occur.
        self.gives_probabilities = bool(
            self.outputs > 1 and (outputs >= 0).all() and (outputs.sum(1) - 1).abs().max() < 2e-3
        )
        self._bounded = bool(((outputs >= 0) & (outputs <= 1)).all())
        if self._bounded and isinstance(body, Session):  # with 8 bits, probabilities do not sum to one
            self.gives_probabilities |= self.outputs > 1 and _follows_layers("Softmax", *body.steps())

    def settled(self) -> NetworkSpec:
        """Its settings with what shows only when it runs, so that no activation is applied twice."""
        spec = self.spec
        assumed = spec.assumed | getattr(self.body, "assumed", {})
        changes: dict[str, Any] = {}
        if spec.activation != "none" and self.gives_probabilities:
            changes["activation"] = "none"
            assumed["activated"] = "The model gives probabilities itself, so no softmax is added."
        elif spec.activation != "none" and self._bounded and not spec.ends_in_sigmoid and self._ends_in_sigmoid():
            changes = {"activation": "sigmoid", "ends_in_sigmoid": True}
            assumed["activated"] = "The model already ends in a sigmoid, so no second one is added."
        if changes or self.outputs == 1:
            assumed.pop("activation", None)
        return spec.model_copy(update=changes | {"assumed": assumed})

    def _ends_in_sigmoid(self) -> bool:
        """Small logits can lie between 0 and 1 too, so this looks at the steps after the last layer."""
        if isinstance(self.body, Session):
            return _follows_layers("Sigmoid", *self.body.steps())
        pixels = torch.rand(2, 3, *self.preprocessing.input_size, generator=torch.Generator().manual_seed(0))
        with torch.enable_grad(), torch.jit.optimized_execution(False):
            last = self(pixels.requires_grad_()).grad_fn if self.differentiable else None
        return _follows_layers(
            "Sigmoid", last, lambda step: (type(step).__name__, [one for one, _ in getattr(step, "next_functions", ())])
        )

    def negated(self) -> "Network":
        """The same layers, with outputs that speak against their classes."""
        other = object.__new__(Network)  # `copy` would load the file again
        vars(other).update(vars(self), sign=-self.sign)
        return other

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
            except NotImplementedError as error:
                raise InputError(f"The model is not complete ({error}). Finish the file that builds it.") from None
            except Exception as error:  # the body is the user's code, or another library's
                causes.append(" ".join(str(error).split())[-200:].rstrip("."))
        height, width = self.preprocessing.input_size
        raise InputError(
            f"The model cannot take images of {height} x {width} ({causes[1]}). Set the size that it was trained on."
        )

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """(N, 3, H, W) in [0, 1] to (N, outputs), before any activation, on the device that the pixels came from."""
        return self.of_normalised(self.normalised(pixels.to(self.device))).to(pixels.device)

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def normalised(self, pixels: torch.Tensor) -> torch.Tensor:
        if not self.grey:
            normalised = (pixels - self.mean) / self.std
            return normalised.flip(1) if self.reverses else normalised
        grey = torch.einsum("nchw,c->nhw", pixels, pixels.new_tensor(LUMA))[:, None]
        return (grey - self.mean[0]) / self.std[0]

    def of_normalised(self, inputs: torch.Tensor) -> torch.Tensor:
        reduced = self.spec.precision == "bfloat16"
        with torch.autocast(inputs.device.type, torch.bfloat16) if reduced else nullcontext():
            outputs = logits_of(self.body(inputs.contiguous(memory_format=self.layout)), len(inputs))
        outputs = outputs if outputs.dtype == torch.float64 else outputs.float()
        if self.spec.ends_in_sigmoid:
            limits = torch.finfo(outputs.dtype)
            outputs = outputs.clamp(limits.tiny, 1 - limits.eps / 2).logit()
        return outputs if self.sign > 0 else -outputs

    def around(self, body: torch.nn.Module, **changes: Any) -> "Network":
        """A network for the same images, whose body takes their pixels and calls this one."""
        unscaled = self.preprocessing.model_copy(update={"mean": (0, 0, 0), "std": (1, 1, 1), "pixel_format": "rgb"})
        fields = {"weights": "", "preprocessing": unscaled, "precision": "float32", "ends_in_sigmoid": False}
        return Network(body, self.spec.model_copy(update=fields | changes))

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A cluster's workers load saved models themselves, since most formats cannot be pickled."""
        return (_load_trusted, (self.spec,)) if self.spec.weights else super().__reduce_ex__(protocol)


def _follows_layers(activation: str, last: Any, step_of: Callable[[Any], tuple[str, Sequence[Any]]]) -> bool:
    """Whether no layer reaches `last` except through the activation. `step_of` gives a value's operator and inputs."""
    waiting, seen, found = [last], set(), False
    while waiting:
        if (value := waiting.pop()) in seen:
            continue
        seen.add(value)
        operator, inputs = step_of(value)
        if (operator := re.sub(VARIANT, "", operator)).startswith(LAYERS):
            return False
        if operator.startswith(activation):
            found = True
        elif operator != "Shape":
            waiting += inputs
    return found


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


def propose(
    model: str, architecture: str | None = None, size: tuple[int, int] | None = None, classes: int = 0
) -> Proposal:
    """`model` is a file, a folder, or the name of a published model, which is downloaded.

    The input `size` and the number of `classes` help where the user has given them.
    """
    path = published.download(name) if (name := published.repository(model)) else Path(model).expanduser().absolute()
    if path.name == "config.json" or path.is_dir():
        return published.describe(path if path.is_dir() else path.parent)
    if (known := described.recognised(path)) and known.spec.architecture and architecture is None:
        return known
    spec = NetworkSpec(weights=str(path), format=format_of(path), architecture=architecture)
    spec = spec.with_paths(lambda file: Path(file).expanduser().absolute())
    if spec.format == "onnx":
        return Session(spec).proposal(spec, classes)
    if spec.format != "state_dict":
        return Proposal(spec.model_copy(update={"ema": spec.format == "pickle"}))
    checkpoint = read_checkpoint(path)
    spec.ema, spec.assumed = bool(checkpoint.averaged), checkpoint.assumed
    if spec.factory:
        return (
            replace(known, spec=known.spec.model_copy(update={"architecture": spec.architecture}))
            if known
            else Proposal(spec)
        )
    found = fit(checkpoint.state(spec.ema), architecture, size)
    spec.architecture, usual = found.architecture, usual_preprocessing(found.architecture, architecture)
    built_for = found.size and found.size != usual.input_size and "x".join(map(str, found.size))
    spec.preprocessing = usual.changed(built_for or None, None, None, None)
    if not architecture:
        spec.assumed["architecture"] = f"The weights fit {found.architecture}, which is taken to be their architecture."
    if found.architecture in [f"torchvision:{name}" for name in AUXILIARY]:
        spec.assumed["transform_input"] = (
            "torchvision's transform_input, which its pretrained weights switch on, makes ImageNet's mean and "
            "deviation 0.5. If training had it on, use 0.5 for both; if not, those of training."
        )
    spec.assumed |= found.alterations.assumed
    return Proposal(spec, found.outputs)


def batch_size(network: Network) -> int:
    return max(1, BATCH_PIXELS // int(np.prod(network.preprocessing.input_size)))
