"""A column as the tests see it."""

from dataclasses import dataclass
from typing import Literal

from featureuse._base.arrays import Floats, Ints


@dataclass(frozen=True)
class Variable:
    """Ordered values, codes of unordered categories, or angles in radians."""

    values: Floats
    scale: Literal["ordered", "category", "angle"] = "ordered"

    def take(self, rows: Ints) -> "Variable":
        return Variable(self.values[rows], self.scale)
