"""Images for display."""

import cv2
import numpy as np
from PIL import Image, ImageOps

from featureuse._base.arrays import Bools, Floats, Pixels
from featureuse.data.images import Source, read_image, read_mask, thumbnail
from featureuse.models.spec import Preprocessing

FOR, AGAINST = (255, 190, 0), (0, 110, 255)
HEAT_LEGEND = "Yellow speaks for the class, blue against it. Each map is scaled to its own peak."


def with_outline(image_path: str, mask_path: str | None, size: int = 320) -> Image.Image:
    """The image, small, with its mask's outline in white on black, which shows on any colour."""
    image = thumbnail(image_path, size)
    if mask_path is None:
        return image
    return outlined(image, read_mask(mask_path))


def outlined(image: Image.Image, lesion: Bools) -> Image.Image:
    mask = cv2.resize(lesion.view(np.uint8), image.size, interpolation=cv2.INTER_NEAREST_EXACT)
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    pixels = np.array(image)
    for shade, thickness in ((0, 2), (255, 1)):
        cv2.drawContours(pixels, contours, -1, (shade,) * 3, thickness, cv2.LINE_AA)
    return Image.fromarray(pixels)


def as_seen(image_path: Source, preprocessing: Preprocessing, size: int = 240) -> Image.Image:
    """The part of the image that a network gets, in its true proportions."""
    if not preprocessing.crop:
        return thumbnail(image_path, size)
    return ImageOps.contain(Image.fromarray(preprocessing.pixels(read_image(image_path))), (size, size))


def mask_as_seen(mask_path: str, preprocessing: Preprocessing) -> Bools:
    return preprocessing.pixels(Image.fromarray(read_mask(mask_path) * np.uint8(255))) > 127


def with_heat(image: Image.Image, heat: Floats, opacity: float = 0.7, peak: float | None = None) -> Image.Image:
    """The image fades to dark grey as the opacity rises, so that its own colours are not taken for the map's."""
    heat = np.asarray(cv2.GaussianBlur(cv2.resize(heat.astype(np.float32), image.size), (0, 0), 1), float)
    peak = peak or np.quantile(np.abs(heat), 0.998) or np.abs(heat).max() or 1
    weight = (np.abs(heat) / peak).clip(0, 1)[..., None]
    drawn = 0.45 * np.asarray(image.convert("L"))[..., None] * (1 - weight)
    drawn = drawn + weight * np.where(heat[..., None] > 0, FOR, AGAINST)
    mixed: Pixels = (1 - opacity) * np.asarray(image) + opacity * drawn
    return Image.fromarray(mixed.round().astype(np.uint8))
