"""Which stored values are black and white, in images with more than 8 bits.

A data set has one such range. It travels with each image's path, as PATH#grey=LOW..HIGH, and so reaches every reader
and worker, and every key of the cache.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from featureuse._base.arrays import Pixels
from featureuse._base.errors import InputError

USUAL_BITS = (1, 8, 10, 12, 14, 16)
MARK = r"#grey=([-+\de.]+)\.\.([-+\de.]+)$"


class GreyRange(NamedTuple):
    black: float
    white: float

    @classmethod
    def around(cls, lowest: float, highest: float) -> "GreyRange":
        """The smallest usual bit depth that holds these values, so that one more image seldom changes it."""
        whites = [2**bits - 1 for bits in USUAL_BITS if lowest >= 0 and highest <= 2**bits - 1 + 1e-3]
        return cls(0, whites[0]) if whites else cls(lowest, highest if highest > lowest else lowest + 1)

    @classmethod
    def checked(cls, given: Any) -> "GreyRange":
        """From two numbers, or LOW..HIGH."""
        try:
            black, white = map(float, given.split("..") if isinstance(given, str) else given)
        except (TypeError, ValueError):
            black = white = np.nan
        if not -np.inf < black < white < np.inf:
            raise InputError(f"'{given}' is not a grey range. Give black and then a higher white, as in 0..4095.")
        return cls(black, white)

    def eight_bits(self, values: np.ndarray) -> Pixels:
        scaled = (np.asarray(values, np.float32) - np.float32(self.black)) * np.float32(255 / (self.white - self.black))
        return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)

    @property
    def mark(self) -> str:
        return f"#grey={float(self.black)!r}..{float(self.white)!r}"

    def __str__(self) -> str:
        return f"{self.black:g} as black and {self.white:g} as white"


def extremes(values: np.ndarray) -> tuple[float, float]:
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def unmarked(source: str) -> tuple[str, GreyRange | None]:
    """The file's own path, and the range that came with it."""
    match = re.search(MARK, source)
    return (source[: match.start()], GreyRange(float(match[1]), float(match[2]))) if match else (source, None)


chosen_range: ContextVar[GreyRange | None] = ContextVar("grey range", default=None)


@contextmanager
def in_grey_range(given: Any) -> Iterator[None]:
    """Folders that are listed within this get the user's range. With None, each gets the one that fits it."""
    token = chosen_range.set(None if given is None else GreyRange.checked(given))
    try:
        yield
    finally:
        chosen_range.reset(token)
