"""Identical images under different ids. They are one observation, so they share a group."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from featureuse._base.errors import counted
from featureuse.usage.question import group_codes


def duplicate_images(ids: pd.Series, labels: pd.Series, hashes: pd.Series) -> pd.DataFrame:
    """Each row whose image an earlier row has too, under its own index. `hashes` is missing where there is no image."""
    codes, _ = pd.factorize(hashes)
    rows = pd.Series(np.arange(len(codes)))[codes >= 0]
    first = rows.groupby(codes[codes >= 0]).transform("min")
    first = first[first != rows]
    columns = {"id": ids, "label": labels}
    own = {name: values[first.index] for name, values in columns.items()}
    other = {f"same_as_{name}": values[first].set_axis(first.index) for name, values in columns.items()}
    return pd.DataFrame({**own, **other, "same_as_row": first})


def merged_groups(groups: pd.Series, duplicate_images: pd.DataFrame) -> pd.Series:
    """A number for each row. Groups that share an image become one."""
    codes = group_codes(groups)
    links = coo_array(
        (np.ones(len(duplicate_images)), (codes[duplicate_images.index], codes[duplicate_images["same_as_row"]])),
        shape=(len(codes),) * 2,
    )
    return pd.Series(connected_components(links, directed=False)[1][codes], groups.index)


def summary(duplicate_images: pd.DataFrame) -> str:
    example = duplicate_images.iloc[0]
    text = (
        f"{counted(len(duplicate_images), 'image is', 'images are')} identical to one with another id, such as "
        f"'{example['id']}' and '{example['same_as_id']}'. The tests treat each such set as one lesion."
    )
    differing = int((duplicate_images["label"] != duplicate_images["same_as_label"]).sum())
    return text + f" In {differing:,} of them the labels differ: check those." * bool(differing)
