"""Scorers of what any image has: a size, a shape, padding and a file. They often give away its source."""

from pathlib import Path

import numpy as np

from featureuse._base.arrays import Bools
from featureuse.data import arrays
from featureuse.data.grey import unmarked
from featureuse.features.sample import Missing, Sample

FLAT = 4  # grey levels. JPEG leaves about this much noise in a plain bar


def image_size(sample: Sample) -> float:
    """In megapixels."""
    height, width = sample.image.shape[:2]
    return height * width / 1e6


def aspect_ratio(sample: Sample) -> float:
    height, width = sample.image.shape[:2]
    return width / height


def padded(sample: Sample) -> Bools:
    """The whole rows and columns, from each edge inwards, that have the one colour of that edge."""
    image = sample.image
    bars = []
    for axis in (1, 0):
        lowest, highest = image.min(axis=axis).astype(int), image.max(axis=axis).astype(int)
        ends = []
        for order in (slice(None), slice(None, None, -1)):
            spread = np.maximum.accumulate(highest[order]) - np.minimum.accumulate(lowest[order])
            ends.append((spread.max(axis=1) <= FLAT)[order])
        bars.append(ends[0] | ends[1])
    return bars[0][:, None] | bars[1]


def padding(sample: Sample) -> float:
    return float(sample.once(padded).mean())


def compression(sample: Sample) -> float:
    """The bytes of the image as 8-bit RGB, for each byte of its file."""
    size = sample.image.size
    if arrays.ITEM.fullmatch(path := unmarked(str(sample.image_path))[0]):
        raise Missing("An image in an array has no file of its own, and so no compression.")
    return size / Path(path).stat().st_size
