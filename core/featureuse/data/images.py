"""The one decoder of images and masks, for models, scorers and display alike."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from featureuse._base.arrays import Bools, Pixels
from featureuse._base.errors import InputError
from featureuse._base.files import file_hash
from featureuse.data import arrays

Source = Path | str | Pixels  # a file, an item of an array file, or the image itself


class Unreadable(InputError):
    """One file cannot be decoded. Work on the others goes on."""


@contextmanager
def _opened(source: Source, least: int | None = None) -> Iterator[Image.Image]:
    if isinstance(source, np.ndarray):
        yield Image.fromarray(source)
        return
    name = Path(source).name
    try:
        if (pixels := arrays.item(str(source))) is not None:
            yield Image.fromarray(pixels)
            return
        with Image.open(source) as image:
            if least:
                image.draft(None, (least, least))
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


def read_image(source: Source, least: int | None = None) -> Image.Image:
    """Upright 8-bit RGB. Transparent parts show on white. With `least`, a JPEG may come scaled down to that side."""
    with _opened(source, least) as image:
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


def thumbnail(path: Source, size: int = 320) -> Image.Image:
    return ImageOps.contain(read_image(path, size), (size, size))


def files_of(sources: Iterable[Source]) -> list[str]:
    names = [str(source) for source in sources if not isinstance(source, np.ndarray)]
    return list({match[1] if (match := arrays.ITEM.fullmatch(name)) else name for name in names})


def content_hash(source: str) -> str:
    if (pixels := arrays.item(source)) is None:
        return file_hash(Path(source))
    return hashlib.sha256(f"{pixels.shape}".encode() + pixels.tobytes()).hexdigest()[:32]
