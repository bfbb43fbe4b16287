"""A pretrained network that describes images, and has never seen the study's labels or scores."""

from functools import lru_cache

import numpy as np
import torch

from featureuse._base.arrays import Pixels
from featureuse.models import pretrained
from featureuse.models.measurements import measurements
from featureuse.models.network import Network
from featureuse.models.spec import Preprocessing

SIZE = (160, 160)
STAGES = 3  # the last ones: textures such as hair show earlier than objects do
LATE = 2  # stages that see whole things


class Pooled(torch.nn.Module):
    """Each channel's mean, which shows how an image was taken, and then its peak, which shows a small thing in it.

    The means of the last `STAGES` come first. They are the `brief` description. Plain measurements come last.
    """

    def __init__(self, stages: torch.nn.Module, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.stages, self.preprocessing = stages, preprocessing
        channels = stages.feature_info.channels()  # type: ignore[union-attr,operator]
        self.order = np.roll(np.arange(len(channels)), STAGES).tolist()
        self.brief, self.detailed = sum(channels[-STAGES:]), 2 * sum(channels)
        self.stage_of = np.repeat(self.order, [channels[stage] for stage in self.order])

    def maps(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        maps = self.stages(pixels)
        return [maps[stage] for stage in self.order]

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        maps = self.maps(pixels)
        mean, std = (
            pixels.new_tensor(part)[:, None, None] for part in (self.preprocessing.mean, self.preprocessing.std)
        )
        plain = measurements((pixels * std + mean).clamp(0, 1))
        return torch.cat([*(one.mean(dim=(2, 3)) for one in maps), *(one.amax(dim=(2, 3)) for one in maps), plain], 1)

    def view_of(self, length: int) -> Pixels:
        """For each place in the description: early and late stages by mean, the same by peak, and the measurements."""
        late = self.stage_of >= len(self.order) - LATE
        return np.r_[late, late + 2, np.full(length - self.detailed, 4)].astype(np.uint8)


@lru_cache(maxsize=1)
def backbone(name: str) -> Network:
    body = pretrained.create(name, features_only=True)
    spec = pretrained.spec_of(body, SIZE).model_copy(update={"activation": "none"})
    return Network(Pooled(body, spec.preprocessing), spec)


def pooled(network: Network) -> Pooled:
    assert isinstance(network.body, Pooled)
    return network.body
