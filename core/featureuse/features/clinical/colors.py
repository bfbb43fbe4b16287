"""C of the ABCD rule: how many of its six colours cover a visible part of the lesion."""

import cv2
import numpy as np

from featureuse._base.arrays import Bools, Ints, Pixels
from featureuse.features.clinical.lesion import RADIUS, Lesion, Plane, disc, view
from featureuse.features.sample import Sample

# Each colour, and how `draw` paints it.
COLORS = {
    "white": (255, 255, 255),
    "red": (230, 30, 40),
    "light brown": (225, 160, 70),
    "dark brown": (115, 60, 20),
    "blue-grey": (80, 130, 210),
    "black": (0, 0, 0),
}
WHITE, RED, LIGHT_BROWN, DARK_BROWN, BLUE_GREY, BLACK = range(6)
SKIN = -1
# Of the lesion. A small patch of a striking colour is noticed; a shade of brown needs more.
VISIBLE_SHARE = {WHITE: 0.02, RED: 0.04, LIGHT_BROWN: 0.1, DARK_BROWN: 0.05, BLUE_GREY: 0.02, BLACK: 0.02}
BROWN_LIMIT = 38, 50  # L*; within this range, a brown is light or dark by comparison with the rest of the lesion
# Two colours of one lesion are seen as one within these differences of L*, a* and b*: a tint shows more than a shade.
ALIKE = np.array([13, 8, 8])
FADE = 45.0  # L* per radius; a steeper slope is pigment fading into skin


def name_colors(lab: Plane, region: Bools) -> Ints:
    """Each pixel's colour, or SKIN. The first rule that holds wins; the limits are for the standard skin."""
    lightness, redness, yellowness = np.moveaxis(lab, 2, 0)
    chroma, hue = np.hypot(redness, yellowness), np.degrees(np.arctan2(yellowness, redness))
    # Brown loses its yellow towards black, and so does skin in shadow.
    is_blue = yellowness < np.interp(lightness, [22, 36, 45, 62], [7, 13, 13, 6])
    is_grey = (lightness < 45) & (chroma < np.minimum(0.7 * lightness, 19))
    # Next to a saturated brown, a much duller one looks grey.
    is_veiled = (lightness > 32) & (lightness < 55) & (yellowness < np.percentile(yellowness[region], 80) - 10)
    rules = {
        SKIN: ~region,
        BLACK: (lightness < 22) & (chroma < 32) & (yellowness > -4),
        WHITE: (lightness > 68) & (chroma < np.minimum(lightness - 57, 20)),
        RED: (lightness > 36) & (redness > 26) & (hue < 28),
        BLUE_GREY: (lightness < 64) & (redness < 26) & (is_blue | is_grey | is_veiled),
        DARK_BROWN: lightness < np.clip(np.percentile(lightness[region], [10, 70]).mean(), *BROWN_LIMIT),
        LIGHT_BROWN: (lightness < 68) | (yellowness > 23),
    }
    return np.select(list(rules.values()), list(rules), SKIN)


def merge_alike(named: Ints, lab: Plane) -> Ints:
    """One even colour may straddle the limit between two names. It takes the name that covers more."""
    areas = np.bincount(named[named != SKIN], minlength=len(COLORS))
    merged = named.copy()
    kept: dict[int, Plane] = {}
    for color in sorted(np.flatnonzero(areas).tolist(), key=lambda color: -areas[color]):
        mean = np.array(cv2.mean(lab, (named == color).view(np.uint8))[:3]) / ALIKE
        distances = {other: float(np.linalg.norm(mean - other_mean)) for other, other_mean in kept.items()}
        if distances and min(distances.values()) < 1:
            merged[named == color] = min(distances, key=distances.__getitem__)
        else:
            kept[color] = mean
    return merged


def is_fading(lesion: Lesion, depth: Plane) -> Bools:
    """Near the outline, and paling quickly towards it."""
    inward = np.array(np.gradient(cv2.GaussianBlur(depth, (0, 0), 2)))
    paling = np.array(np.gradient(cv2.GaussianBlur(np.ascontiguousarray(lesion.lab[..., 0]), (0, 0), 3)))
    return (depth < RADIUS / 2) & (-(inward * paling).sum(axis=0) > FADE / RADIUS)


def regions(sample: Sample) -> Ints:
    """(H, W) of the view: the colours that count, and SKIN elsewhere."""
    lesion = sample.once(view)
    lab, core = cv2.medianBlur(lesion.lab, 3), lesion.core()
    named = name_colors(lab, core)
    depth = np.minimum(cv2.distanceTransform(lesion.inside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE), RADIUS)
    # White at the outline is pale skin under a loosely drawn mask.
    named[(named == WHITE) & (depth < RADIUS / 5)] = SKIN
    # Every dark lesion passes through light brown on its way to the skin.
    named[(named == LIGHT_BROWN) & is_fading(lesion, depth)] = SKIN
    named = merge_alike(named, lab)
    counted = np.full(named.shape, SKIN)
    for color, share in VISIBLE_SHARE.items():
        # Opening removes specks, and the thin band where one colour blends into another.
        patches = cv2.morphologyEx((named == color).view(np.uint8), cv2.MORPH_OPEN, disc(3)) > 0
        if patches.sum() >= share * core.sum():
            counted[patches] = color
    return counted


def colors(sample: Sample) -> list[str]:
    found = sample.once(regions)
    return [name for color, name in enumerate(COLORS) if (found == color).any()]


def clinical_color_count(sample: Sample) -> float:
    """A lesion too faint to differ from the skin still has one colour."""
    return max(1, len(colors(sample)))


def draw(sample: Sample) -> Pixels:
    """The regions of each counted colour, painted in a plain version of it."""
    left, top, right, bottom = sample.once(view).box
    size, canvas = (right - left, bottom - top), sample.image.copy()
    found = cv2.resize(sample.once(regions).astype(np.int8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    for color, paint in enumerate(COLORS.values()):
        canvas[top:bottom, left:right][found == color] = paint
    return canvas
