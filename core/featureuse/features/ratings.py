"""A feature by eye: which images to rate, and the ratings as a column."""

import json
from pathlib import Path

import pandas as pd

from featureuse._base.errors import InputError
from featureuse.features.ids import uniform
from featureuse.features.options import Rating


def rating_order(ids: pd.Series, labels: pd.Series, groups: pd.Series, seed: int) -> pd.Index:
    """The rows in an order that is balanced over labels wherever one stops, with one image of each group first.

    Within each round the labels come in random order, so that a place on the page does not give the label away.
    """
    rows = pd.DataFrame({"draw": uniform(ids, seed + 2), "label": labels, "group": groups.fillna(ids)}).sort_values(
        "draw"
    )
    rows["repeat"] = rows.groupby("group").cumcount()
    rows["round"] = rows.groupby(["repeat", "label"]).cumcount()
    rows["place"] = uniform(ids[rows.index], seed + 3)
    return rows.sort_values(["repeat", "round", "place"]).index


def read_ratings(path: Path) -> dict[str, str]:
    try:
        ratings = json.loads(path.read_bytes()) if path.is_file() else {}
        return {str(name): str(level) for name, level in ratings.items()}
    except (ValueError, AttributeError):
        raise InputError(f"'{path}' is damaged: it should be JSON from ids to ratings. Repair or restore it.") from None


def answers(options: Rating, path: Path) -> dict[str, str]:
    return read_ratings(path) | options.answers


def column(options: Rating, path: Path, ids: pd.Series) -> pd.Series:
    """A rating that is not one of the levels, such as "cannot tell", is missing."""
    codes = pd.Index(options.levels).get_indexer(ids.map(answers(options, path)))
    return pd.Series(pd.Categorical.from_codes(codes, options.levels, options.ordered), ids.index)
