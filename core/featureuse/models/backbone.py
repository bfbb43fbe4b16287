"""A pretrained network that describes images, and has never seen the study's labels or scores."""

from typing import Any

import timm
import torch

from featureuse._base.errors import InputError
from featureuse.models.spec import Preprocessing

SIZE = (160, 160)
STAGES = 3  # the last ones: textures such as hair show earlier than objects do


class Backbone(torch.nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        if not timm.is_model(name):
            raise InputError(f"timm has no network '{name}'. Use a name such as resnet18.a1_in1k.")
        try:
            body: Any = timm.create_model(name, pretrained=True, features_only=True)
        except Exception as error:  # each layer of the download has errors of its own
            raise InputError(
                f"The pretrained network '{name}' could not be loaded ({type(error).__name__}). It is downloaded "
                "once from huggingface.co: check the internet connection."
            ) from error
        self.body = body.eval().to(memory_format=torch.channels_last)
        self.preprocessing = Preprocessing(size=SIZE, mean=body.pretrained_cfg["mean"], std=body.pretrained_cfg["std"])
        self.outputs = sum(body.feature_info.channels()[-STAGES:])

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        """(N, 3, H, W) in [0, 1] to (N, outputs)."""
        mean, std = (torch.tensor(values).view(3, 1, 1) for values in (self.preprocessing.mean, self.preprocessing.std))
        return torch.cat([stage.mean(dim=(2, 3)) for stage in self.body((pixels - mean) / std)[-STAGES:]], dim=1)
