"""Images for display."""

import cv2
import numpy as np
from PIL import Image

from featureuse.data.images import read_mask, thumbnail


def with_outline(image_path: str, mask_path: str | None, size: int = 320) -> Image.Image:
    """The image, small, with its mask's outline in white on black, which shows on any colour."""
    image = thumbnail(image_path, size)
    if mask_path is None:
        return image
    mask = cv2.resize(read_mask(mask_path).view(np.uint8), image.size, interpolation=cv2.INTER_NEAREST_EXACT)
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    pixels = np.array(image)
    for shade, thickness in ((0, 2), (255, 1)):
        cv2.drawContours(pixels, contours, -1, (shade,) * 3, thickness, cv2.LINE_AA)
    return Image.fromarray(pixels)
