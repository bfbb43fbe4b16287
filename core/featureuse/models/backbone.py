"""A pretrained network that describes images, and has never seen the study's labels or scores."""

from functools import lru_cache

import numpy as np
import torch

from featureuse._base.arrays import Ints
from featureuse.models import pretrained
from featureuse.models.network import Network

SIZE = (160, 160)
STAGES = 3  # the last ones: textures such as hair show earlier than objects do
LATE = 2  # stages that see whole things


class Pooled(torch.nn.Module):
    """Each channel's mean, which shows how an image was taken, and then its peak, which shows a small thing in it.

    The means of the last `STAGES` come first. They are the `brief` description.
    """

    def __init__(self, stages: torch.nn.Module) -> None:
        super().__init__()
        self.stages = stages
        channels = stages.feature_info.channels()  # type: ignore[union-attr,operator]
        self.order = np.roll(np.arange(len(channels)), STAGES).tolist()
        self.brief = sum(channels[-STAGES:])
        self.stage_of = np.repeat(self.order, [channels[stage] for stage in self.order])

    def maps(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        maps = self.stages(pixels)
        return [maps[stage] for stage in self.order]

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        maps = self.maps(pixels)
        return torch.cat([*(one.mean(dim=(2, 3)) for one in maps), *(one.amax(dim=(2, 3)) for one in maps)], dim=1)

    @property
    def views(self) -> list[Ints]:
        """Of the description: early and late stages, by mean and by peak."""
        late = self.stage_of >= len(self.order) - LATE
        return [np.flatnonzero(side) + start for side in (~late, late) for start in (0, len(late))]


@lru_cache(maxsize=1)
def backbone(name: str) -> Network:
    body = pretrained.create(name, features_only=True)
    return Network(Pooled(body), pretrained.spec_of(body, SIZE).model_copy(update={"activation": "none"}))


def pooled(network: Network) -> Pooled:
    assert isinstance(network.body, Pooled)
    return network.body
