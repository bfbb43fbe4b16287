"""Scorers of how the picture was taken, and of what surrounds the lesion."""

import cv2
import numpy as np
import pandas as pd

from featureuse._base.arrays import Pixels
from featureuse.data.images import read_mask
from featureuse.features.detection import patches, skin
from featureuse.features.options import Patches, Structures
from featureuse.features.sample import Missing, Sample

WORKING_WIDTH = 192  # the longer side, so that images of any size compare
BLACK = 0.15 * 255
DARK = 0.4  # of the brightness of the picture's bright parts
CORNER = 10  # pixels
STRUCTURES = ("pigment_network", "negative_network", "streaks", "milia_like_cyst", "globules")


def grey(sample: Sample) -> np.ndarray:
    """From 0 to 1, at the working size."""
    height, width = sample.image.shape[:2]
    size = [max(1, round(side * WORKING_WIDTH / max(height, width))) for side in (width, height)]
    return cv2.resize(
        cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY) * np.float32(1 / 255), size, interpolation=cv2.INTER_AREA
    )


def brightness(sample: Sample) -> float:
    return float(sample.once(grey).mean())


def contrast(sample: Sample) -> float:
    return float(sample.once(grey).std())


def fine_detail(sample: Sample) -> np.ndarray:
    return np.abs(cv2.Laplacian(sample.once(grey), cv2.CV_32F))


def sharpness(sample: Sample) -> float:
    """Relative to the brightness, which would otherwise scale it."""
    return float(np.sqrt(np.square(fine_detail(sample)).mean()) / max(brightness(sample), 0.01))


def dark_corner_pixels(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The dark pixels in the corners, and the corners: all beyond the largest ellipse that fits the frame."""
    values = sample.once(grey)
    down, across = (np.linspace(-1, 1, side) for side in values.shape)
    corners = down[:, None] ** 2 + across**2 > 1
    return corners & (values < DARK * np.quantile(values, 0.9)), corners


def dark_corners(sample: Sample) -> float:
    dark, corners = dark_corner_pixels(sample)
    return float(dark.sum() / max(corners.sum(), 1))


def ita(sample: Sample) -> float:
    angle = skin.ita(sample.image, sample.image_mask)
    if angle is None:
        raise Missing("Too little clear skin shows around the lesion.")
    return angle


def skin_corner(sample: Sample) -> bytes:
    corner = sample.image[:CORNER, :CORNER]
    if corner.shape[:2] != (CORNER, CORNER):
        raise Missing(f"The image is smaller than {CORNER} x {CORNER} pixels.")
    if (corner.max(axis=2) <= BLACK).mean() > 0.5:
        raise Missing("The top-left corner is black, and shows no skin.")
    return corner.tobytes()


def first_component(corners: pd.Series) -> pd.Series:
    """Fitted on all the corners given. Darker is higher."""
    known = corners.dropna()
    if known.empty:
        return pd.Series(np.nan, corners.index)
    pixels = np.frombuffer(b"".join(known), np.uint8).reshape(len(known), -1)
    chunks = np.array_split(pixels, 1 + len(pixels) // 4096)
    mean = pixels.mean(axis=0)
    direction = np.linalg.eigh(sum((chunk - mean).T @ (chunk - mean) for chunk in chunks))[1][:, -1]
    direction *= -1 if direction.sum() > 0 else 1
    values = np.concatenate([(chunk - mean) @ direction for chunk in chunks]).round(6)
    return pd.Series(values, known.index).reindex(corners.index)


def patch_mask(sample: Sample, options: Patches, path: str | None) -> Pixels:
    if options.folder is None:
        return patches.detect(sample.image)
    if path is None:
        raise Missing("No patch mask has this id. Add one, all black if the image has no patch.")
    return read_mask(path).view(np.uint8)


def patch_area(sample: Sample, options: Patches, path: str | None) -> float:
    mask = patch_mask(sample, options, path)
    return cv2.countNonZero(mask) / mask.size


def structure_masks(paths: list[str | None]) -> list[Pixels]:
    if lacking := [name for name, path in zip(STRUCTURES, paths, strict=True) if path is None]:
        raise Missing(f"There is no file ID_attribute_{lacking[0]}.png for this id. All five are needed.")
    return [read_mask(path).view(np.uint8) for path in paths if path]


def structures(sample: Sample, options: Structures, paths: list[str | None]) -> float:
    return sum(bool(mask.any()) for mask in structure_masks(paths))
