"""Preprocessing by the library that owns it. A pipeline is its settings as JSON, so that a study can keep it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import timm
from PIL import Image

from featureuse._base.arrays import Floats, Pixels
from featureuse._base.errors import InputError, needs_extra
from featureuse.models.spec import Preprocessing

RESAMPLING = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
PROBE = (96, 64)  # not square, to show whether the result's size depends on the image's


def of_timm(config: Mapping[str, Any]) -> Preprocessing:
    own = timm.data.resolve_data_config(pretrained_cfg=dict(config))
    size = list(own["input_size"][1:])
    mean, std = ((list(own[key]) * 3)[:3] for key in ("mean", "std"))
    settings = {key: own[key] for key in ("interpolation", "crop_pct", "crop_mode")} | {"input_size": [3, *size]}
    fields = {"size": [max(side, int(side / own["crop_pct"])) for side in size], "crop": size, "mean": mean, "std": std}
    if own["interpolation"] in RESAMPLING.values():
        fields["interpolation"] = own["interpolation"]
    return Preprocessing.model_validate(fields | {"pipeline": json.dumps({"timm": settings | {"mean": mean}})})


def of_transformers(processor: Any) -> Preprocessing:
    """The normalisation is measured, since processors scale, shift and reorder channels under many names."""
    settings = json.loads(processor.to_json_string()) | {"image_processor_type": type(processor).__name__}
    pipeline = json.dumps({"transformers": settings}, sort_keys=True)
    own = _processor(pipeline)
    size, other = (own.run(Image.new("RGB", sides)).shape[:2] for sides in (PROBE, PROBE[::-1]))
    if size != other:
        raise ValueError("its processor gives each image a size of its own")
    return Preprocessing(
        size=size,
        crop=size,
        mean=tuple(np.round(-own.black / own.span, 6).tolist()),
        std=tuple(np.round(1 / own.span, 6).tolist()),
        interpolation=RESAMPLING.get(settings.get("resample"), "bilinear"),
        pixel_format="bgr" if own.reverses else "rgb",
        pipeline=pipeline,
    )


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
            return _processor(pipeline).pixels
        steps = timm.data.create_transform(**settings | {"input_size": tuple(settings["input_size"])}, normalize=False)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(f"The model's saved preprocessing cannot be used ({error}). Add the model again.") from None
    return lambda image: steps(image).permute(1, 2, 0).contiguous().numpy()


@dataclass
class _Processor:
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
def _processor(pipeline: str) -> _Processor:
    settings, library = json.loads(pipeline)["transformers"], transformers_library()
    kind = getattr(library, settings["image_processor_type"])
    if not issubclass(kind, library.BaseImageProcessor):
        raise ValueError(f"{kind.__name__} is no image processor")
    return _Processor(kind.from_dict(settings))


def transformers_library() -> Any:
    try:
        import transformers
    except ImportError:
        raise needs_extra("A transformers model", "huggingface") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers
