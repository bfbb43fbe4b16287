"""The lesion at a standard size, without hair, and recoloured as if it lay on a standard skin."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from featureuse._base.arrays import Bools, Pixels
from featureuse.features.sample import Missing, Sample

Plane = NDArray[Any]  # floating point, which OpenCV's type hints cannot say
Color = tuple[int, int, int]

RADIUS = 40  # of a disc with the lesion's area, in the view's pixels
MARGIN = 0.5  # skin kept around the lesion, in radii
LONGEST_SIDE = 320  # bounds the view of a thin or scattered mask
SMALLEST_VIEW = 200  # lesion pixels; fewer are left only of a line or of specks
STANDARD_SKIN = np.array([215, 175, 155], np.float32)  # L*a*b* 74, 11, 16
LEAST_SKIN = 0.1  # of the view; less is mostly the shadow at the rim of the lens
HAIR_LENGTH = 11
HAIR_CONTRAST = 0.06
DARK_CORNER = 0.45  # of the brightness of the image's bright parts
CORNERS = [0, 0, -1, -1], [0, -1, 0, -1]


@dataclass(frozen=True)
class Lesion:
    lab: Plane  # (H, W, 3), CIE L*a*b*
    texture: Plane  # how far lightness departs from its neighbourhood
    coverage: Plane  # the share of each pixel under the mask
    visible: Bools  # not in a dark corner
    inside: Bools  # visible lesion
    box: tuple[int, int, int, int]  # left, top, right and bottom in the image

    def to_image(self, points: Plane) -> Plane:
        """(..., 2) points of the view, as points of the image."""
        left, top, right, bottom = self.box
        height, width = self.inside.shape
        return (points + 0.5) * [(right - left) / width, (bottom - top) / height] + [left, top] - 0.5

    def pose(self) -> tuple[Plane, float]:
        """The centroid, and the angle of the major axis in radians."""
        m = cv2.moments(self.coverage * self.visible)
        return np.array([m["m10"], m["m01"]]) / m["m00"], float(np.arctan2(2 * m["mu11"], m["mu20"] - m["mu02"]) / 2)

    def core(self) -> Bools:
        """The lesion without its rim: the step to the skin is neither a colour nor a texture of the lesion."""
        return cv2.erode(self.inside.view(np.uint8), disc(5)) > 0

    def outline(self) -> tuple[Plane, Bools]:
        """The largest part's contour as (points, 2), and which points are its own edge rather than the frame's."""
        contours, _ = cv2.findContours(self.inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        points: Plane = max(contours, key=cv2.contourArea)[:, 0]
        clear = cv2.erode(self.visible.view(np.uint8), disc(5), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        return points.astype(float), clear[points[:, 1], points[:, 0]] > 0


@cache
def disc(diameter: int) -> Pixels:
    y, x = np.indices((diameter, diameter)) - diameter // 2
    return (np.hypot(x, y) <= diameter / 2).astype(np.uint8)


def to_lab(rgb: Plane) -> Plane:
    return cv2.cvtColor((rgb / 255).clip(0, 1).astype(np.float32), cv2.COLOR_RGB2Lab)


def blur_within(values: Plane, region: Bools, sigma: float) -> Plane:
    """A blur of (H, W, channels) that lets nothing in from outside the region."""
    weight = region.astype(np.float32)
    total = cv2.GaussianBlur(values * weight[..., None], (0, 0), sigma).reshape(values.shape)
    return total / np.maximum(cv2.GaussianBlur(weight, (0, 0), sigma), 1e-6)[..., None]


def read_at(values: Plane, points: Plane) -> Plane:
    """Interpolated at (rows, columns, 2) points; 0 beyond the edge."""
    return cv2.remap(values, points[..., 0].astype(np.float32), points[..., 1].astype(np.float32), cv2.INTER_LINEAR)


def resample(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    width = pixels.shape[1]
    if width <= size[0]:
        return cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)
    # Averaging 16 samples a pixel is as good as averaging all of 30 megapixels, and a whole factor is much faster.
    factor = min(4, -(-width // size[0]))
    samples = cv2.resize(pixels, (factor * size[0], factor * size[1]), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(samples, size, interpolation=cv2.INTER_AREA)


def crop(sample: Sample) -> tuple[Pixels, Plane, tuple[int, int, int, int]]:
    """The image and the mask's coverage around the lesion, and where in the image that is."""
    mask, image = sample.mask, sample.image
    mask_size, image_size = np.array(mask.shape[1::-1]), np.array(image.shape[1::-1])
    stretch = image_size / mask_size
    radius = np.sqrt(cv2.countNonZero(mask) * stretch.prod() / np.pi)
    left, top, width, height = cv2.boundingRect(np.concatenate(sample.outlines))
    start = np.floor(np.array([left, top]) * stretch - MARGIN * radius).clip(0).astype(int)
    stop = np.ceil(np.array([left + width, top + height]) * stretch + MARGIN * radius).clip(1, image_size).astype(int)
    scale = min(RADIUS / radius, LONGEST_SIDE / (stop - start).max())
    size = max(1, round((stop - start)[0] * scale)), max(1, round((stop - start)[1] * scale))
    (x0, y0), (x1, y1) = np.round([start / stretch, stop / stretch]).astype(int)
    coverage = resample(mask[y0:y1, x0:x1] * 255, size) * np.float32(1 / 255)
    box = int(start[0]), int(start[1]), int(stop[0]), int(stop[1])
    return resample(image[box[1] : box[3], box[0] : box[2]], size), coverage, box


