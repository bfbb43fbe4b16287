"""Reading a weights file, and telling what else a file is, without running any code in it."""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from featureuse._base.errors import InputError
from featureuse.models.checkpoint import Checkpoint, State, checkpoint_of
from featureuse.models.pickles import protocol_of, read_pickle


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
        read_checkpoint(path)
    except HoldsObjects:
        return "pickle"
    return "state_dict"


def read_weights(path: Path, ema: bool = False) -> State:
    return read_checkpoint(path).state(ema)


def read_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise InputError(f"There is no weights file at '{path}'. Check the path, or choose the file again.")
    objects = HoldsObjects(f"'{path.name}' holds objects that could run code, not plain weights. Add the model again.")
    damaged = InputError(f"'{path.name}' is damaged, or is not a model. Copy it again, or save it as safetensors.")
    foreign: list[str] = []
    protocol = 0
    try:
        if path.suffix == ".safetensors":
            saved = load_file(path)
        elif (protocol := protocol_of(path)) > 2:
            saved = read_pickle(path)
        else:
            if zipfile.is_zipfile(path):
                foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path)
            with torch.serialization.safe_globals(
                [(_SkippedArray if name.startswith("numpy") else _Skipped, name) for name in foreign]
            ):
                saved = torch.load(path, "cpu", weights_only=True)
    except (
        pickle.UnpicklingError,
        SafetensorError,
        zipfile.BadZipFile,
        RuntimeError,
        EOFError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        FileNotFoundError,
    ):
        raise (objects if foreign or protocol > 2 or (protocol and not zipfile.is_zipfile(path)) else damaged) from None
    found = checkpoint_of(saved)
    # Beside a whole pickled model there may be a stray tensor, such as its best loss.
    if (foreign or protocol > 2) and not any(value.ndim > 1 for value in found.plain.values()):
        raise objects
    if not found.plain:
        raise InputError(f"'{path.name}' holds no named weights. Save the model's state_dict().")
    return found


def plain_state(module: torch.nn.Module) -> State:
    """As safetensors takes it."""
    state = module.state_dict()
    return {name: value.detach().cpu().clone(memory_format=torch.contiguous_format) for name, value in state.items()}
