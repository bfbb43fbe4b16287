"""Adversarial images as files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from featureuse._base.files import replacing
from featureuse.adversarial.campaign import Campaign
from featureuse.models.network import as_pixels


def write_images(folder: Path, ids: Sequence[str], done: Campaign) -> list[str]:
    """A PNG of each, and all of them unrounded in one array. Returns the PNGs' names."""
    names = [
        f"{number}-{''.join(c if c.isalnum() else '_' for c in name)[-80:]}.png" for number, name in enumerate(ids)
    ]
    for name, pixels in zip(names, as_pixels(done.rounded), strict=True):
        with replacing(folder / name) as temporary:
            Image.fromarray(pixels).save(temporary, "PNG")
    with replacing(folder / "exact.npy") as temporary, temporary.open("wb") as file:
        np.save(file, done.images.permute(0, 2, 3, 1).numpy())
    return names
