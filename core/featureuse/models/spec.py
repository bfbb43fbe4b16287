"""How to run a network. Nothing here imports torch."""

import re
from typing import Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt
from scipy.special import expit, softmax

from featureuse._base.arrays import Floats, Pixels
from featureuse._base.errors import InputError, listing

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".tar")
LARGEST_INPUT = 4096

Activation = Literal["softmax", "sigmoid", "none"]
Size = tuple[PositiveInt, PositiveInt]


class Preprocessing(BaseModel):
    """Sizes are (height, width)."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    size: Size = (224, 224)
    crop: Size | None = None
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = IMAGENET_STD

    @classmethod
    def parse(cls, size: str, crop: str | None, mean: str | None, std: str | None) -> "Preprocessing":
        """From what people type: '224' or '450x600', and one or three numbers."""
        outer, inner = _size(size), _size(crop) if crop else None
        if inner and (inner[0] > outer[0] or inner[1] > outer[1]):
            raise InputError(f"The crop ({crop}) is larger than the size ({size}). Crop to the size or less.")
        centre, spread = _triple(mean) if mean else IMAGENET_MEAN, _triple(std) if std else IMAGENET_STD
        if min(spread) <= 0:
            raise InputError(f"The deviation is {std}, but must be above 0. Use 1 for no scaling.")
        return cls(size=outer, crop=inner, mean=centre, std=spread)

    def pixels(self, image: Image.Image) -> Pixels:
        """(H, W, 3). Before a crop, a square size sets the shorter side, so that the image keeps its proportions."""
        height, width = self.size
        if self.crop and height == width:
            height, width = (side * height // min(image.size) for side in (image.height, image.width))
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
        if self.crop:
            top, left = round((height - self.crop[0]) / 2), round((width - self.crop[1]) / 2)
            pixels = pixels[top : top + self.crop[0], left : left + self.crop[1]]
        return pixels


def activate(outputs: Floats, activation: Activation) -> Floats:
    """In double precision, where far fewer probabilities round to exactly 0 or 1 and lose their order."""
    outputs = np.asarray(outputs, np.float64)
    if activation == "none":
        return outputs
    return softmax(outputs, axis=1) if activation == "softmax" and outputs.shape[1] > 1 else expit(outputs)


def class_names(names: list[str], outputs: int) -> list[str]:
    """The names of a network's outputs, checked. Without any, the outputs are numbered."""
    names = [name.strip() for name in names] or [f"class_{index}" for index in range(outputs)]
    if len(names) != outputs:
        raise InputError(
            f"The network has {outputs} output(s), but {len(names)} class names are given ({listing(names)}). "
            "Give one name for each output, in the order of training."
        )
    if len(set(names)) < len(names) or not all(names):
        raise InputError(f"The class names {listing(names)} must all differ, and none may be empty.")
    return names


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*(?:[x×X]\s*(\d+)\s*)?", text)
    sides = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not all(0 < side <= LARGEST_INPUT for side in sides):
        raise InputError(f"'{text}' is not a size. Write 224, or height and width as 450x600, up to {LARGEST_INPUT}.")
    return sides


def _triple(text: str) -> tuple[float, float, float]:
    try:
        numbers = [float(part) for part in text.strip("[]() ").replace(",", " ").split()]
        red, green, blue = numbers * 3 if len(numbers) == 1 else numbers
    except ValueError:
        raise InputError(f"'{text}' is not one or three numbers. Write it as 0.485,0.456,0.406.") from None
    if max(red, green, blue) > 2 or not np.isfinite(numbers).all():
        raise InputError(f"'{text}' does not fit pixels that run from 0 to 1. Divide 0-255 values by 255.")
    return red, green, blue
