"""From a saved torch model to a module. Callers check that the user trusts the files that can run code."""

import runpy
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from featureuse._base.errors import InputError
from featureuse.models.architectures import fit, load_into
from featureuse.models.spec import NetworkSpec
from featureuse.models.weights import read_weights, tensors_in, unwrapped


class FixedBatches(torch.nn.Module):
    """Feeds a graph that was saved for one batch size."""

    def __init__(self, body: Callable[[torch.Tensor], torch.Tensor], size: int) -> None:
        super().__init__()
        self.body, self.size = body, size

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        filled = pixels[torch.arange(-(-len(pixels) // self.size) * self.size).clamp(max=len(pixels) - 1)]
        return torch.cat([logits_of(self.body(part.contiguous())) for part in filled.split(self.size)])[: len(pixels)]


def logits_of(result: object) -> torch.Tensor:
    """(N, outputs), from whatever a model returns."""
    if isinstance(result, dict):
        result = result.get("logits", next(iter(result.values()), None))
    if isinstance(result, tuple | list):
        result = result[0]
    if not isinstance(result, torch.Tensor) or not result.ndim or sum(side > 1 for side in result.shape[1:]) > 1:
        raise InputError("The model must return one row of scores for each image. Choose a classifier.")
    return result.reshape(len(result), -1)


def state_dict(spec: NetworkSpec) -> torch.nn.Module:
    state = read_weights(Path(spec.weights))
    return load_into(_build(spec.factory), state) if spec.factory else fit(state, spec.architecture).module()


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
    with _users_code(spec.weights):
        found = unwrapped(torch.load(spec.weights, "cpu", weights_only=False))
    if isinstance(found, dict):  # weights, among objects that could not be skipped
        return fit(tensors_in(found), spec.architecture).module()
    return _module(found, spec.weights)


def scripted(spec: NetworkSpec) -> torch.nn.Module:
    with _users_code(spec.weights):
        return torch.jit.load(spec.weights, "cpu")


def exported(spec: NetworkSpec) -> torch.nn.Module:
    with _users_code(spec.weights):
        program = torch.export.load(spec.weights)
        module = program.module()
    # Its mode was fixed when it was exported, and it refuses to be told another.
    module.train = lambda mode=True: module  # type: ignore[method-assign]
    return FixedBatches(module, len(program.example_inputs[0][0]))
