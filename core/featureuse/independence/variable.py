"""A column as the tests see it. docs/method.md, "Bases"."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from featureuse._base.arrays import Floats, Ints


@dataclass(frozen=True)
class Variable:
    """Ordered values, codes of unordered categories, or angles in radians."""

    values: Floats
    scale: Literal["ordered", "category", "angle"] = "ordered"

    @cached_property
    def levels(self) -> int:
        return len(np.unique(self.values))

    def take(self, rows: Ints) -> "Variable":
        return Variable(self.values[rows], self.scale)
