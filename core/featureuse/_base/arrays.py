"""Short names for array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # of single or double precision, which NumPy's hints lose in arithmetic
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Pixels = NDArray[Any]  # 8-bit, which OpenCV's type hints cannot say
