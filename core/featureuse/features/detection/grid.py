"""Detection works on a copy of fixed size, so that neither results nor cost depend much on resolution."""

from functools import cache

import cv2
import numpy as np

from featureuse._base.arrays import Pixels

LONG_SIDE, SHORTEST_SIDE = 150, 8  # every length in this package is in pixels of this grid


def shrink(pixels: Pixels) -> Pixels:
    """The image on the working grid. Smaller images are enlarged to it."""
    scale = LONG_SIDE / max(pixels.shape[:2])
    height, width = (max(SHORTEST_SIDE, round(side * scale)) for side in pixels.shape[:2])
    # Averaging by a whole factor is several times faster than by any other.
    factor = 4 if scale <= 1 / 6 else 2
    return cv2.resize(
        cv2.resize(pixels, (width * factor, height * factor)), (width, height), interpolation=cv2.INTER_AREA
    )


def enlarge(cover: np.ndarray, image: Pixels) -> Pixels:
    """0 and 1 on the image's pixels, from a cover between 0 and 1 on the working grid."""
    height, width = image.shape[:2]
    if not cover.any():
        return np.zeros((height, width), np.uint8)
    levels = cv2.resize((cover * 255).astype(np.uint8), (width, height))
    return cv2.threshold(levels, 127, 1, cv2.THRESH_BINARY, dst=levels)[1]


@cache
def disc(radius: int) -> Pixels:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (np.hypot(x, y) < radius + 0.5).astype(np.uint8)


def grow(mask: np.ndarray, radius: int) -> Pixels:
    return cv2.dilate(mask.view(np.uint8), disc(radius))


def centred_coordinates(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """x and y of each pixel, from -1 to 1 across the frame."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in shape[:2]), indexing="ij")
    return x, y


def to_lab(pixels: Pixels) -> np.ndarray:
    """CIELAB under D65, with L* from 0 to 100."""
    return cv2.cvtColor(pixels * np.float32(1 / 255), cv2.COLOR_RGB2Lab)
