"""The one decoder of images and masks, for models, scorers and display alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from featureuse._base.arrays import Bools
from featureuse._base.errors import InputError


class Unreadable(InputError):
    """One file cannot be decoded. Work on the others goes on."""


@contextmanager
def _opened(path: Path | str) -> Iterator[Image.Image]:
    name = Path(path).name
    try:
        with Image.open(path) as image:
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            yield image
    except UnidentifiedImageError:
        raise Unreadable(f"'{name}' is not an image. Replace or remove the file.") from None
    except Image.DecompressionBombError:
        raise Unreadable(f"'{name}' has too many pixels. Scale it down to under 170 megapixels.") from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Unreadable(f"'{name}' cannot be read ({cause}). Replace or remove the file.") from None


def read_image(path: Path | str) -> Image.Image:
    """Upright 8-bit RGB. Transparent parts show on white."""
    with _opened(path) as image:
        if image.mode == "RGB":
            return image
        if image.mode.startswith("I") or image.mode == "F":
            # Pillow would clip these to white.
            values = np.asarray(image, np.float32)
            full = 1.0 if image.mode == "F" and values.max() <= 1 else 255.0 if image.mode == "F" else 65535.0
            return Image.fromarray((values.clip(0, full) * (255 / full)).round().astype(np.uint8)).convert("RGB")
        if image.has_transparency_data:
            return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
        return image.convert("RGB")


def read_mask(path: Path | str) -> Bools:
    """True where the mask is bright or, if parts of it are transparent, opaque. A palette's colours count."""
    with _opened(path) as image:
        if image.has_transparency_data and np.ptp(alpha := np.asarray(image.convert("RGBA"))[..., 3]):
            values = alpha
        elif len(image.getbands()) > 1:
            values = np.asarray(image.convert("RGB")).max(axis=2)
        else:
            values = np.asarray(image.convert("L") if image.mode in ("P", "1") else image)
    peak = values.max()
    # Small numbers are part labels, and all count. Half the peak ignores soft edges and JPEG noise.
    return values > (0 if peak <= 16 and values.dtype.kind != "f" else peak // 2 if peak > 1 else peak / 2)


def thumbnail(path: Path | str, size: int = 320) -> Image.Image:
    return ImageOps.contain(read_image(path), (size, size))
