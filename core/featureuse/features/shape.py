"""Scorers of the lesion's outline, measured on the mask's own pixels."""

import cv2
import numpy as np
from scipy import fft

from featureuse._base.arrays import Floats
from featureuse.features.sample import Missing, Sample

AXES = 360
SYMMETRIC_IOU = 0.9
RINGS = 128
OUTLINE_SMOOTHING = 1.5  # pixels; removes the staircase of a digital outline, which would lengthen it by 5%


def mirror_overlaps(sample: Sample) -> Floats:
    """The IoU of the mask with its mirror image, for each axis through its centroid.

    Axis k lies k / 2 degrees clockwise from the horizontal. In polar coordinates mirroring is a reversal and a shift,
    so one convolution along the angle gives all the overlaps.
    """
    centre = sample.centroid
    points = np.concatenate(sample.outlines)[:, 0]
    reach = float(np.hypot(*(points - centre).T).max()) + 1
    flags = cv2.INTER_NEAREST | cv2.WARP_FILL_OUTLIERS
    polar = cv2.warpPolar(sample.shape, (RINGS, 2 * AXES), centre, reach, flags)
    radius = np.arange(RINGS, dtype=np.float32)
    spectrum = fft.rfft(polar.astype(np.float32), axis=0)
    both = fft.irfft(np.square(spectrum) @ radius)[::2]
    return both / (2 * (spectrum[0].real @ radius) - both)


def symmetric_axes(sample: Sample) -> list[int]:
    """The best pair of orthogonal symmetric axes, or the best single one, or none."""
    overlaps = mirror_overlaps(sample)
    pairs = np.minimum(overlaps[: AXES // 2], overlaps[AXES // 2 :])
    if pairs.max() > SYMMETRIC_IOU:
        return [int(pairs.argmax()), int(pairs.argmax()) + AXES // 2]
    return [int(overlaps.argmax())] if overlaps.max() > SYMMETRIC_IOU else []


def symmetry_axes(sample: Sample) -> float:
    return len(symmetric_axes(sample))


def smooth_outline(sample: Sample) -> Floats:
    """(points, 2): the largest part's outline."""
    sample.shape  # noqa: B018  (a mask that fills the frame has none)
    points = sample.outlines[0][:, 0].astype(float)
    frequency = np.fft.rfftfreq(len(points))[:, None]
    damping = np.exp(-2 * (np.pi * OUTLINE_SMOOTHING * frequency) ** 2)
    return np.fft.irfft(np.fft.rfft(points, axis=0) * damping, len(points), axis=0)


def border(sample: Sample) -> float:
    outline = smooth_outline(sample).astype(np.float32)
    perimeter = cv2.arcLength(outline, closed=True)
    if perimeter < 4:
        raise Missing("The mask is only scattered pixels, without an outline.")
    return 4 * np.pi * cv2.contourArea(outline) / perimeter**2


def orientation(sample: Sample) -> float:
    """Degrees anticlockwise from the horizontal, from 0 to 180."""
    moments = sample.moments
    return float(np.degrees(-np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2).round(6) % 180)
