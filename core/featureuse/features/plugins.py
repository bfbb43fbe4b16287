"""Scorers written by users: a function of `image` and, if it has such a parameter, `mask`."""

import inspect
import reprlib
from collections.abc import Callable
from numbers import Real

import numpy as np

from featureuse.features.sample import Missing, Sample

UsersFunction = Callable[..., object]


def takes_mask(function: UsersFunction) -> bool:
    return "mask" in inspect.signature(function).parameters


def call(function: UsersFunction, sample: Sample) -> float | str:
    # Copies, since the other scorers read the same arrays.
    arguments = {"mask": sample.image_mask.astype(bool)} if takes_mask(function) else {}
    image = sample.image.copy()
    try:
        value = function(image, **arguments)
    except Exception as error:
        raise Missing(f"The function raised {error!r}.") from error
    if isinstance(value, str):
        return value
    if not isinstance(value, Real | np.bool_) or np.isnan(float(value)):
        raise Missing(f"The function returned {reprlib.repr(value)}, not a number or a word.")
    return float(value)
