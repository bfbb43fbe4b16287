"""Reading a weights file without running any code in it."""

import pickle
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from featureuse._base.errors import InputError

State = dict[str, torch.Tensor]
WRAPPERS = ("state_dict", "model_state_dict", "model", "net", "network", "weights")


def read_weights(path: Path) -> State:
    if not path.is_file():
        raise InputError(f"There is no weights file at '{path}'. Check the path, or choose the file again.")
    try:
        saved = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"'{path.name}' is not a file of plain weights: it is another kind of file, or holds objects that could "
            "run code. Save just the weights, with torch.save(model.state_dict(), ...) or as safetensors."
        ) from None
    except (SafetensorError, RuntimeError, EOFError, OSError, KeyError, IndexError, ValueError):
        raise InputError(
            f"'{path.name}' is damaged, or is not a state dict. Copy it again, or save the weights as safetensors."
        ) from None
    while isinstance(saved, Mapping) and (
        key := next((k for k in WRAPPERS if isinstance(saved.get(k), Mapping)), None)
    ):
        saved = saved[key]
    items = (saved if isinstance(saved, Mapping) else {}).items()
    state = {str(name): value for name, value in items if isinstance(value, torch.Tensor)}
    if not state:
        raise InputError(f"'{path.name}' holds no named weights. Save the model's state_dict().")
    return state
