"""The order in which verdicts are shown and told."""

import pandas as pd

from featureuse.usage.verdicts import USED


def by_prominence(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Strongest first. Where one probability rises, the others fall about as much, and the rise is what explains it."""
    return verdicts.loc[
        (verdicts["strength"] + 0.05 * (verdicts["direction"] == "positive"))
        .sort_values(ascending=False, kind="stable")
        .index
    ]


def first_cell(verdicts: pd.DataFrame) -> tuple[str, str]:
    """The strongest use that is not known to be wanted."""
    ranked = by_prominence(verdicts).assign(
        used=verdicts["verdict"] == USED, unwanted=verdicts["role"].isin(["unwanted", ""])
    )
    first = ranked.sort_values(["used", "unwanted"], ascending=False, kind="stable").iloc[0]
    return first["prediction"], first["feature"]


def _used_strength(verdicts: pd.DataFrame) -> pd.Series:
    return verdicts["strength"].where(verdicts["verdict"] == USED, 0)


def strongest_scores(verdicts: pd.DataFrame, most: int) -> list[str]:
    return _used_strength(verdicts).groupby(verdicts["prediction"], sort=False).max().nlargest(most).index.to_list()


def strongest_first(verdicts: pd.DataFrame) -> pd.DataFrame:
    """The matrix's rows, its models and their scores, each by its strongest cell."""
    keys: dict[str, pd.Series] = {}
    for name in ("feature", "model", "prediction"):
        keys |= {
            f"{name} peak": -_used_strength(verdicts).groupby(verdicts[name]).transform("max"),
            name: verdicts[name],
        }
    return verdicts.loc[pd.DataFrame(keys).sort_values(list(keys)).index]
