"""Coloured patches: stickers beside a lesion, told by a colour that skin lacks and by a sharp edge."""

import cv2
import numpy as np

from featureuse._base.arrays import Pixels
from featureuse.features.detection.grid import disc, enlarge, shrink

SMALLEST_SHARE = 0.003
EDGE_CONTRAST = 30  # change of colour across the outline, in 8-bit chroma
SHARP_SHARE = 0.6  # of the outline
UNEVENNESS = 0.15  # of the brightness along the inside of the outline, as interquartile range over median
ROUNDNESS = 0.8  # share of its enclosing circle that a patch fills when it lies wholly in the frame

# Lowest and highest hue (0 to 180), saturation and value (0 to 255). Warm colours must be vivid, since skin is warm.
COLOR_RANGES = (
    [((33, 40, 70), (116, 255, 255))],  # green to blue, short of the violet of marker ink
    [((21, 110, 120), (33, 255, 255)), ((8, 170, 150), (21, 255, 255))],  # yellow and orange
    [((0, 190, 170), (8, 255, 255)), ((172, 190, 170), (180, 255, 255))],  # red
)


def detect(image: Pixels) -> Pixels:
    """The patches in an RGB image, as 0 and 1."""
    return enlarge(on_grid(shrink(image)), image)


def on_grid(small: Pixels) -> Pixels:
    hsv = cv2.cvtColor(small, cv2.COLOR_RGB2HSV)
    found = np.zeros(small.shape[:2], np.uint8)
    smallest = SMALLEST_SHARE * found.size
    for ranges in COLOR_RANGES:
        colored = np.bitwise_or.reduce([cv2.inRange(hsv, np.array(low), np.array(high)) for low, high in ranges])
        if cv2.countNonZero(colored) < smallest:
            continue
        outlines, _ = cv2.findContours(cv2.medianBlur(colored, 3), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        for outline in outlines:
            if cv2.contourArea(outline) >= smallest and _is_patch(small, outline[:, 0]):
                cv2.drawContours(found, [outline], -1, 1, cv2.FILLED)
    return _with_insets(found) if found.any() else found


def _with_insets(found: Pixels) -> Pixels:
    """Stickers often carry a smaller one of another colour, which the frame may cut open."""
    closed = cv2.morphologyEx(found, cv2.MORPH_CLOSE, disc(1))
    for outline in cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        rows, columns = slice(y, y + height), slice(x, x + width)
        for side in (closed[0, columns], closed[-1, columns], closed[rows, 0], closed[rows, -1]):
            side[:] = np.maximum.accumulate(side) & np.maximum.accumulate(side[::-1])[::-1]
    outlines, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(closed, outlines, -1, 1, cv2.FILLED)


def _is_patch(small: Pixels, outline: np.ndarray) -> bool:
    last = np.array(small.shape[1::-1]) - 1
    free = ((outline > 0) & (outline < last)).all(axis=1)
    if free.sum() < 6:
        return False
    if free.all() and not _is_disc_off_centre(outline, last):
        return False
    along = np.roll(outline, -2, axis=0) - np.roll(outline, 2, axis=0)
    outward = along[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*along.T), 1)[:, None]
    steps = np.array([-2, 2])[:, None, None]
    points = np.rint(outline[free] + steps * outward[free]).astype(int).clip(0, last)
    inside, outside = small[points[..., 1], points[..., 0]].astype(np.float32)
    sharp = np.ptp(inside - outside, axis=1) > EDGE_CONTRAST
    # Marker ink is as blue and as sharp as a sticker, but blotchy.
    brightness = np.sort(inside.max(axis=1))
    low, middle, high = brightness[np.arange(1, 4) * len(brightness) // 4]
    return bool(sharp.mean() > SHARP_SHARE and high - low < UNEVENNESS * middle)


def _is_disc_off_centre(outline: np.ndarray, last: np.ndarray) -> bool:
    """Away from the frame, a vivid spot may also be an angioma, blood or a blue nevus."""
    centre, radius = cv2.minEnclosingCircle(outline)
    off_centre = np.hypot(*(2 * np.array(centre) / last - 1)) > 0.4
    return bool(off_centre and cv2.contourArea(outline) > ROUNDNESS * np.pi * radius**2)
