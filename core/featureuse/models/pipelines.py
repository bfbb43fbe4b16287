"""Preprocessing by the library that owns it. A pipeline is its settings as JSON, so that a study can keep it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import timm
from PIL import Image

from featureuse._base.arrays import Floats, Pixels
from featureuse._base.errors import InputError, needs_extra

PROBE = (96, 64)  # not square, to show whether the result's size depends on the image's


def pixels(pipeline: str, image: Image.Image) -> Pixels:
    """(H, W, 3) in RGB before any normalisation or, of a mask, (H, W)."""
    resize = _resizer(pipeline)
    if image.mode == "RGB":
        return resize(image)
    mask, border = (resize(one)[..., 0] for one in (image.convert("RGB"), Image.new("RGB", image.size)))
    return np.where(border > 0, np.uint8(0), mask)


@lru_cache(maxsize=8)
def _resizer(pipeline: str) -> Callable[[Image.Image], Pixels]:
    try:
        if (settings := json.loads(pipeline).get("timm")) is None:
            return processor_of(pipeline).pixels
        steps = timm.data.create_transform(**settings | {"input_size": tuple(settings["input_size"])}, normalize=False)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(f"The model's saved preprocessing cannot be used ({error}). Add the model again.") from None
    return lambda image: steps(image).permute(1, 2, 0).contiguous().numpy()


@dataclass
class Processor:
    processor: Any

    def __post_init__(self) -> None:
        black, white, red = (self.run(Image.new("RGB", PROBE, color)) for color in ("black", "white", "red"))
        centre = len(black) // 2, black.shape[1] // 2
        self.black, self.span = black[centre], white[centre] - black[centre]
        self.reverses = bool(((red[centre] - self.black) / self.span).argmax() == 2)

    def run(self, image: Image.Image) -> Floats:
        return np.asarray(self.processor(image, return_tensors="pt")["pixel_values"][0], float).transpose(1, 2, 0)

    def pixels(self, image: Image.Image) -> Pixels:
        values = (255 * (self.run(image) - self.black) / self.span).round().clip(0, 255)
        return (values[..., ::-1] if self.reverses else values).astype(np.uint8, order="C")


@lru_cache(maxsize=8)
def processor_of(pipeline: str) -> Processor:
    settings, library = json.loads(pipeline)["transformers"], transformers_library()
    kind = getattr(library, settings["image_processor_type"])
    if not issubclass(kind, library.BaseImageProcessor):
        raise ValueError(f"{kind.__name__} is no image processor")
    return Processor(kind.from_dict(settings))


def transformers_library() -> Any:
    try:
        import transformers
    except ImportError:
        raise needs_extra("A transformers model", "huggingface") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers
