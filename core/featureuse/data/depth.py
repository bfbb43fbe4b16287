"""Images with more than 8 bits a channel, whose values Pillow would clip or cut short."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

PNG_16_BITS = (b"\x89PNG", 16)  # its first bytes, and byte 24
TIFF_BITS, TIFF_PHOTOMETRIC = 258, 262
MAY_BE_DEEP = (".png", ".tif", ".tiff", ".pgm", ".jp2")


@lru_cache(maxsize=500_000)
def file_is_deep(path: str, stamp: str) -> bool:
    if not path.lower().endswith(MAY_BE_DEEP):
        return False
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError):  # the decoder will say why
        if path.lower().endswith(".png"):  # many times faster than opening it, in a folder of 100,000
            return _is_deep_png(path)
        with Image.open(path) as image:
            return is_deep(image, path)
    return False


def _is_deep_png(path: str) -> bool:
    with Path(path).open("rb") as file:
        start = file.read(25)
    return len(start) == 25 and (start[:4], start[24]) == PNG_16_BITS


def is_deep(image: Image.Image, path: str) -> bool:
    if image.mode.startswith(("I", "F")):
        return True
    return _is_deep_png(path) if image.format == "PNG" else bool(np.max(_tags(image).get(TIFF_BITS, 8)) > 8)


def deep_values(image: Image.Image, path: str) -> np.ndarray:
    """(H, W) or (H, W, 3), as stored."""
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    import cv2  # of colour, Pillow keeps only the high byte

    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if values is None:
        raise ValueError("its 16-bit colours cannot be decoded")
    return values[..., ::-1]


def white_is_lowest(image: Image.Image) -> bool:
    """Pillow inverts such a TIFF only at 8 bits."""
    return _tags(image).get(TIFF_PHOTOMETRIC) == 0


def _tags(image: Image.Image) -> dict[int, int]:
    return getattr(image, "tag_v2", {})
