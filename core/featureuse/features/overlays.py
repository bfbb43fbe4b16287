"""What a scorer measured, drawn on the image. Each function takes what its scorer takes, and returns RGB."""

import cv2
import numpy as np

from featureuse._base.arrays import Pixels
from featureuse.data.coco import Annotated
from featureuse.features import color, digits, frame, objects, photo, regions, shape
from featureuse.features.detection import skin
from featureuse.features.options import Color, FeatureOptions, Object, Patches, Region, Structures
from featureuse.features.sample import Sample, resized_mask

SIDE = 400
MARK = (0, 230, 255)
SWATCHES = {
    "white": (255, 255, 255),
    "red": (230, 0, 30),
    "light brown": (225, 160, 70),
    "dark brown": (110, 55, 10),
    "blue-grey": (80, 120, 230),
    "black": (0, 0, 0),
}


def _resized(pixels: Pixels, like: Sample, interpolation: int = cv2.INTER_AREA) -> Pixels:
    height, width = like.image.shape[:2]
    size = [max(1, side * SIDE // max(height, width)) for side in (width, height)]
    return cv2.resize(pixels, size, interpolation=interpolation if max(height, width) > SIDE else cv2.INTER_LINEAR)


def picture(sample: Sample) -> Pixels:
    return _resized(sample.image, sample)


def _outlined(canvas: Pixels, mask: np.ndarray) -> Pixels:
    contours, _ = cv2.findContours(
        resized_mask(mask.astype(np.uint8), *canvas.shape[:2]), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
    )
    for ink, thickness in (((0, 0, 0), 3), (MARK, 1)):
        cv2.drawContours(canvas, contours, -1, ink, thickness, cv2.LINE_AA)
    return canvas


def _spotlit(sample: Sample, mask: np.ndarray) -> Pixels:
    """Everything outside the mask is dimmed."""
    canvas = picture(sample)
    canvas[resized_mask(mask.astype(np.uint8), *canvas.shape[:2]) == 0] //= 3
    return _outlined(canvas, mask)


def _with_axes(sample: Sample, degrees: list[float]) -> Pixels:
    """Angles run clockwise from the horizontal, on the mask's own pixels."""
    canvas = outline(sample)
    scale = np.array(canvas.shape[1::-1]) / sample.mask.shape[::-1]
    for angle in np.radians(degrees):
        reach = np.array([np.cos(angle), np.sin(angle)]) * sum(sample.mask.shape)
        ends = [((sample.centroid + sign * reach) * scale).astype(int).tolist() for sign in (-1, 1)]
        for ink, thickness in (((0, 0, 0), 4), ((255, 255, 255), 2)):
            cv2.line(canvas, ends[0], ends[1], ink, thickness, cv2.LINE_AA)
    return canvas


def outline(sample: Sample) -> Pixels:
    return _outlined(picture(sample), sample.mask)


def lesion(sample: Sample) -> Pixels:
    return _spotlit(sample, sample.mask)


def symmetry(sample: Sample) -> Pixels:
    return _with_axes(sample, [axis * 180 / shape.AXES for axis in shape.symmetric_axes(sample)])


def random_axes(sample: Sample, options: FeatureOptions, draw: float) -> Pixels:
    return _with_axes(sample, [axis * 180 / shape.AXES for axis in shape.drawn_axes(draw)])


def orientation(sample: Sample) -> Pixels:
    return _with_axes(sample, [-shape.orientation(sample)])


def _color_regions(sample: Sample, boxes: dict[str, color.Box]) -> Pixels:
    painted = cv2.cvtColor(cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    hsv = color.to_hsv(sample.image)
    grow = np.ones((1 + 2 * (max(hsv.shape) // SIDE),) * 2, np.uint8)  # one pixel counts, so it must show
    found = []
    for name, box in boxes.items():
        if (region := cv2.dilate(color.in_box(hsv, box) * sample.image_mask, grow) > 0).any():
            painted[region] = SWATCHES[name]
            found.append(name)
    canvas = _outlined(_resized(painted, sample), sample.mask)
    for line, name in enumerate(found):  # the legend
        left, top = line % 2 * canvas.shape[1] // 2, line // 2 * 28
        cv2.rectangle(canvas, (left, top), (left + canvas.shape[1] // 2, top + 27), SWATCHES[name], -1)
        ink = (0, 0, 0) if sum(SWATCHES[name]) > 440 else (255, 255, 255)
        cv2.putText(canvas, name, (left + 6, top + 21), cv2.FONT_HERSHEY_SIMPLEX, 0.8, ink, 2, cv2.LINE_AA)
    return canvas


def colors(sample: Sample) -> Pixels:
    return _color_regions(sample, color.STRICT)


def relaxed_colors(sample: Sample) -> Pixels:
    return _color_regions(sample, color.RELAXED)


def digit(sample: Sample) -> Pixels:
    return cv2.cvtColor(
        cv2.resize(digits.shrunk_mask(sample), (280, 280), interpolation=cv2.INTER_NEAREST), cv2.COLOR_GRAY2RGB
    )


def clear_skin(sample: Sample) -> Pixels:
    return _spotlit(sample, skin.clear_skin(sample.image, sample.image_mask))


def corner(sample: Sample) -> Pixels:
    mask = np.zeros(sample.image.shape[:2], np.uint8)
    mask[: photo.CORNER, : photo.CORNER] = 1
    return _outlined(picture(sample), mask)


def dark_corners(sample: Sample) -> Pixels:
    return _outlined(picture(sample), photo.dark_corner_pixels(sample)[0])


def padding(sample: Sample) -> Pixels:
    return _outlined(picture(sample), sample.once(frame.padded).view(np.uint8))


def grey(sample: Sample) -> Pixels:
    return cv2.cvtColor(cv2.cvtColor(picture(sample), cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def fine_detail(sample: Sample) -> Pixels:
    return cv2.cvtColor(
        _resized(cv2.convertScaleAbs(photo.fine_detail(sample), alpha=1500), sample), cv2.COLOR_GRAY2RGB
    )


def patches(sample: Sample, options: Patches, path: str | None) -> Pixels:
    return _outlined(picture(sample), photo.patch_mask(sample, options, path))


def structures(sample: Sample, options: Structures, paths: list[str | None]) -> Pixels:
    canvas = picture(sample)
    for mask in photo.structure_masks(paths):
        _outlined(canvas, mask)
    return canvas


def own_color(sample: Sample, options: Color, points: regions.Points) -> Pixels:
    """Pixels of the colour keep it. All others are grey."""
    place = regions.color_place(sample, options, points)
    matches = np.zeros(place.shape, bool)
    matches[place] = regions.color_matches(sample, options, place)[1]
    faded = cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY)[..., None] // 2
    canvas = _resized(np.where(matches[..., None], sample.image, faded), sample)
    return canvas if options.where == "image" else _outlined(canvas, place)


def region(sample: Sample, options: Region, path: str | None) -> Pixels:
    return _spotlit(sample, regions.region_place(sample, options, path))


def coco_object(sample: Sample, options: Object, annotated: Annotated | None) -> Pixels:
    return _spotlit(sample, objects.object_mask(annotated))
