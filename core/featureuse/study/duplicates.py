"""Identical images under different ids. They are one observation, so they share a group."""

import numpy as np
import pandas as pd

from featureuse._base.errors import counted
from featureuse.usage.copies import united
from featureuse.usage.question import group_codes


def duplicate_images(ids: pd.Series, labels: pd.Series, hashes: pd.Series) -> pd.DataFrame:
    """Each row whose image an earlier row has too, under its own index. `hashes` is missing where there is no image."""
    codes, _ = pd.factorize(hashes)
    rows = pd.Series(np.arange(len(codes)))[codes >= 0]
    first = rows.groupby(codes[codes >= 0]).transform("min")
    first = first[first != rows]
    columns = {"id": ids, "label": labels}
    copies = {name: values[first.index] for name, values in columns.items()}
    other = {f"same_as_{name}": values[first].set_axis(first.index) for name, values in columns.items()}
    return pd.DataFrame({**copies, **other, "same_as_row": first})


def merged_groups(groups: pd.Series, duplicate_images: pd.DataFrame) -> pd.Series:
    """A number for each row. Groups that share an image become one."""
    same = np.arange(len(groups))
    same[duplicate_images.index] = duplicate_images["same_as_row"]
    return pd.Series(united(group_codes(groups), same), groups.index)


def summary(duplicate_images: pd.DataFrame) -> str:
    example = duplicate_images.iloc[0]
    text = (
        f"{counted(len(duplicate_images), 'image is', 'images are')} identical to one with another id, such as "
        f"'{example['id']}' and '{example['same_as_id']}'. The tests treat each such set as one group."
    )
    differing = int((duplicate_images["label"] != duplicate_images["same_as_label"]).sum())
    return f"{text} In {differing:,} of them the labels differ: check those." if differing else text
