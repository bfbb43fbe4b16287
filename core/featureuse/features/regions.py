"""Features that users define by a colour or by a region."""

import cv2
import numpy as np
from PIL import ImageColor

from featureuse._base.arrays import Bools, Pixels
from featureuse.data.images import read_mask
from featureuse.features.color import hue_resultant, in_box, to_hsv
from featureuse.features.options import Color, Region
from featureuse.features.sample import Missing, Sample, resized_mask

Points = list[tuple[float, float] | None]
FARTHEST = 100  # in CIELAB: black against white


def color_place(sample: Sample, options: Color, points: Points) -> Bools:
    """Where the colour is looked for."""
    shape = sample.image.shape[:2]
    if options.where == "image":
        return np.ones(shape, bool)
    if options.needs_mask():
        return sample.image_mask.view(bool) == (options.where == "inside")
    if hidden := [name for name, point in zip(options.keypoints, points, strict=True) if point is None]:
        raise Missing(f"The keypoint '{hidden[0]}' is hidden or not given.")
    corners = np.array(points)
    radius = options.radius * min(shape) if options.where == "around" else np.hypot(*(corners[0] - corners[1])) / 2
    x, y = corners.mean(axis=0)
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return (columns - x) ** 2 + (rows - y) ** 2 <= max(radius, 1) ** 2


def color_matches(sample: Sample, options: Color, place: Bools) -> tuple[np.ndarray, Bools]:
    """The place's pixels in HSV, and which of them have the colour."""
    hsv = to_hsv(_pixels(sample, place))
    return hsv, in_box(hsv, (options.hue, options.saturation, options.value))[0] > 0


def color(sample: Sample, options: Color, points: Points) -> float:
    hsv, matches = color_matches(sample, options, color_place(sample, options, points))
    return float(matches.mean()) if options.measure == "share" else _mean_hue(hsv[:, matches])


def region_place(sample: Sample, options: Region, path: str | None) -> Bools:
    height, width = sample.image.shape[:2]
    if options.box is None:
        return resized_mask(_part(path), height, width).view(bool)
    left, top, right, bottom = np.array(options.box) * [width, height, width, height]
    place = np.zeros((height, width), bool)
    place[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
    return place


def region(sample: Sample, options: Region, path: str | None) -> float:
    if options.measure == "area":
        return float(_part(path).mean())
    pixels = _pixels(sample, region_place(sample, options, path))
    if options.measure == "hue":
        return _mean_hue(to_hsv(pixels))
    if options.measure == "saturation":
        return float(to_hsv(pixels)[..., 1].mean())
    if options.measure == "similarity":
        target = np.array([[ImageColor.getrgb(options.color)]], np.uint8)
        return float(1 - np.minimum(np.linalg.norm(_lab(pixels) - _lab(target), axis=2) / FARTHEST, 1).mean())
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) / 255
    return float(grey.mean() if options.measure == "brightness" else grey.std())


def range_around(rgb: tuple[int, int, int]) -> dict[str, tuple[int, int]]:
    """A colour range for a clicked pixel. A grey has no hue to speak of."""
    hue, saturation, value = (round(float(part)) for part in to_hsv(np.array([[rgb]], np.uint8))[0, 0] * [1, 100, 100])
    return {
        "hue": (0, 360) if min(saturation, value) < 12 else ((hue - 15) % 360, (hue + 15) % 360),
        "saturation": (max(saturation - 20, 0), min(saturation + 20, 100)),
        "value": (max(value - 20, 0), min(value + 20, 100)),
    }


def _part(path: str | None) -> Pixels:
    if path is None:
        raise Missing("No part mask has this id. Add one, all black if the part does not show.")
    return read_mask(path).view(np.uint8)


def _pixels(sample: Sample, place: Bools) -> Pixels:
    if not place.any():
        raise Missing("The region is empty, or lies outside the image.")
    return sample.image.reshape(-1, 3).compress(place.ravel(), axis=0)[None]


def _lab(pixels: Pixels) -> np.ndarray:
    return cv2.cvtColor(pixels * np.float32(1 / 255), cv2.COLOR_RGB2Lab)


def _mean_hue(hsv: np.ndarray) -> float:
    if not hsv.size:
        raise Missing("No pixel there has this colour, so it has no hue.")
    return float(np.degrees(np.angle(hue_resultant(hsv))) % 360)
