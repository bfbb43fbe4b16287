"""Keypoints, as pairs of columns NAME_x and NAME_y in pixels."""

import re

import numpy as np
import pandas as pd

from featureuse._base.arrays import Floats
from featureuse._base.errors import InputError, listing
from featureuse.data.kinds import numbers_of


def keypoint_names(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Each keypoint and the pairs that it is read from: 'eye' is whichever of 'left_eye' and 'right_eye' shows."""
    pairs = [name[:-2] for name in frame if name.endswith("_x") and f"{name[:-2]}_y" in frame]
    names = {name: [name] for name in pairs}
    for name in pairs:
        if (either := re.sub(r"^(left|right)[ _]", "", name)) not in pairs:
            names.setdefault(either, []).append(name)
    return names


def positions(frame: pd.DataFrame, name: str) -> Floats:
    """(rows, 2), NaN where hidden: empty, or at 0, 0 as CUB writes it."""
    names = keypoint_names(frame)
    if name not in names:
        known = f"The data has {listing(names)}." if names else "Add a table with such columns."
        raise InputError(f"The keypoint '{name}' needs the columns {name}_x and {name}_y. {known}")
    points = np.full((len(frame), 2), np.nan)
    for pair in reversed(names[name]):
        own = np.column_stack([numbers_of(frame[f"{pair}_{axis}"]) for axis in "xy"])
        shows = own.any(axis=1) & ~np.isnan(own).any(axis=1)
        points[shows] = own[shows]
    return points
