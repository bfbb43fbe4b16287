"""What hides the skin in a dermoscopic image. All functions take and return arrays on the working grid."""

import cv2
import numpy as np

from featureuse._base.arrays import Bools, Pixels
from featureuse.features.detection import patches
from featureuse.features.detection.grid import centred_coordinates, disc, grow


def uncovered(small: Pixels) -> Bools:
    """Where neither a patch nor the edge of the field of view hides the skin."""
    patched = patches.on_grid(small).view(bool)
    return grow(patched | _dark_surround(small, patched), 3) == 0


def _dark_surround(small: Pixels, patched: Bools) -> Bools:
    """Dark corners, the black ring around a round field of view, and black bars."""
    value = cv2.medianBlur(brightness(small), 5)
    # Beside a bright patch, dark skin would pass for a vignette.
    dark = value < 0.45 * np.percentile(value * ~patched, 90)
    _, parts = cv2.connectedComponents(dark.view(np.uint8))
    x, y = centred_coordinates(small.shape)
    radius = np.hypot(x, y)
    surround = np.zeros_like(dark)
    for number in set(parts[[0, 0, -1, -1], [0, -1, 0, -1]]) - {0}:
        part = parts == number
        # A part that reaches the middle has merged with the lesion, which must stay.
        surround |= part & (radius > 1) if radius[part].min() < 0.35 else part
    return surround


def brightness(small: Pixels) -> Pixels:
    return np.maximum.reduce(cv2.split(small))


def without_hair(small: Pixels) -> Pixels:
    """Thin dark lines painted over with what lies beside them."""
    return cv2.morphologyEx(small, cv2.MORPH_CLOSE, disc(2))


def hair(small: Pixels) -> Bools:
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    return grow(grey < 0.9 * without_hair(grey), 1).view(bool)


def glare(small: Pixels) -> Bools:
    """Small bright spots, and anything burnt out to white."""
    # Reflections are white, so they stand out most in the weakest channel.
    whiteness = np.minimum.reduce(cv2.split(small))
    spots = cv2.subtract(whiteness, cv2.medianBlur(whiteness, 15)) > 30
    return grow(spots | (whiteness >= 250), 1).view(bool)
