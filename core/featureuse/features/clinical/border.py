"""B of the ABCD rule: in how many eighths of the outline the pigment ends abruptly instead of fading out."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from featureuse._base.arrays import Bools, Ints, Pixels
from featureuse.features.clinical.lesion import RADIUS, STANDARD_SKIN, Plane, draw_line, read_at, to_lab, view
from featureuse.features.sample import Missing, Sample

SEGMENTS = 8
REACH = round(0.3 * RADIUS)  # searched on both sides of the outline, since masks are drawn tightly or loosely
CUT_WIDTH = round(0.1 * RADIUS)
# Within the cut's width, pigment must fall by a visible amount, and by much of all that it falls there.
LEAST_DROP = 13.0  # L*a*b* distance
LEAST_SHARE = 0.42
ABRUPT, GRADUAL, UNSEEN = (230, 0, 0), (90, 220, 255), (160, 160, 160)


@dataclass(frozen=True)
class Border:
    points: Plane  # (points, 2), along the outline
    segment: Ints  # of each point
    seen: Bools  # of each segment
    abrupt: Bools  # of each segment


def performance_of(sample: Sample) -> Border:
    lesion = sample.once(view)
    points, own_edge = lesion.outline()
    points = gaussian_filter1d(points, 3, axis=0, mode="wrap")
    tangent = gaussian_filter1d(points, 4, axis=0, order=1, mode="wrap")
    outward = tangent[:, ::-1] * [-1, 1] / np.maximum(np.hypot(*tangent.T), 1e-6)[:, None]
    across = points[:, None] + outward[:, None] * np.arange(-REACH, REACH + 1)[:, None]

    pigment = np.linalg.norm(lesion.lab - to_lab(STANDARD_SKIN[None, None]), axis=2)
    # Averaged along the outline, since a speck or a hair is not an edge.
    profiles = gaussian_filter1d(read_at(cv2.medianBlur(pigment, 3), across), 1.5, axis=0, mode="wrap")
    in_view = read_at(lesion.visible.astype(np.float32), across) > 0.99
    drops = (profiles[:, :-CUT_WIDTH] - profiles[:, CUT_WIDTH:]) * (in_view[:, :-CUT_WIDTH] & in_view[:, CUT_WIDTH:])
    whole_drop = np.where(in_view, profiles, 0).max(axis=1) - np.where(in_view, profiles, np.inf).min(axis=1)
    is_cut = own_edge & (drops.max(axis=1) > np.maximum(LEAST_DROP, LEAST_SHARE * whole_drop))

    # Counted from the major axis, so that the segments turn with the lesion.
    centre, angle = lesion.pose()
    x, y = (points - centre).T
    segment = np.floor((np.arctan2(y, x) - angle) * SEGMENTS / (2 * np.pi)).astype(np.intp) % SEGMENTS
    length, in_frame, cut = (np.bincount(segment, weights, SEGMENTS) for weights in (None, own_edge, is_cut))
    seen = in_frame > length / 4
    if not seen.any():
        raise Missing("The lesion fills the frame, so its border cannot be seen. Use an image with skin around it.")
    return Border(points, segment, seen, seen & (cut > in_frame / 2))


def border_segments(sample: Sample) -> float:
    return int(sample.once(performance_of).abrupt.sum())


def draw(sample: Sample) -> Pixels:
    """Abrupt segments in red, gradual ones in light blue, and those that the frame cuts off in grey."""
    lesion, border, canvas = sample.once(view), sample.once(performance_of), sample.image.copy()
    for run in np.split(np.arange(len(border.points)), np.flatnonzero(np.diff(border.segment)) + 1):
        segment = border.segment[run[0]]
        color = ABRUPT if border.abrupt[segment] else GRADUAL if border.seen[segment] else UNSEEN
        draw_line(canvas, lesion, border.points[run[1:-1] if len(run) > 4 else run], color)
    return canvas
