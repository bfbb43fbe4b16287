"""Scorers of the lesion's colours."""

import cv2
import numpy as np

from featureuse._base.arrays import Pixels
from featureuse.features.sample import Sample

# Hue in degrees, saturation and value in per cent, each as (from, to). A hue range may wrap through 0.
Box = tuple[tuple[float, float], tuple[float, float], tuple[float, float]]
STRICT: dict[str, Box] = {
    "white": ((0, 360), (0, 10), (90, 100)),
    "red": ((350, 25), (70, 100), (80, 100)),
    "light brown": ((0, 40), (50, 100), (70, 90)),
    "dark brown": ((11, 47), (60, 100), (40, 60)),
    "blue-grey": ((216, 252), (30, 100), (60, 100)),
    "black": ((0, 360), (0, 100), (0, 15)),
}
ROUNDING = 1e-4  # a pixel exactly on a box's edge is inside


def in_box(hsv: np.ndarray, box: Box) -> Pixels:
    """Non-zero for the pixels of (H, W, 3) that lie in the box."""
    (first, last), saturation, value = box

    def between(start: float, stop: float) -> Pixels:
        low = np.array([start - 10 * ROUNDING, saturation[0] / 100 - ROUNDING / 100, value[0] / 100 - ROUNDING])
        high = np.array([stop + 10 * ROUNDING, saturation[1] / 100 + ROUNDING / 100, value[1] / 100 + ROUNDING])
        return cv2.inRange(hsv, tuple(low), tuple(high))

    return between(first, last) if first <= last else between(first, 360) | between(0, last)


def color_count(sample: Sample) -> float:
    return sum(bool(in_box(sample.lesion_hsv, box).any()) for box in STRICT.values())
