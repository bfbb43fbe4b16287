"""Scorers that need only the samples' ids."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from featureuse._base.arrays import Floats


def uniform(ids: pd.Series, seed: int) -> Floats:
    """A random number between 0 and 1 that depends on the id and the seed alone."""
    hashes = pd.util.hash_array(ids.fillna("").to_numpy(object), hash_key=f"{seed % 10**16:016d}")
    return ((hashes >> np.uint64(12)) + 0.5) / 2**52


def noise(ids: pd.Series, groups: pd.Series, seed: int) -> Floats:
    """One draw per group, like a real property of a lesion."""
    return ndtri(uniform(groups.fillna(ids), seed))


def image_number(ids: pd.Series, groups: pd.Series, seed: int) -> Floats:
    """The longest run of digits in the id's last part; missing where it has none."""
    runs = ids.fillna("").str.replace(r".*[/\\]", "", regex=True).str.findall("[0-9]+")
    return np.array([float(max(own, key=len)) if own else np.nan for own in runs])
