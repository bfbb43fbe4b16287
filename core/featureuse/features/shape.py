"""Scorers of the lesion's outline, measured on the mask's own pixels."""

import cv2
import numpy as np
from scipy import fft

from featureuse._base.arrays import Floats
from featureuse.features.sample import Missing, Sample

AXES = 360
SYMMETRIC_IOU = 0.9
RINGS = 64
DIRECTIONS = np.array([wave(np.arange(2 * AXES) * np.pi / AXES) for wave in (np.cos, np.sin)], np.float32)
OUTLINE_SMOOTHING = 1.5  # pixels; removes the staircase of a digital outline, which would lengthen it by 5%


def mirror_overlaps(sample: Sample) -> Floats:
    """The IoU of the mask with its mirror image, for each axis through its centroid.

    Axis k lies k / 2 degrees clockwise from the horizontal. In polar coordinates mirroring is a reversal and a shift,
    so one convolution along the angle gives all the overlaps.
    """
    x, y = sample.centroid
    distances = np.hypot(*(np.concatenate(sample.outlines)[:, 0] - (x, y)).T)
    # The disc that no outline enters overlaps itself wholly or not at all, so the rings start beyond it.
    inner, outer = max(distances.min() - 1, 0), distances.max() + 1
    disc = inner**2 / 2 * sample.shape[round(y), round(x)]
    width = (outer - inner) / RINGS
    radii = (inner + width * (np.arange(RINGS) + 0.5)).astype(np.float32)
    across, down = (
        radii[:, None] * direction + np.float32(start) for direction, start in zip(DIRECTIONS, (x, y), strict=True)
    )
    spectrum = fft.rfft(cv2.remap(sample.shape, across, down, cv2.INTER_NEAREST).astype(np.float32))
    weights = radii * np.float32(width / DIRECTIONS.shape[1])
    both = disc + fft.irfft(weights @ np.square(spectrum))[:: DIRECTIONS.shape[1] // AXES]
    return both / np.maximum(2 * (disc + weights @ spectrum[:, 0].real) - both, 1e-9)


def symmetric_axes(sample: Sample) -> list[int]:
    """The best pair of orthogonal symmetric axes, or the best single one, or none."""
    overlaps = sample.once(mirror_overlaps)
    pairs = np.minimum(overlaps[: AXES // 2], overlaps[AXES // 2 :])
    if pairs.max() > SYMMETRIC_IOU:
        return [int(pairs.argmax()), int(pairs.argmax()) + AXES // 2]
    return [int(overlaps.argmax())] if overlaps.max() > SYMMETRIC_IOU else []


def drawn_axes(draw: float) -> list[int]:
    return [int(draw * AXES / 2), int(draw * AXES / 2) + AXES // 2]


def random_symmetry(sample: Sample, options: object, draw: float) -> float:
    return float(sample.once(mirror_overlaps)[drawn_axes(draw)].prod())


def area(sample: Sample) -> float:
    return cv2.countNonZero(sample.mask) / sample.mask.size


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
