"""From a saved torch model to a module. Callers check that the user trusts the files that can run code."""

import io
import runpy
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import torch
from torch.export.passes import move_to_device_pass

from featureuse._base.errors import InputError, listing
from featureuse.models.architectures import fit, load_into
from featureuse.models.checkpoint import AVERAGED, EMA_TAKEN, WRAPPERS, checkpoint_of
from featureuse.models.spec import NetworkSpec
from featureuse.models.weights import read_weights


class FixedBatches(torch.nn.Module):
    """Feeds a graph that was saved for one batch size."""

    def __init__(self, body: Callable[[torch.Tensor], torch.Tensor], size: int) -> None:
        super().__init__()
        self.body, self.size = body, size

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        filled = pixels[torch.arange(-(-len(pixels) // self.size) * self.size).clamp(max=len(pixels) - 1)]
        return torch.cat([logits_of(self.body(part.contiguous()), len(part)) for part in filled.split(self.size)])[
            : len(pixels)
        ]


class Graph(torch.nn.Module):
    """A saved graph has constants and device names that `to` does not reach, so it is loaded anew for each device."""

    def __init__(self, load: Callable[[torch.device], torch.nn.Module]) -> None:
        super().__init__()
        self.load, self.device = load, torch.device("cpu")
        self.body = load(self.device)

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        if (device := fn(torch.empty(0, device=self.device)).device) != self.device:
            moved = self.load(device).eval().float()
            moved.load_state_dict(self.body.state_dict())
            for parameter in moved.parameters():
                parameter.requires_grad_(False)
            self.body, self.device = moved, device
        return super()._apply(fn, recurse)

    def forward(self, pixels: torch.Tensor) -> Any:
        return self.body(pixels)


def logits_of(result: object, images: int) -> torch.Tensor:
    """(N, outputs), from whatever a model returns."""
    if isinstance(result, dict):
        result = result.get("logits", next(iter(result.values()), None))
    if isinstance(result, tuple | list):
        result = result[0]
    if isinstance(result, torch.Tensor) and images == 1 and result.ndim < 2:  # a final squeeze() took the batch's axis
        result = result.reshape(1, -1)
    if not isinstance(result, torch.Tensor) or not result.ndim or sum(side > 1 for side in result.shape[1:]) > 1:
        raise InputError("The model must return one row of scores for each image. Choose a classifier.")
    return result.reshape(len(result), -1)


def state_dict(spec: NetworkSpec) -> torch.nn.Module:
    state = read_weights(Path(spec.weights), spec.ema)
    if spec.factory:
        return load_into(_build(spec.factory), state)
    return fit(state, spec.architecture, spec.preprocessing.input_size).module()


@contextmanager
def _users_code(file: str) -> Iterator[None]:
    """Its own modules may lie beside it."""
    sys.path.append(str(Path(file).parent))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        cure = " Put the file that defines its classes beside it." * isinstance(error, ImportError | AttributeError)
        raise InputError(f"'{Path(file).name}' could not be loaded: {error!r}.{cure}") from error
    finally:
        sys.path.remove(str(Path(file).parent))


def _module(found: object, file: str) -> torch.nn.Module:
    if not isinstance(found, torch.nn.Module):
        raise InputError(f"'{Path(file).name}' gives a {type(found).__name__}, not a torch module. Save or return one.")
    return found.module if isinstance(found, torch.nn.DataParallel) else found


def _build(file: str) -> torch.nn.Module:
    with _users_code(file):
        build = runpy.run_path(file).get("build")
        found = build and build()
    if build is None:
        raise InputError(f"'{Path(file).name}' has no function build(). Add one that returns the model.")
    return _module(found, file)


def built(spec: NetworkSpec) -> torch.nn.Module:
    return _build(spec.weights)


def pickled(spec: NetworkSpec) -> torch.nn.Module:
    """What it holds shows only now, so the module carries what was assumed."""
    with _users_code(spec.weights):
        saved = torch.load(spec.weights, "cpu", weights_only=False)
    modules = _modules_in(saved)
    if isinstance(saved, Mapping) and not modules:  # weights, among objects that could not be skipped
        checkpoint = checkpoint_of(saved)
        found = fit(checkpoint.state(spec.ema), spec.architecture, spec.preprocessing.input_size)
        module, assumed = found.module(), checkpoint.assumed | found.alterations.assumed
    else:
        averaged = [name for name in modules if AVERAGED.search(name)]
        plain = sorted(modules.keys() - averaged, key=lambda name: [*WRAPPERS, name].index(name))
        chosen = next(iter(averaged + plain if spec.ema else plain + averaged), "")
        module = _module(modules.get(chosen, saved), spec.weights)
        assumed = {"ema": EMA_TAKEN} if averaged and plain else {}
        beside = [*plain[1:], *checkpoint_of(saved).plain]
        if beside:
            assumed["unused"] = f"The model is taken to be '{chosen}' alone, without {listing(beside)}."
    vars(module)["assumed"] = {topic: text for topic, text in assumed.items() if spec.ema or topic != "ema"}
    return module


def _modules_in(saved: Any) -> dict[str, torch.nn.Module]:
    items = saved.items() if isinstance(saved, Mapping) else []
    found = {str(key): value for key, value in items if isinstance(value, torch.nn.Module) and value.state_dict()}
    return found or next((inner for key, value in items if key in WRAPPERS and (inner := _modules_in(value))), {})


def scripted(spec: NetworkSpec) -> torch.nn.Module:
    content = Path(spec.weights).read_bytes()  # what was trusted, even if the file changes

    def load(device: torch.device) -> torch.nn.Module:
        with _users_code(spec.weights):
            return torch.jit.load(io.BytesIO(content), device)

    return Graph(load)


def exported(spec: NetworkSpec) -> torch.nn.Module:
    content = Path(spec.weights).read_bytes()

    def load(device: torch.device) -> torch.nn.Module:
        with _users_code(spec.weights):
            program = torch.export.load(io.BytesIO(content))
            batch = len(program.example_inputs[0][0])
            module = move_to_device_pass(program, device).module()
        # Its mode was fixed when it was exported, and it refuses to be told another.
        module.train = lambda mode=True: module  # type: ignore[method-assign]
        return FixedBatches(module, batch)

    return Graph(load)
