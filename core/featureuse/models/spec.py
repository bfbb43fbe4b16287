"""How to run a network. Nothing here imports torch."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from PIL import Image
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    SerializerFunctionWrapHandler,
    model_serializer,
)
from scipy.special import expit, softmax

from featureuse._base.arrays import Floats, Pixels
from featureuse._base.errors import InputError, counted, listing, unknown, without_flags
from featureuse.models.onnx_file import external_files

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
CAFFE_MEAN = (103.939, 116.779, 123.68)  # blue first, as Keras's ResNet and VGG subtract it
WEIGHT_SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".bin", ".tar", ".pkl", ".onnx", ".pt2", ".ts", ".py")
LARGEST_INPUT = 4096
MOST_COPIES = 256
GUESSABLE = ("size", "normalisation", "activation")

Activation = Literal["softmax", "sigmoid", "none"]
Aggregate = Literal["mean", "max"]
Precision = Literal["float32", "bfloat16"]
PixelFormat = Literal["rgb", "bgr", "rgb255", "bgr255"]
Size = tuple[PositiveInt, PositiveInt]
Triple = tuple[float, float, float]
USUAL_NORMALISATION: dict[PixelFormat, tuple[Triple, Triple]] = {
    "rgb": (IMAGENET_MEAN, IMAGENET_STD),
    "bgr": (IMAGENET_MEAN[::-1], IMAGENET_STD[::-1]),
    "rgb255": ((0, 0, 0), (1, 1, 1)),
    "bgr255": (CAFFE_MEAN, (1, 1, 1)),
}


class _Keyed(BaseModel):
    """Its dump keys cached scores and saved analyses, so a field that came later is left out while it is unused."""

    optional: ClassVar[tuple[str, ...]] = ()

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unused = [name for name in self.optional if getattr(self, name) == type(self).model_fields[name].default]
        return {name: value for name, value in dump(self).items() if name not in unused}


class Preprocessing(_Keyed):
    """Sizes are (height, width). The mean and deviation are in the order and the range of `pixel_format`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    size: Size = (224, 224)
    crop: Size | None = None
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = IMAGENET_STD
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos"] = "bilinear"
    pixel_format: PixelFormat = "rgb"
    pipeline: str | None = None  # a library's own resizing and cropping, which then replaces that in `pixels`

    optional = ("pixel_format", "pipeline")

    @property
    def full_scale(self) -> int:
        return 255 if self.pixel_format.endswith("255") else 1

    @property
    def normalisation(self) -> str:
        mean, std = (
            ", ".join(f"{one:g}" for one in (part if len(set(part)) > 1 else part[:1]))
            for part in (self.mean, self.std)
        )
        if (self.mean, self.std) == (IMAGENET_MEAN, IMAGENET_STD):
            return f"{self.pixel_format[:3].upper()} with ImageNet's mean and deviation"
        return f"{self.pixel_format[:3].upper()} from 0 to {self.full_scale}, with mean {mean} and deviation {std}"

    @property
    def resizing(self) -> str:
        size, final = (" x ".join(map(str, sides)) for sides in (self.size, self.input_size))
        if self.pipeline:
            return f"{final}, by its library's own steps"
        return f"{size}, cropped to {final}" if self.crop else f"{size}, without a crop"

    @property
    def input_size(self) -> tuple[int, int]:
        return self.crop or self.size

    def changed(
        self,
        size: str | None,
        crop: str | None,
        mean: str | None,
        std: str | None,
        pixel_format: PixelFormat | None = None,
    ) -> "Preprocessing":
        """By what people type: '224' or '450x600', and one or three numbers. A new size drops the old crop."""
        outer, inner = _size(size) if size else self.size, _size(crop) if crop else None if size else self.crop
        if inner and (inner[0] > outer[0] or inner[1] > outer[1]):
            raise InputError(
                f"The crop ({crop}) is larger than the size ({outer[0]}x{outer[1]}). Crop to the size or less."
            )
        pixel_format = pixel_format or self.pixel_format
        if pixel_format not in USUAL_NORMALISATION:
            raise unknown("pixel format", pixel_format, USUAL_NORMALISATION)
        usual = (self.mean, self.std) if pixel_format == self.pixel_format else USUAL_NORMALISATION[pixel_format]
        centre, spread = (
            _triple(text, pixel_format) if text else one for text, one in zip((mean, std), usual, strict=True)
        )
        if min(spread) <= 0:
            raise InputError(f"The deviation is {std}, but must be above 0. Use 1 for no scaling.")
        return Preprocessing(
            size=outer,
            crop=inner,
            mean=centre,
            std=spread,
            interpolation=self.interpolation,
            pixel_format=pixel_format,
            pipeline=self.pipeline if (outer, inner) == (self.size, self.crop) else None,
        )

    def pixels(self, image: Image.Image) -> Pixels:
        """(H, W, 3). Before a crop, a square size sets the shorter side, so that the image keeps its proportions."""
        if self.pipeline:
            from featureuse.models import pipelines

            return pipelines.pixels(self.pipeline, image)
        height, width = self.size
        if self.crop and height == width:
            height, width = (side * height // min(image.size) for side in (image.height, image.width))
        pixels = np.asarray(image.resize((width, height), Image.Resampling[self.interpolation.upper()]))
        if self.crop:
            top, left = round((height - self.crop[0]) / 2), round((width - self.crop[1]) / 2)
            pixels = pixels[top : top + self.crop[0], left : left + self.crop[1]]
        return pixels


class NetworkSpec(_Keyed):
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
    ema: bool = False  # where a file has plain weights and their moving average
    output: str | None = None  # of an ONNX graph; by default its first
    ends_in_sigmoid: bool = False  # which is then undone, so that everything else works on logits
    assumed: dict[str, str] = {}  # by topic, what neither the files nor the user said. It decides no score

    optional = ("ema", "output", "ends_in_sigmoid", "assumed")

    @property
    def assumptions(self) -> list[str]:
        """Without the flags that change them on the command line."""
        return [without_flags(text) for text in self.assumed.values()]

    def with_guesses(self, topics: Collection[str]) -> Self:
        """Says of these among `GUESSABLE` that their present values are guesses, and of the others no longer."""
        recipe = self.preprocessing
        sentences = {
            "size": f"The input size is a guess: {recipe.resizing}. If training used another, give it (--size).",
            "normalisation": f"The normalisation is a guess: {recipe.normalisation}. If training used another, give "
            "it (--mean, --std, --pixel-format).",
            "activation": "Each image is taken to have exactly one class, so a softmax turns the outputs into "
            "probabilities. For several findings or a regression, change Outputs (--activation).",
        }
        kept = {topic: text for topic, text in self.assumed.items() if topic not in GUESSABLE}
        return self.model_copy(update={"assumed": kept | {one: sentences[one] for one in GUESSABLE if one in topics}})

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
        return [path, *others, *(external_files(path) if self.format == "onnx" else [])]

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
    guessed: tuple[str, ...] = GUESSABLE
    graph_outputs: tuple[str, ...] = ()  # those of an ONNX graph that could be its scores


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


def distinct_names(labels: Sequence[object]) -> list[str]:
    """As their publisher wrote them. ImageNet's alone list synonyms, of which the first stays; two are 'crane'."""
    names = [str(label).strip() for label in labels]
    if names[:1] == ["tench, Tinca tinca"]:
        names = [name.partition(",")[0] for name in names]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} {index}" for index, name in enumerate(names)]


def split_names(text: str) -> list[str]:
    """From a list with commas between its names, and quotes around those that hold one."""
    return (
        [name.strip() for name in next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))]
        if text.strip()
        else []
    )


def joined_names(names: Sequence[str]) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' if {",", '"'} & set(name) else name for name in names)


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*(?:[x×X]\s*(\d+)\s*)?", text)
    sides = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not all(0 < side <= LARGEST_INPUT for side in sides):
        raise InputError(f"'{text}' is not a size. Write 224, or height and width as 450x600, up to {LARGEST_INPUT}.")
    return sides


def _triple(text: str, pixel_format: PixelFormat) -> Triple:
    try:
        numbers = [float(part) for part in text.strip("[]() ").replace(",", " ").split()]
        red, green, blue = numbers * 3 if len(numbers) == 1 else numbers
    except ValueError:
        raise InputError(f"'{text}' is not one or three numbers. Write it as 0.485,0.456,0.406.") from None
    if max(red, green, blue) > (255 if pixel_format.endswith("255") else 2) or not np.isfinite(numbers).all():
        raise InputError(
            f"'{text}' does not fit pixels that run from 0 to 1. Divide 0-255 values by 255, or choose the pixel "
            "format rgb255 or bgr255."
        )
    return red, green, blue
