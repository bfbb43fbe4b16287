"""The preprocessing that a timm or transformers model comes with."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import timm
from PIL import Image

from featureuse.models.pipelines import PROBE, processor_of
from featureuse.models.spec import Preprocessing

RESAMPLING = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}


def of_timm(config: Mapping[str, Any]) -> Preprocessing:
    resolved = timm.data.resolve_data_config(pretrained_cfg=dict(config))
    size = list(resolved["input_size"][1:])
    mean, std = ((list(resolved[key]) * 3)[:3] for key in ("mean", "std"))
    settings = {key: resolved[key] for key in ("interpolation", "crop_pct", "crop_mode")} | {"input_size": [3, *size]}
    fields = {
        "size": [max(side, int(side / resolved["crop_pct"])) for side in size],
        "crop": size,
        "mean": mean,
        "std": std,
    }
    if resolved["interpolation"] in RESAMPLING.values():
        fields["interpolation"] = resolved["interpolation"]
    return Preprocessing.model_validate(fields | {"pipeline": json.dumps({"timm": settings | {"mean": mean}})})


def of_transformers(processor: Any) -> Preprocessing:
    """The normalisation is measured, since processors scale, shift and reorder channels under many names."""
    settings = json.loads(processor.to_json_string()) | {"image_processor_type": type(processor).__name__}
    pipeline = json.dumps({"transformers": settings}, sort_keys=True)
    probed = processor_of(pipeline)
    size, other = (probed.run(Image.new("RGB", sides)).shape[:2] for sides in (PROBE, PROBE[::-1]))
    if size != other:
        raise ValueError("its processor gives each image a size of its own")
    return Preprocessing(
        size=size,
        crop=size,
        mean=tuple(np.round(-probed.black / probed.span, 6).tolist()),
        std=tuple(np.round(1 / probed.span, 6).tolist()),
        interpolation=RESAMPLING.get(settings.get("resample"), "bilinear"),
        pixel_format="bgr" if probed.reverses else "rgb",
        pipeline=pipeline,
    )
