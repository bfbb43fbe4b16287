"""How to run a network. Nothing here imports torch."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt
from scipy.special import expit, softmax

from featureuse._base.arrays import Floats, Pixels
from featureuse._base.errors import InputError, counted, listing

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".tar", ".pkl", ".onnx", ".pt2", ".ts", ".py")
LARGEST_INPUT = 4096
MOST_COPIES = 256

Activation = Literal["softmax", "sigmoid", "none"]
Aggregate = Literal["mean", "max"]
Precision = Literal["float32", "bfloat16"]
Size = tuple[PositiveInt, PositiveInt]


class Preprocessing(BaseModel):
    """Sizes are (height, width)."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    size: Size = (224, 224)
    crop: Size | None = None
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = IMAGENET_STD
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos"] = "bilinear"

    @property
    def input_size(self) -> tuple[int, int]:
        return self.crop or self.size

    def changed(self, size: str | None, crop: str | None, mean: str | None, std: str | None) -> "Preprocessing":
        """By what people type: '224' or '450x600', and one or three numbers. A new size drops the old crop."""
        outer, inner = _size(size) if size else self.size, _size(crop) if crop else None if size else self.crop
        if inner and (inner[0] > outer[0] or inner[1] > outer[1]):
            raise InputError(
                f"The crop ({crop}) is larger than the size ({outer[0]}x{outer[1]}). Crop to the size or less."
            )
        centre, spread = _triple(mean) if mean else self.mean, _triple(std) if std else self.std
        if min(spread) <= 0:
            raise InputError(f"The deviation is {std}, but must be above 0. Use 1 for no scaling.")
        return Preprocessing(size=outer, crop=inner, mean=centre, std=spread, interpolation=self.interpolation)

    def pixels(self, image: Image.Image) -> Pixels:
        """(H, W, 3). Before a crop, a square size sets the shorter side, so that the image keeps its proportions."""
        height, width = self.size
        if self.crop and height == width:
            height, width = (side * height // min(image.size) for side in (image.height, image.width))
        pixels = np.asarray(image.resize((width, height), Image.Resampling[self.interpolation.upper()]))
        if self.crop:
            top, left = round((height - self.crop[0]) / 2), round((width - self.crop[1]) / 2)
            pixels = pixels[top : top + self.crop[0], left : left + self.crop[1]]
        return pixels


class NetworkSpec(BaseModel):
    """All that decides a network's scores."""

    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    weights: str  # a file or a folder
    format: str = "state_dict"
    architecture: str | None = None  # of a state dict: a name, or a Python file that builds it
    preprocessing: Preprocessing = Preprocessing()
    activation: Activation = "softmax"
    copies: int = Field(1, ge=1, le=MOST_COPIES)  # more than one are augmented at random
    aggregate: Aggregate = "mean"
    precision: Precision = "float32"

    @property
    def factory(self) -> str | None:
        return self.architecture if self.architecture and self.architecture.endswith(".py") else None

    @property
    def files(self) -> list[str]:
        return [self.weights, *filter(None, [self.factory])]

    def contents(self) -> list[Path]:
        """Every file whose content decides the scores: a folder's, and the weights that ONNX keeps beside a graph."""
        path, *others = map(Path, self.files)
        if path.is_dir():
            return sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
        beside = [path.with_name(path.name + ending) for ending in (".data", "_data")]
        return [path, *others, *(file for file in beside if file.is_file())]

    def with_paths(self, convert: Callable[[str], object]) -> Self:
        architecture = str(convert(self.factory)) if self.factory else self.architecture
        return self.model_copy(update={"weights": str(convert(self.weights)), "architecture": architecture})

    def scores(self, outputs: Floats) -> Floats:
        """From what `predict` yields: logits or, of several copies, their aggregated scores."""
        return activate(outputs, self.activation if self.copies == 1 else "none")


@dataclass(frozen=True)
class Proposal:
    """What a model's files say of it, read without running any code."""

    spec: NetworkSpec
    outputs: int | None = None
    classes: tuple[str, ...] = ()
    knows_size: bool = False


def aggregated(scores: Floats, how: Aggregate) -> Floats:
    """Over the first axis: of an image's copies, or of an ensemble's members."""
    return scores.mean(axis=0) if how == "mean" else scores.max(axis=0)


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
            f"The network has {counted(outputs, 'output')}, but {len(names)} class names are given ({listing(names)}). "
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
