"""Models that a program holds: torch modules, scikit-learn estimators and functions."""

import copy
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from featureuse._base.errors import InputError
from featureuse.models import presets
from featureuse.models.estimators import scorer_of
from featureuse.models.network import Network
from featureuse.models.spec import NetworkSpec, Preprocessing, Proposal

_users_turn = threading.Lock()  # a user's function need not be safe to call from two threads


class _OnArrays(torch.nn.Module):
    def __init__(self, function: Callable[[np.ndarray], Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        images = (pixels.permute(0, 2, 3, 1) * 255).round().to("cpu", torch.uint8).contiguous().numpy()
        with _users_turn:
            return torch.as_tensor(self.function(images), dtype=torch.float64)


def proposal_of(model: Any, architecture: str | None) -> Proposal:
    if not hasattr(model, "state_dict"):
        return Proposal(NetworkSpec(weights="", architecture=architecture, activation="none"), guessed=("size",))
    recipe, config = Preprocessing(), getattr(model, "pretrained_cfg", None)
    if config and config.get("architecture") != "test_resnet":  # as for its state dict
        own = presets.of_timm(config)
        size = getattr(getattr(model, "patch_embed", None), "img_size", None) or own.input_size
        recipe = Preprocessing(size=size, mean=own.mean, std=own.std)
    return Proposal(NetworkSpec(weights="", architecture=architecture, preprocessing=recipe))


def network_of(model: Any, spec: NetworkSpec) -> Network:
    if isinstance(model, torch.nn.Module):
        return Network(copy.deepcopy(model), spec)  # the caller's keeps its mode, device and gradients
    function = model
    if hasattr(model, "predict"):

        def function(images: np.ndarray) -> Any:
            return scorer_of(model)(images.reshape(len(images), -1) / 255)

    if not callable(function):
        raise InputError(
            f"A {type(model).__name__} is no model. Pass a path, a torch module, an estimator or a function."
        )
    unscaled = spec.preprocessing.changed(None, None, "0", "1", "rgb")
    return Network(_OnArrays(function), spec.model_copy(update={"preprocessing": unscaled, "precision": "float32"}))
