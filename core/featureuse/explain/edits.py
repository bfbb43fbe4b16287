"""Edits that change one thing in an image, for measuring its causal effect on a score."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from featureuse._base.arrays import Pixels
from featureuse._base.methods import Method, MethodTable
from featureuse.explain import acquisition
from featureuse.explain.acquisition import eight_bits
from featureuse.features import photo
from featureuse.features.detection.patches import detect
from featureuse.features.sample import Missing, Sample

LOCAL = 0.4  # the share of the image up to which an edit counts as local
PATCH_COLORS = ((30, 110, 220), (40, 190, 90), (245, 215, 30), (250, 140, 20))


@dataclass(frozen=True, kw_only=True)
class Edit(Method[Callable[[Sample, float], Pixels]]):
    """Its code takes a sample and a strength, and returns the edited image or raises `Missing`."""

    strengths: tuple[float, ...] = (1,)
    unit: str = ""
    moves: tuple[str, ...] = ()  # the scorers whose value it changes
    graded: bool = False  # whether any strength can be had, so that it can follow a feature's range
    specialised: bool = False  # it fits only the modalities that list it
    name_in_list: str = ""  # as a thing, where its title is an order
    ends: tuple[str, str] = ("less", "more")  # what a negative and a positive strength make of an image
    gauge: Callable[[Sample], float] | None = None  # measures what it moves, where no feature does


@dataclass(frozen=True)
class Donor:
    """An image that has a feature, and its place there."""

    image: Pixels
    place: Pixels
    rng: np.random.Generator | None  # mirrors it at random. Without one, it stays where it is


@dataclass(frozen=True)
class Placement:
    """Where a feature lies. Each is slow to find, and is found only when it is asked for."""

    here: Callable[[], Pixels]
    donor: Callable[[], Donor]


@dataclass(frozen=True, kw_only=True)
class PlacedEdit(Method[Callable[[Sample, Placement], Pixels]]):
    """It moves any feature that has a place in the image, such as a ruler."""

    adds: bool  # then it is made in the images without the feature, and otherwise in those with it


EDITS: MethodTable[Edit | PlacedEdit] = MethodTable(
    "edit",
    PlacedEdit(
        name="paste",
        title="Paste it on images without it",
        description="It is cut from images that have it, and pasted on those that do not.",
        load=lambda: paste,
        adds=True,
    ),
    PlacedEdit(
        name="paint_out",
        title="Paint it out",
        description="Where it lies, the image is filled in from the surroundings.",
        load=lambda: paint_out,
        adds=False,
    ),
    Edit(
        name="paste_patch",
        title="Paste a patch",
        description="A coloured disc in the corner farthest from the $region.",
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
        name_in_list="Brightness",
        ends=("dark", "bright"),
        gauge=photo.brightness,
        strengths=(-30, -15, 15, 30),
        unit="Change in %",
        moves=("brightness",),
        graded=True,
    ),
    Edit(
        name="contrast",
        title="Change the contrast",
        description="Spreads every pixel out from the image's mean grey, or draws it in.",
        load=lambda: contrast,
        name_in_list="Contrast",
        ends=("pale", "harsh"),
        gauge=photo.contrast,
        strengths=(-40, -20, 20, 40),
        unit="Change in %",
        moves=("contrast",),
        graded=True,
    ),
    Edit(
        name="skin_tone",
        title="Change the skin tone",
        description="Lightens or darkens the skin around the lesion, and leaves the lesion as it is.",
        load=lambda: skin_tone,
        name_in_list="Skin tone",
        ends=("dark-skinned", "light-skinned"),
        strengths=(-12, -6, 6, 12),
        unit="Change of lightness, of 100",
        moves=("ita", "skin_color"),
        specialised=True,
        graded=True,
    ),
    Edit(
        name="sharpness",
        title="Blur or sharpen",
        description="Weakens or strengthens the fine detail.",
        load=lambda: sharpness,
        name_in_list="Sharpness",
        ends=("blurred", "sharp"),
        gauge=photo.sharpness,
        strengths=(-50, -25, 40, 80),
        unit="Change of fine detail in %",
        moves=("sharpness",),
        graded=True,
    ),
    Edit(
        name="dark_corners",
        title="Darken the corners",
        description="The shadow of a round lens or tube.",
        load=lambda: dark_corners,
        name_in_list="Dark corners",
        ends=("", "dark in the corners"),
        gauge=photo.dark_corners,
        strengths=(25, 50),
        unit="Share of the corners in %",
        moves=("dark_corners",),
        graded=True,
    ),
    Edit(
        name="colour_variety",
        title="Change the variety of colours",
        description="Spreads the $region's colours out from their mean, or draws them in.",
        load=lambda: colour_variety,
        name_in_list="Variety of colours",
        ends=("plain", "colourful"),
        strengths=(-50, -25, 50, 100),
        unit="Change in %",
        moves=("hue_variance", "color_volume"),
        specialised=True,
        graded=True,
    ),
    Edit(
        name="hide_lesion",
        title="Hide the $region",
        description="The $region takes the colour around it.",
        load=lambda: hide_lesion,
    ),
    Edit(
        name="hide_background",
        title="Hide the background",
        description="All but the $region takes the usual colour around it.",
        load=lambda: hide_background,
    ),
    Edit(
        name="symmetry",
        title="Mirror the $region",
        description="One half replaces the other, across the long axis and then the short one.",
        load=lambda: symmetry,
        strengths=(1, 2),
        unit="Axes",
        moves=("asymmetry", "symmetry_axes", "abcd_score"),
    ),
    Edit(
        name="colour_balance",
        title="Shift the colour balance",
        name_in_list="Colour balance",
        description="Warmer or cooler, as under another lamp.",
        load=lambda: acquisition.colour_balance,
        strengths=(-20, -10, 10, 20),
        unit="Red against blue, in %",
        ends=("cool", "warm"),
        gauge=acquisition.warmth,
        graded=True,
        specialised=True,
    ),
    Edit(
        name="noise",
        title="Add noise",
        name_in_list="Noise",
        description="The grain of a sensor in little light.",
        load=lambda: acquisition.noise,
        strengths=(3, 6),
        unit="Grey levels",
        ends=("", "grainy"),
        gauge=acquisition.grain,
        graded=True,
    ),
    Edit(
        name="compression",
        title="Compress it",
        name_in_list="Compression",
        description="Saved again as a JPEG.",
        load=lambda: acquisition.compression,
        strengths=(25, 50),
        unit="JPEG quality under 100",
    ),
    Edit(
        name="resolution",
        title="Lower the resolution",
        name_in_list="Resolution",
        description="Shrunk, and enlarged again.",
        load=lambda: acquisition.resolution,
        strengths=(-25, -50),
        unit="Change of width in %",
    ),
    Edit(
        name="zoom",
        title="Zoom in or out",
        name_in_list="Zoom",
        description="From nearer or farther. What comes into view is mirrored.",
        load=lambda: acquisition.zoom,
        strengths=(-20, -10, 10, 20),
        unit="Zoom in %",
    ),
    Edit(
        name="rotation",
        title="Turn it",
        name_in_list="Rotation",
        description="Around the middle.",
        load=lambda: acquisition.rotation,
        strengths=(-15, -7, 7, 15),
        unit="Degrees",
    ),
    Edit(
        name="hair",
        title="Add hair",
        name_in_list="Hair",
        description="Dark, curved hairs across the image.",
        load=lambda: acquisition.hair,
        strengths=(5, 15),
        unit="Hairs",
        specialised=True,
    ),
    Edit(
        name="ink",
        title="Add ink marks",
        name_in_list="Ink marks",
        description="Violet strokes around the middle.",
        load=lambda: acquisition.ink,
        strengths=(2, 4),
        unit="Marks",
        specialised=True,
    ),
    Edit(
        name="ruler",
        title="Add a ruler",
        name_in_list="Ruler",
        description="Black ticks along one edge.",
        load=lambda: acquisition.ruler,
        strengths=(10, 20),
        unit="Ticks",
        specialised=True,
    ),
    Edit(
        name="windowing",
        title="Change the window",
        name_in_list="Windowing",
        description="Lightens or darkens the middle greys.",
        load=lambda: acquisition.windowing,
        strengths=(-30, -15, 15, 30),
        unit="Change in %",
        ends=("dark", "bright"),
        gauge=photo.brightness,
        graded=True,
        specialised=True,
    ),
    Edit(
        name="text",
        title="Burn in text",
        name_in_list="Burnt-in text",
        description="Side markers, and words such as PORTABLE, in the corners.",
        load=lambda: acquisition.text,
        strengths=(1, 3),
        unit="Words",
        specialised=True,
    ),
    Edit(
        name="borders",
        title="Add black borders",
        name_in_list="Borders",
        description="Left and right, as a collimator leaves them.",
        load=lambda: acquisition.borders,
        strengths=(4, 8),
        unit="Share of the width in %",
        specialised=True,
    ),
    Edit(
        name="mirror",
        title="Mirror it",
        name_in_list="Mirrored",
        description="Left becomes right.",
        load=lambda: acquisition.mirror,
        strengths=(1,),
    ),
    Edit(
        name="shift",
        title="Shift it a little",
        name_in_list="Shifted",
        description="Sideways, by whole pixels.",
        load=lambda: acquisition.shift,
        strengths=(2,),
        unit="Share of the width in %",
    ),
)


def removes(name: str) -> bool:
    """Whether this edit takes a feature out of the images that really have it."""
    return not getattr(EDITS.get(name), "adds", True)


def paste(sample: Sample, placement: Placement) -> Pixels:
    try:
        spared = sample.image_mask
    except Missing:
        spared = None
    return transplant(sample.image, placement.donor(), spared)


def paint_out(sample: Sample, placement: Placement) -> Pixels:
    return painted_out(sample.image, placement.here())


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
    return painted_out(sample.image, patches)


def painted_out(image: Pixels, place: Pixels) -> Pixels:
    return cv2.inpaint(image, _grown(place), 3, cv2.INPAINT_TELEA)


def transplant(image: Pixels, donor: Donor, spared: Pixels | None = None) -> Pixels:
    """Of the ways to mirror it, the first that covers least of the mask `spared`."""
    # A real one's edge fades over a pixel or two, so its rim comes along.
    rim = cv2.dilate(donor.place.astype(np.float32), np.ones((3, 3), np.uint8))
    layers = donor.image, np.maximum(cv2.GaussianBlur(rim, (3, 3), 0), donor.place)
    pixels, weight = (cv2.resize(layer, image.shape[1::-1], interpolation=cv2.INTER_AREA) for layer in layers)
    order = donor.rng.permutation(4) if donor.rng else [0]
    ways = [np.s_[:: 1 - 2 * (way % 2), :: 1 - 2 * (way // 2)] for way in order]
    way = (
        ways[0] if spared is None else min(ways, key=lambda way: round((weight[way] * spared).sum() / weight.sum(), 1))
    )
    return (image + weight[way][..., None] * (pixels[way].astype(np.float32) - image)).round().astype(np.uint8)


def harmless(image: Pixels, edited: Pixels) -> Pixels:
    """An edit of the same size that adds nothing new to the image.

    A local one is matched by the image's own pixels from its other side, and a global one by shifting the image.
    """
    change = cv2.absdiff(image, edited)
    if (place := change.max(axis=2) > 2).mean() < LOCAL:
        return np.where(place[..., None], image[:, ::-1], image)
    for pixels in range(1, image.shape[1] // 20 + 2):
        shifted = cv2.copyMakeBorder(image, 0, 0, pixels, 0, cv2.BORDER_REFLECT)[:, :-pixels]
        if cv2.absdiff(image, shifted).mean() >= change.mean():
            break
    return np.ascontiguousarray(shifted)


def contrast(sample: Sample, percent: float) -> Pixels:
    """Towards grey, as Pillow and torchvision have it. Towards the mean colour would be far milder."""
    mean = cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY).mean()
    return eight_bits(mean + (sample.image - mean) * (1 + percent / 100))


def skin_tone(sample: Sample, lightness: float) -> Pixels:
    lab = cv2.cvtColor(sample.image * np.float32(1 / 255), cv2.COLOR_RGB2Lab)
    lab = lab + np.array([lightness, 0, -lightness / 2], np.float32)  # melanin makes skin yellower as well as darker
    toned = eight_bits(255 * cv2.cvtColor(lab, cv2.COLOR_Lab2RGB))
    return _blend(sample.image, toned, 1 - sample.image_mask)


def sharpness(sample: Sample, percent: float) -> Pixels:
    smooth = cv2.GaussianBlur(sample.image.astype(np.float32), (0, 0), max(1, min(sample.image.shape[:2]) / 100))
    return eight_bits(smooth + (sample.image - smooth) * (1 + percent / 100))


def dark_corners(sample: Sample, percent: float) -> Pixels:
    down, across = (np.linspace(-1, 1, side) for side in sample.image.shape[:2])
    distance = down[:, None] ** 2 + across**2
    dark = distance >= np.quantile(distance[distance > 1], 1 - min(percent, 100) / 100)
    return _blend(sample.image, sample.image // 12, dark)


def colour_variety(sample: Sample, percent: float) -> Pixels:
    lab = cv2.cvtColor(sample.image * np.float32(1 / 255), cv2.COLOR_RGB2Lab)
    mean = lab[sample.image_mask > 0].mean(axis=0)[1:]
    lab[..., 1:] = mean + (lab[..., 1:] - mean) * (1 + percent / 100)
    return _blend(sample.image, eight_bits(255 * cv2.cvtColor(lab, cv2.COLOR_Lab2RGB)), sample.image_mask)


def hue(sample: Sample, degrees: float) -> Pixels:
    hsv = cv2.cvtColor(sample.image * np.float32(1 / 255), cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + degrees) % 360
    return (255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)).round().astype(np.uint8)


def brightness(sample: Sample, percent: float) -> Pixels:
    return eight_bits(sample.image * (1 + percent / 100))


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
            cv2.warpAffine(layer, matrix, mask.shape[::-1], borderMode=cv2.BORDER_REFLECT) for layer in (image, mask)
        )
        half = (columns - centre[0]) * normal[0] + (rows - centre[1]) * normal[1] > 0
        image, mask = _blend(image, mirrored, _grown(mask | its_mask) * half), np.where(half, its_mask, mask)
    return image


def _skin(sample: Sample) -> Pixels:
    outside = sample.image[sample.image_mask == 0]
    if len(outside) < 0.02 * sample.image_mask.size:
        raise Missing("The mask fills the image, so there is nothing around it to take a colour from.")
    return np.median(outside, axis=0)


def _grown(mask: Pixels) -> Pixels:
    side = 2 * max(1, round(min(mask.shape) / 60)) + 1
    return cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))


def _blend(image: Pixels, other: Pixels, where: Pixels) -> Pixels:
    """With a soft edge, since a sharp one is itself something to react to."""
    weight = cv2.GaussianBlur(where.astype(np.float32), (0, 0), min(where.shape) / 150)[..., None]
    return (image * (1 - weight) + other * weight).round().astype(np.uint8)
