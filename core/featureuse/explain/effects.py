"""The mean change of a score, with an interval that allows for several images of one lesion."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit


def mean_change(changes: pd.Series, groups: pd.Series, most: float = np.inf) -> dict[str, float]:
    """No change can be larger than `most`, and so no end of the interval is."""
    changes = changes.dropna()
    sums = (changes - changes.mean()).groupby(groups[changes.index].to_numpy()).sum()
    count, reach = len(sums), np.nan
    if count > 1:
        reach = stdtrit(count - 1, 0.975) * np.sqrt(count / (count - 1) * sums.pow(2).sum()) / len(changes)
    return {
        "images": len(changes),
        "change": changes.mean(),
        "low": np.maximum(changes.mean() - reach, -most),
        "high": np.minimum(changes.mean() + reach, most),
        "absolute_change": changes.abs().mean(),
    }
