"""Reading a weights file, and telling what else a file is, without running any code in it."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from featureuse._base.errors import InputError

State = dict[str, torch.Tensor]
WRAPPERS = ("state_dict", "model_state_dict", "model_state", "model", "module", "net", "network", "weights")


class HoldsObjects(InputError):
    """A pickle that yields no weights unless its code is run."""


class _Skipped:
    """Stands in for a class that a checkpoint names, such as its settings'. Its objects load as plain mappings."""

    def __new__(cls, *arguments: object) -> Any:
        return OrderedDict()


class _SkippedArray:
    """The same for NumPy's objects, whose state is no mapping."""

    def __init__(self, *arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


def format_of(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"There is no model at '{path}'. Check the path, or choose the file again.")
    if by_suffix := {".onnx": "onnx", ".py": "python", ".pt2": "exported"}.get(path.suffix.lower()):
        return by_suffix
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = {PurePosixPath(name).name for name in archive.namelist()}
        if names & {"constants.pkl", "archive_format"}:
            return "exported" if "archive_format" in names else "torchscript"
    try:
        read_weights(path)
    except HoldsObjects:
        return "pickle"
    return "state_dict"


def read_weights(path: Path) -> State:
    if not path.is_file():
        raise InputError(f"There is no weights file at '{path}'. Check the path, or choose the file again.")
    objects = HoldsObjects(f"'{path.name}' holds objects that could run code, not plain weights. Add the model again.")
    damaged = InputError(f"'{path.name}' is damaged, or is not a model. Copy it again, or save it as safetensors.")
    foreign: list[str] = []
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        if zipfile.is_zipfile(path):
            foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        with torch.serialization.safe_globals(
            [(_SkippedArray if name.startswith("numpy") else _Skipped, name) for name in foreign]
        ):
            saved = torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError, LookupError, ValueError, TypeError):
        with path.open("rb") as file:
            raise (objects if foreign or file.read(2) == pickle.PROTO + b"\x02" else damaged) from None
    if not (state := tensors_in(saved)):
        raise (
            objects if foreign else InputError(f"'{path.name}' holds no named weights. Save the model's state_dict().")
        )
    return state


def plain_state(module: torch.nn.Module) -> State:
    """As safetensors takes it."""
    state = module.state_dict()
    return {name: value.detach().cpu().clone(memory_format=torch.contiguous_format) for name, value in state.items()}


def unwrapped(saved: Any) -> Any:
    while isinstance(saved, Mapping):
        inner = [saved[key] for key in WRAPPERS if isinstance(saved.get(key), Mapping | torch.nn.Module)]
        if not inner:
            break
        saved = inner[0]
    return saved


def tensors_in(saved: Any) -> State:
    items = saved.items() if isinstance(saved := unwrapped(saved), Mapping) else []
    return {str(name): value for name, value in items if isinstance(value, torch.Tensor)}
