"""How closely the label determines a feature."""

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints
from featureuse.data.kinds import Column

DETERMINED = 0.95


def hopeless(column: Column, labels: Ints) -> str | None:
    """Why no conditional penalty can act on this feature, if so."""
    known = ~np.isnan(column.values) & (labels >= 0)
    values = pd.Series(column.values[known])
    frame = pd.get_dummies(values, dtype=float) if column.kind == "category" else values.to_frame()
    within = (frame - frame.groupby(labels[known]).transform("mean")).var().sum()
    if within > (1 - DETERMINED) * frame.var().sum():
        return None
    return (
        f"The label all but determines '{column.name}', so retraining cannot tell using it from being right. "
        "Collect images in which the two come apart."
    )
