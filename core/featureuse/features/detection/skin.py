"""The skin around a lesion, and its tone."""

import math

import cv2
import numpy as np

from featureuse._base.arrays import Bools, Pixels
from featureuse.features.detection.artefacts import brightness, glare, hair, uncovered
from featureuse.features.detection.grid import enlarge, grow, shrink, to_lab

LESION_MARGIN = 4  # pigment fades out beyond a drawn outline
LEAST_SKIN = 0.02  # share of the image
LEAST_YELLOW = 5.0  # b*
SHADE = 0.8  # of the brightness of well-lit skin
BLACK = 20  # 8-bit brightness


def clear_skin(image: Pixels, lesion_mask: Pixels) -> Pixels:
    """Skin outside the lesion without hair, vignette, glare or patches, as 0 and 1."""
    return enlarge(_on_grid(shrink(image), lesion_mask), image)


def ita(image: Pixels, lesion_mask: Pixels) -> float | None:
    """The individual typology angle, arctan((L* - 50) / b*), in degrees. None where too little skin is clear.

    Dermoscopes often show light skin as lilac, with b* near or below 0, where the plain formula jumps from 90 to -90.
    So b* counts as at least `LEAST_YELLOW`, and such skin is ordered by its lightness alone.
    """
    small = shrink(image)
    skin = _on_grid(small, lesion_mask)
    if skin.mean() < LEAST_SKIN:
        return None
    lightness, _, yellow = np.median(to_lab(small)[skin], axis=0)
    return math.degrees(math.atan2(lightness - 50, max(yellow, LEAST_YELLOW)))


def _on_grid(small: Pixels, lesion_mask: Pixels) -> Bools:
    lesion = shrink((lesion_mask > 0).view(np.uint8) * np.uint8(255))
    lesion = cv2.resize(lesion, small.shape[1::-1]) > 0  # a mask may have other proportions than its image
    skin = uncovered(small) & ~(grow(lesion, LESION_MARGIN).view(bool) | hair(small) | glare(small))
    if not skin.any():
        return skin
    # A vignette dims the skin long before it turns black.
    value = cv2.medianBlur(brightness(small), 5)
    return skin & (value >= max(SHADE * np.percentile(value[skin], 90), BLACK))