def field_of_view(sample: Sample, box: tuple[int, int, int, int], size: tuple[int, int]) -> Bools:
    """False in the dark corners that a dermatoscope's tube leaves."""
    side = 96
    brightness = cv2.resize(sample.image, (side, side), interpolation=cv2.INTER_NEAREST).max(axis=2)
    lesion = cv2.resize(sample.mask, (side, side), interpolation=cv2.INTER_NEAREST) > 0
    dark = cv2.medianBlur(brightness, 3) < DARK_CORNER * np.percentile(brightness, 90)
    # What is dark under the mask is pigment, unless the mask was drawn right over a ring of dark corners.
    is_ringed = dark[CORNERS].all() and lesion[CORNERS].any()
    dark &= ~lesion | (is_ringed & (np.hypot(*(np.indices(dark.shape) - side / 2)) > side / 2))
    _, parts = cv2.connectedComponents(dark.view(np.uint8))
    corners = parts[CORNERS]
    if not corners.any():
        return np.ones(size[::-1], bool)
    hidden = cv2.dilate(np.isin(parts, corners[corners > 0]).view(np.uint8), disc(7))
    height, width = sample.image.shape[:2]
    columns = np.linspace(box[0], box[2] - 1, size[0]) * side / width
    rows = np.linspace(box[1], box[3] - 1, size[1]) * side / height
    return hidden[np.ix_(rows.astype(int), columns.astype(int))] == 0


@cache
def strokes() -> list[Pixels]:
    """Straight pieces of hair, in every direction."""
    middle = HAIR_LENGTH // 2
    steps = np.linspace(-middle, middle, 2 * HAIR_LENGTH)
    found = []
    for angle in np.linspace(0, np.pi, 12, endpoint=False):
        rows, columns = middle + np.outer([np.sin(angle), np.cos(angle)], steps).round().astype(int)
        found.append(np.zeros((HAIR_LENGTH, HAIR_LENGTH), np.uint8))
        found[-1][rows, columns] = 1
    return found


def without_hair(rgb: Pixels) -> Pixels:
    """Thin, straight, dark lines are painted over. Dots and a pigment network stay."""
    closed = cv2.morphologyEx(rgb, cv2.MORPH_CLOSE, disc(5))
    # Brown pigment is faintest in the red channel, and hair is not.
    thin = (closed[..., 0] * (1 - HAIR_CONTRAST) > rgb[..., 0]).view(np.uint8)
    straight = np.max([cv2.morphologyEx(thin, cv2.MORPH_OPEN, stroke) for stroke in strokes()], axis=0)
    return cv2.copyTo(closed, cv2.dilate(straight, disc(5)), rgb.copy())


def brightest(pixels: Pixels, share: float) -> Plane:
    """The typical colour of the brightest share of (pixels, 3)."""
    brightness = pixels @ np.ones(3, np.float32)
    return np.maximum(np.median(pixels[brightness >= np.quantile(brightness, 1 - share)], axis=0), 1)


def skin_color(rgb: Pixels, covered: Bools, visible: Bools) -> Plane:
    around = visible & (cv2.dilate(covered.view(np.uint8), disc(7)) == 0)
    if around.sum() >= LEAST_SKIN * visible.sum():
        return brightest(rgb[around], 0.5)
    # The lesion all but fills the frame. What is palest gives the exposure, but its tint is only half trusted.
    gain = brightest(rgb[visible], 0.05) / STANDARD_SKIN
    return STANDARD_SKIN * np.sqrt(gain * gain.mean())


def view(sample: Sample) -> Lesion:
    """Call as `sample.once(view)`."""
    rgb, coverage, box = crop(sample)
    covered = coverage > 0.5
    visible = field_of_view(sample, box, (rgb.shape[1], rgb.shape[0]))
    inside = covered & visible
    if cv2.countNonZero(cv2.erode(inside.view(np.uint8), disc(5))) < SMALLEST_VIEW or min(inside.shape) < 5:
        raise Missing("The mask is only a line or scattered specks. Fill the lesion in white on black.")
    rgb = without_hair(rgb)
    # Scaling each channel undoes the lamp's colour and the exposure.
    lab = to_lab(rgb * (STANDARD_SKIN / skin_color(rgb, covered, visible)).astype(np.float32))
    # Detail finer than this band depends on the camera's resolution.
    lightness = np.ascontiguousarray(lab[..., 0])
    texture = np.abs(cv2.GaussianBlur(lightness, (0, 0), 1) - cv2.GaussianBlur(lightness, (0, 0), 2))
    return Lesion(lab, texture, coverage, visible, inside, box)


def draw_line(canvas: Pixels, lesion: Lesion, points: Plane, color: Color) -> None:
    """A line through (points, 2) of the view, on the image."""
    thickness = max(1, round(max(canvas.shape) / 250))
    sixteenths = (lesion.to_image(points) * 16).round().astype(np.int32)
    cv2.polylines(canvas, [sixteenths], False, color, thickness, cv2.LINE_AA, shift=4)
