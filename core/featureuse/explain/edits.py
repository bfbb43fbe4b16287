"""Edits that change one thing in an image, for measuring its causal effect on a score."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from featureuse._base.arrays import Pixels
from featureuse._base.methods import Method, MethodTable
from featureuse.features.detection.patches import detect
from featureuse.features.sample import Missing, Sample

PATCH_COLORS = ((30, 110, 220), (40, 190, 90), (245, 215, 30), (250, 140, 20))


@dataclass(frozen=True, kw_only=True)
class Edit(Method[Callable[[Sample, float], Pixels]]):
    """Its code takes a sample and a strength, and returns the edited image or raises `Missing`."""

    strengths: tuple[float, ...] = (1,)
    unit: str = ""


EDITS = MethodTable(
    "edit",
    Edit(
        name="paste_patch",
        title="Paste a patch",
        description="A coloured disc in the corner farthest from the lesion.",
        load=lambda: paste_patch,
        strengths=(1, 2, 4, 8),
        unit="Patch, % of the image",
    ),
    Edit(
        name="remove_patch",
        title="Remove patches",
        description="Detected patches are filled in from their surroundings.",
        load=lambda: remove_patch,
    ),
    Edit(
        name="hue",
        title="Shift the hue",
        description="Turns every colour.",
        load=lambda: hue,
        strengths=(-30, -15, 15, 30),
        unit="Degrees",
    ),
    Edit(
        name="brightness",
        title="Change the brightness",
        description="Scales every pixel.",
        load=lambda: brightness,
        strengths=(-30, -15, 15, 30),
        unit="Change in %",
    ),
    Edit(
        name="hide_lesion",
        title="Hide the lesion",
        description="The lesion takes the colour of the skin around it.",
        load=lambda: hide_lesion,
    ),
    Edit(
        name="hide_background",
        title="Hide the background",
        description="All but the lesion takes the skin's usual colour.",
        load=lambda: hide_background,
    ),
    Edit(
        name="symmetry",
        title="Mirror the lesion",
        description="One half replaces the other, across the long axis and then the short one.",
        load=lambda: symmetry,
        strengths=(1, 2),
        unit="Axes",
    ),
)


def paste_patch(sample: Sample, percent: float) -> Pixels:
    height, width = sample.image.shape[:2]
    radius = np.sqrt(percent / 100 * height * width / np.pi)
    rng = np.random.default_rng(zlib.crc32(sample.id.encode()))
    color, corners = PATCH_COLORS[rng.integers(len(PATCH_COLORS))], rng.permutation([(0, 0), (0, 1), (1, 0), (1, 1)])
    try:
        lesion = sample.image_mask
    except Missing:
        lesion = np.zeros((height, width), np.uint8)
    # The corner is the same at every strength.
    covered = [lesion[:: 1 - 2 * low, :: 1 - 2 * right][: height // 3, : width // 3].sum() for right, low in corners]
    centre = np.abs(corners[np.argmin(covered)] * (width, height) - radius)
    return cv2.circle(sample.image.copy(), centre.round().astype(int).tolist(), round(radius), color, -1, cv2.LINE_AA)


def remove_patch(sample: Sample, _: float) -> Pixels:
    if not (patches := detect(sample.image)).any():
        raise Missing("No patch was found in the image.")
    return cv2.inpaint(sample.image, _grown(patches), 3, cv2.INPAINT_TELEA)


def hue(sample: Sample, degrees: float) -> Pixels:
    hsv = cv2.cvtColor(sample.image * np.float32(1 / 255), cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + degrees) % 360
    return (255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)).round().astype(np.uint8)


def brightness(sample: Sample, percent: float) -> Pixels:
    return (sample.image * (1 + percent / 100)).round().clip(0, 255).astype(np.uint8)


def hide_lesion(sample: Sample, _: float) -> Pixels:
    return _blend(sample.image, _skin(sample), _grown(sample.image_mask))


def hide_background(sample: Sample, _: float) -> Pixels:
    return _blend(sample.image, _skin(sample), 1 - _grown(sample.image_mask))


def symmetry(sample: Sample, axes: float) -> Pixels:
    image, mask = sample.image, sample.image_mask
    moments = cv2.moments(mask, binaryImage=True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    long_axis = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    rows, columns = np.indices(mask.shape)
    for angle in (long_axis, long_axis + np.pi / 2)[: int(axes)]:
        normal = np.array([-np.sin(angle), np.cos(angle)])
        mirror = np.eye(2) - 2 * np.outer(normal, normal)
        matrix = np.c_[mirror, centre - mirror @ centre]
        mirrored, its_mask = (
            cv2.warpAffine(one, matrix, mask.shape[::-1], borderMode=cv2.BORDER_REFLECT) for one in (image, mask)
        )
        half = (columns - centre[0]) * normal[0] + (rows - centre[1]) * normal[1] > 0
        image, mask = _blend(image, mirrored, _grown(mask | its_mask) * half), np.where(half, its_mask, mask)
    return image


def _skin(sample: Sample) -> Pixels:
    outside = sample.image[sample.image_mask == 0]
    if len(outside) < 0.02 * sample.image_mask.size:
        raise Missing("The lesion fills the image, so there is no skin to take a colour from.")
    return np.median(outside, axis=0)


def _grown(mask: Pixels) -> Pixels:
    side = 2 * max(1, round(min(mask.shape) / 60)) + 1
    return cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))


def _blend(image: Pixels, other: Pixels, where: Pixels) -> Pixels:
    """With a soft edge, since a sharp one is itself something to react to."""
    weight = cv2.GaussianBlur(where.astype(np.float32), (0, 0), min(where.shape) / 150)[..., None]
    return (image * (1 - weight) + other * weight).round().astype(np.uint8)
