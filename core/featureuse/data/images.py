"""The one decoder of images and masks, for models, scorers and display alike."""

import errno
import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from featureuse._base.arrays import Bools, Pixels
from featureuse._base.errors import InputError
from featureuse._base.files import file_hash
from featureuse.data import arrays, depth, dicom
from featureuse.data.grey import GreyRange, extremes, unmarked

Source = Path | str | Pixels  # a file with any grey range, an item of an array file, or the image itself
AND = "\0"  # joins the files of one mask. No path holds it
MOST_MASK_COLOURS = 32  # more come from soft edges or from JPEG
SIXTEEN_BITS = GreyRange(0, 65535)


class Unreadable(InputError):
    """One file cannot be decoded. Work on the others goes on."""


class Unreachable(Unreadable):
    """The file is away, as on a lost drive. That says nothing about the image, so it is never remembered."""


def out_of_reach(path: str, error: Exception) -> Unreachable | None:
    if not isinstance(error, OSError) or error.errno in (None, errno.EACCES, errno.EINVAL, errno.EISDIR):
        return None
    return Unreachable(f"'{path}' cannot be reached ({error.strerror}). Bring it back, and run again.")


@contextmanager
def _opened(source: Source, least: int | None = None, *, stored: bool = False) -> Iterator[Image.Image]:
    """With 8 bits, unless the `stored` values are wanted."""
    if isinstance(source, np.ndarray):
        yield Image.fromarray(source)
        return
    path, grey = unmarked(str(source))
    name = Path(path).name
    try:
        if (pixels := arrays.item(path, grey)) is not None:
            yield Image.fromarray(pixels)
            return
        if dicom.is_dicom(path):
            yield Image.fromarray(dicom.values(path) if stored else dicom.pixels(path, grey))
            return
        with Image.open(path) as image:
            if least:
                image.draft(None, (least, least))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            if stored or not depth.is_deep(image, path):
                yield image
                return
            values = depth.deep_values(image, path)
            shown = (grey or GreyRange.around(*extremes(values))).eight_bits(values)
            yield Image.fromarray(255 - shown if depth.white_is_lowest(image) else shown)
    except UnidentifiedImageError:
        raise Unreadable(f"'{name}' is not an image. Replace or remove the file.") from None
    except Image.DecompressionBombError:
        raise Unreadable(f"'{name}' has too many pixels. Scale it down to under 170 megapixels.") from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or error
        damaged = Unreadable(f"'{name}' cannot be read ({cause}). Replace or remove the file.")
        raise out_of_reach(path, error) or damaged from None


def read_image(source: Source, least: int | None = None) -> Image.Image:
    """Upright 8-bit RGB. Transparent parts show on white. With `least`, a JPEG may come scaled down to that side."""
    with _opened(source, least) as image:
        if image.mode == "RGB":
            return image
        if image.has_transparency_data:
            return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
        return image.convert("RGB")


def read_mask(path: Path | str) -> Bools:
    """True where the mask is bright, coloured or, if parts of it are transparent, opaque; in any of its files."""
    first, *others = map(_read_mask, str(path).split(AND))
    if any(other.shape != first.shape for other in others):
        raise Unreadable(f"The several masks of '{Path(str(path).split(AND)[0]).name}' differ in size. Give them one.")
    return np.logical_or.reduce([first, *others]) if others else first


def _read_mask(path: str) -> Bools:
    with _opened(path, stored=True) as image:
        if image.has_transparency_data and np.ptp(alpha := np.asarray(image.convert("RGBA"))[..., 3]):
            values = alpha
        elif len(image.getbands()) > 1 or image.mode == "P":
            values = np.asarray(coloured := image.convert("RGB")).max(axis=2)
            colours = np.array([colour for _, colour in coloured.getcolors(MOST_MASK_COLOURS) or []])
            if len(colours) > 2 and np.ptp(colours, axis=1).any():  # a colour for each part, however dark
                return values > values.min()
        else:
            values = np.asarray(image.convert("L") if image.mode == "1" else image)
    peak = values.max()
    # Small numbers are part labels, and all count. Half the peak ignores soft edges and JPEG noise.
    return values > (0 if peak <= 16 and values.dtype.kind != "f" else peak // 2 if peak > 1 else peak / 2)


def stored_extremes(path: str) -> tuple[float, float]:
    """The lowest and the highest value of a file with more than 8 bits."""
    with _opened(path, stored=True) as image:
        return extremes(depth.deep_values(image, path))


def looks_like_a_mask(source: str) -> bool:
    """Black and at most one other level, but for soft edges and JPEG noise."""
    values = np.asarray(read_image(source).convert("L"))
    peak = int(values.max())
    at_the_ends = (values <= peak // 16) | (values >= peak - peak // 16)
    return bool(values.min() in (0, 255) and at_the_ends.mean() > 0.97)


def thumbnail(path: Source, size: int = 320) -> Image.Image:
    return ImageOps.contain(read_image(path, size), (size, size))


def files_of(sources: Iterable[Source]) -> list[str]:
    paths = (path for source in sources if not isinstance(source, np.ndarray) for path in str(source).split(AND))
    names = [unmarked(path)[0] for path in paths]
    return list({match[1] if (match := arrays.ITEM.fullmatch(name)) else name for name in names})


def content_hash(source: str) -> str:
    if AND in source:
        return "".join(map(content_hash, source.split(AND)))
    path, grey = unmarked(source)
    if (pixels := arrays.item(path, grey)) is None:
        # The full 16 bits add nothing, so that studies from before there were ranges keep their columns.
        return file_hash(Path(path)) + dicom.reading_of(path) + (grey.mark if grey and grey != SIXTEEN_BITS else "")
    return hashlib.sha256(f"{pixels.shape}".encode() + pixels.tobytes()).hexdigest()[:32]
