"""Features of an object category, from COCO annotations."""

import cv2
import numpy as np

from featureuse._base.arrays import Pixels
from featureuse.data.coco import Annotated
from featureuse.features.options import Object
from featureuse.features.sample import Missing, Sample


def object_mask(annotated: Annotated | None) -> Pixels:
    if annotated is None:
        raise Missing("The annotations do not list this image.")
    return annotated.mask()


def measure(sample: Sample, options: Object, annotated: Annotated | None) -> float | str:
    """All instances count together. Positions run from 0 to 1, from the top left."""
    mask = object_mask(annotated)
    moments = cv2.moments(mask, binaryImage=True)
    if options.measure == "area":
        return moments["m00"] / mask.size
    if not moments["m00"]:
        raise Missing(f"There is no {options.category} in this image, so it has no position.")
    height, width = mask.shape
    x, y = moments["m10"] / moments["m00"] + 0.5, moments["m01"] / moments["m00"] + 0.5
    values: dict[str, float | str] = {
        "x": x / width,
        "y": y / height,
        "side": "left" if x < width / 2 else "right",
        "level": "top" if y < height / 2 else "bottom",
        "angle": float(np.degrees(np.arctan2(height / 2 - y, x - width / 2)) % 360),
    }
    return values[options.measure]
