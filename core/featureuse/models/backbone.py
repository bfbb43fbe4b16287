"""A pretrained network that describes images, and has never seen the study's labels or scores."""

from typing import Any

import timm
import torch

from featureuse._base.errors import InputError
from featureuse.models.network import Network
from featureuse.models.spec import NetworkSpec, Preprocessing

SIZE = (160, 160)
STAGES = 3  # the last ones: textures such as hair show earlier than objects do


class _Pooled(torch.nn.Module):
    def __init__(self, stages: torch.nn.Module) -> None:
        super().__init__()
        self.stages = stages

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return torch.cat([stage.mean(dim=(2, 3)) for stage in self.stages(pixels)[-STAGES:]], dim=1)


def backbone(name: str) -> Network:
    if not timm.is_model(name):
        raise InputError(f"timm has no network '{name}'. Use a name such as resnet18.a1_in1k.")
    try:
        body: Any = timm.create_model(name, pretrained=True, features_only=True)
    except Exception as error:  # each layer of the download has errors of its own
        raise InputError(
            f"The pretrained network '{name}' could not be loaded ({type(error).__name__}). It is downloaded "
            "once from Hugging Face: check the internet connection."
        ) from error
    preprocessing = Preprocessing(size=SIZE, mean=body.pretrained_cfg["mean"], std=body.pretrained_cfg["std"])
    return Network(_Pooled(body), NetworkSpec(weights="", preprocessing=preprocessing, activation="none"))
