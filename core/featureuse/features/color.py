"""Scorers of the lesion's colours."""

from itertools import pairwise

import cv2
import numpy as np
from scipy.spatial import ConvexHull, QhullError

from featureuse._base.arrays import Pixels
from featureuse.features.sample import Missing, Sample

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
RELAXED: dict[str, Box] = STRICT | {
    "red": ((295, 18), (40, 100), (50, 100)),
    "light brown": ((349, 43), (25, 100), (60, 90)),
    "dark brown": ((349, 43), (25, 100), (10, 60)),
    "blue-grey": ((198, 277), (30, 100), (50, 100)),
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


def to_hsv(pixels: Pixels) -> np.ndarray:
    """Hue in degrees, saturation and value from 0 to 1."""
    return cv2.cvtColor(pixels * np.float32(1 / 255), cv2.COLOR_RGB2HSV)


def palette(sample: Sample) -> tuple[Pixels, np.ndarray, np.ndarray]:
    """The lesion's distinct colours as (1, colours, 3), sorted; the same in HSV; and each one's number of pixels."""
    packed = np.sort(cv2.cvtColor(sample.lesion_rgb, cv2.COLOR_RGB2RGBA).view(np.uint32).ravel())
    starts = np.flatnonzero(np.r_[True, packed[1:] != packed[:-1]])
    colors = cv2.cvtColor(packed[starts].view(np.uint8).reshape(1, -1, 4), cv2.COLOR_RGBA2RGB)
    return colors, to_hsv(colors), np.diff(starts, append=len(packed))


def _count(sample: Sample, boxes: dict[str, Box]) -> float:
    hsv = sample.once(palette)[1]
    return sum(cv2.countNonZero(in_box(hsv, box)) > 0 for box in boxes.values())


def color_count(sample: Sample) -> float:
    return _count(sample, STRICT)


def relaxed_color_count(sample: Sample) -> float:
    return _count(sample, RELAXED)


def hue_resultant(hsv: np.ndarray, counts: np.ndarray | float = 1.0) -> complex:
    """The mean of the hues as points on the unit circle. Pure greys have none."""
    weights = counts * (hsv[0, :, 1] > 0)
    if not weights.any():
        raise Missing("It is all grey, which has no hue.")
    radians = np.radians(hsv[0, :, 0])
    return complex(weights @ np.cos(radians).astype(float), weights @ np.sin(radians).astype(float)) / weights.sum()


def hue_variance(sample: Sample) -> float:
    _, hsv, counts = sample.once(palette)
    return max(0.0, round(1 - abs(hue_resultant(hsv, counts)), 7))


def color_volume(sample: Sample) -> float:
    """In RGB units from 0 to 255."""
    colors = sample.once(palette)[0][0].astype(np.int32)
    # Only a corner of its own blue slice can be a corner of the whole, and the colours come sorted by blue and green.
    turns = np.r_[True, (colors[1:, 1] != colors[:-1, 1]) | (colors[1:, 2] != colors[:-1, 2])]
    colors = colors[turns | np.roll(turns, -1)]
    planes, edges = np.ascontiguousarray(colors[:, :2]), np.flatnonzero(np.diff(colors[:, 2], prepend=-1, append=256))
    corners = [
        start + cv2.convexHull(planes[start:stop], returnPoints=False).ravel() for start, stop in pairwise(edges)
    ]
    try:
        return float(ConvexHull(colors[np.concatenate(corners)]).volume)
    except QhullError:  # the colours lie in one plane
        return 0.0
