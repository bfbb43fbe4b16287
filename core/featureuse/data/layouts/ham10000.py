"""HAM10000, whose metadata comes as .csv, as .tab or without a suffix."""

from pathlib import Path

import pandas as pd

from featureuse._base.errors import unknown
from featureuse.data.tables import read_table


def sources(root: Path) -> list[Path]:
    return sorted(root.glob("HAM10000_metadata*"))[:1]


def table(root: Path) -> pd.DataFrame:
    frame = read_table(sources(root)[0]).frame
    if "image_id" not in frame:
        raise unknown("column in HAM10000's metadata named", "image_id", frame.columns)
    return pd.concat([frame.pop("image_id").rename("id"), frame], axis=1)
