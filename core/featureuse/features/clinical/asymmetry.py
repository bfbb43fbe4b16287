"""A of the ABCD rule: across how many of two perpendicular axes the halves differ in outline, colour or texture."""

from dataclasses import dataclass

import cv2
import numpy as np

from featureuse._base.arrays import Pixels
from featureuse.features.clinical.lesion import RADIUS, Lesion, Plane, blur_within, draw_line, read_at, view
from featureuse.features.sample import Sample

AXES = 36
RINGS = 24
PATCH = 0.08 * RADIUS  # halves are compared by patches about this wide, not by pixels
# What counts as a visible difference between the halves, each on its own.
OUTLINE_TOLERANCE = 0.25  # 1 - IoU
COLOR_TOLERANCE = 12.0  # root mean square of the L*a*b* distance
TEXTURE_TOLERANCE = 0.62  # root mean square, in L*
LEAST_COMPARED = 0.4  # of the lesion, whose mirror image must be in the frame for an axis to count
SYMMETRIC, ASYMMETRIC = (90, 220, 255), (230, 0, 0)


@dataclass(frozen=True)
class Axes:
    """Two perpendicular axes. A mismatch above 1 is asymmetric."""

    centre: Plane
    angle: float  # of the first, in radians
    mismatch: tuple[float, float]

    @property
    def asymmetric(self) -> int:
        return sum(value > 1 for value in self.mismatch)


def appearance(lesion: Lesion) -> Plane:
    """(H, W, 4): the colour and the amount of texture of the patch around each pixel."""
    return blur_within(np.dstack([lesion.lab, lesion.texture]), lesion.core(), PATCH)


def differences(lesion: Lesion, looks: Plane, centre: Plane, angle: float) -> Plane:
    """(3, AXES): how the halves differ in outline, colour and texture; infinite where too little can be compared."""
    reach = np.hypot(*(np.argwhere(lesion.inside)[:, ::-1] - centre).T).max() + 1
    radii = (np.arange(RINGS) + 0.5) * reach / RINGS
    turns = angle + np.arange(2 * AXES) * np.pi / AXES
    points = centre + np.c_[np.cos(turns), np.sin(turns)][:, None] * radii[:, None]
    seen = read_at(lesion.visible.astype(np.float32), points) > 0.99
    coverage = read_at(lesion.coverage, points) * seen
    polar = read_at(looks, points)
    area = radii.astype(np.float32)

    def with_mirror(first: Plane, second: Plane) -> Plane:
        """For each axis, the integral of `first` times the mirror image of `second`."""
        pairs = (first * area).reshape(2 * AXES, -1) @ second.reshape(2 * AXES, -1).T
        rays = np.arange(2 * AXES)
        return pairs[rays, (2 * np.arange(AXES)[:, None] - rays) % (2 * AXES)].sum(axis=1)

    compared = with_mirror(coverage, seen.astype(np.float32))
    both = np.maximum(with_mirror(coverage, coverage), 1e-6)
    # Squared, so that half-covered pixels that match count as matching.
    outline = 2 * (with_mirror(coverage**2, seen.astype(np.float32)) - both) / np.maximum(2 * compared - both, 1e-6)
    squares = [
        2 * (with_mirror(coverage * channel**2, coverage) - with_mirror(coverage * channel, coverage * channel)) / both
        for channel in np.moveaxis(polar, 2, 0)
    ]
    found = np.array([outline, np.sqrt(np.maximum(sum(squares[:3]), 0)), np.sqrt(np.maximum(squares[3], 0))])
    return np.where(compared > LEAST_COMPARED * (coverage * area).sum(), found, np.inf)


def poses(lesion: Lesion) -> list[tuple[Plane, float]]:
    """Where the axes may cross, each with a first guess at their angle."""
    found = [lesion.pose()]
    points, own_edge = lesion.outline()
    # The frame shifts the centroid of a lesion that it cuts, but not the ellipse through the rest of the outline.
    if 0.4 < own_edge.mean() < 0.98 and own_edge.sum() > 20:
        centre, _, degrees = cv2.fitEllipse(points[own_edge].astype(np.float32))
        if np.hypot(*(centre - found[0][0])) < RADIUS / 2:
            found.append((np.array(centre), np.radians(degrees)))
    return found


def best_axes(sample: Sample) -> Axes:
    """The rule places the axes so that the score is lowest."""
    lesion = sample.once(view)
    looks = appearance(lesion)
    tolerances = np.array([[OUTLINE_TOLERANCE], [COLOR_TOLERANCE], [TEXTURE_TOLERANCE]])
    candidates = []
    for centre, angle in poses(lesion):
        # Differences that are each just tolerable add up to a visible one.
        mismatch = np.linalg.norm(differences(lesion, looks, centre, angle) / tolerances, axis=0)
        for step, (first, second) in enumerate(mismatch.reshape(2, -1).T.tolist()):
            candidates.append(Axes(centre, angle + step * np.pi / AXES, (first, second)))
    return min(candidates, key=lambda axes: (axes.asymmetric, sum(axes.mismatch)))


def asymmetry(sample: Sample) -> float:
    return sample.once(best_axes).asymmetric


def draw(sample: Sample) -> Pixels:
    """The outline in white, symmetric axes in light blue and asymmetric ones in red."""
    lesion, axes, canvas = sample.once(view), sample.once(best_axes), sample.image.copy()
    points, _ = lesion.outline()
    draw_line(canvas, lesion, np.vstack([points, points[:1]]), (255, 255, 255))
    for angle, mismatch in zip((axes.angle, axes.angle + np.pi / 2), axes.mismatch, strict=True):
        direction = np.array([np.cos(angle), np.sin(angle)])
        along = (points - axes.centre) @ direction
        ends = axes.centre + np.outer([along.min() - 4, along.max() + 4], direction)
        draw_line(canvas, lesion, ends, ASYMMETRIC if mismatch > 1 else SYMMETRIC)
    return canvas
