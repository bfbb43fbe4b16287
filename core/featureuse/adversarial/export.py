"""Adversarial images as files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from featureuse._base.files import replacing
from featureuse.adversarial.goal import Tensor
from featureuse.models.network import as_pixels


def write_images(folder: Path, ids: Sequence[str], images: Tensor) -> list[str]:
    """A PNG of each and, since 8 bits can undo a small change, all of them exactly. Returns the PNGs' names."""
    names = [
        f"{number}-{''.join(c if c.isalnum() else '_' for c in name)[-80:]}.png" for number, name in enumerate(ids)
    ]
    for name, pixels in zip(names, as_pixels(images), strict=True):
        with replacing(folder / name) as temporary:
            Image.fromarray(pixels).save(temporary, "PNG")
    with replacing(folder / "exact.npy") as temporary, temporary.open("wb") as file:
        np.save(file, images.permute(0, 2, 3, 1).numpy())
    return names
