"""A pretrained network that describes images, and has never seen the study's labels or scores."""

import torch

from featureuse.models import pretrained
from featureuse.models.network import Network

SIZE = (160, 160)
STAGES = 3  # the last ones: textures such as hair show earlier than objects do


class _Pooled(torch.nn.Module):
    def __init__(self, stages: torch.nn.Module) -> None:
        super().__init__()
        self.stages = stages

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return torch.cat([stage.mean(dim=(2, 3)) for stage in self.stages(pixels)[-STAGES:]], dim=1)


def backbone(name: str) -> Network:
    body = pretrained.create(name, features_only=True)
    return Network(_Pooled(body), pretrained.spec_of(body, SIZE).model_copy(update={"activation": "none"}))
