"""Training, validation and test rows that share no lesion."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints

TRAINING, VALIDATION, TEST = 0, 1, 2


def by_group(groups: Ints, classes: Ints, shares: Sequence[float], seed: int) -> Ints:
    """Each row's part. Within each class, groups are dealt out at random in these shares."""
    own = pd.Series(classes).groupby(groups).first().sample(frac=1, random_state=seed)
    place = (own.groupby(own).cumcount() + 0.5) / own.groupby(own).transform("size")
    return np.searchsorted(np.cumsum(shares)[:-1], place[groups])


def without_leaks(parts: Ints, groups: Ints) -> Ints:
    """A group that spans parts stays in the last of them. Its other rows get -1."""
    return np.where(parts == pd.Series(parts).groupby(groups).transform("max"), parts, -1)
