"""A labelled site and a new one side by side: their features in the same levels, and whatever labels have come in."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.errors import InputError, counted, listing
from featureuse.data.findings import labels_covered
from featureuse.data.kinds import MOST_ORDINAL_LEVELS, Column, infer_kind, read_column
from featureuse.data.labels import Labels, read_labels
from featureuse.data.names import ESTIMATED, Wording, uncapitalised
from featureuse.usage.subgroups import OWN_ZERO, UNKNOWN, require_few_levels


@dataclass(frozen=True)
class SharedLevels:
    here: Ints
    there: Ints
    title: str
    phrases: list[str]  # for a sentence: "with a coloured patch", "where view is AP". The last is for blanks


def shared_levels(here: pd.Series, there: pd.Series | None, kind: str | None, wording: Wording) -> SharedLevels:
    """The labelled site decides where a number is cut."""
    both = here if there is None else pd.concat([here, there.rename(here.name)], ignore_index=True)
    require_few_levels(column := read_column(both, kind or infer_kind(here)))
    values = column.values % column.period if column.kind == "angle" else column.values
    known, title = ~np.isnan(values), uncapitalised(wording.title.removesuffix(ESTIMATED))
    own, distinct = values[: len(here)][known[: len(here)]], np.unique(values[known])
    if wording.bands and column.kind != "category":
        codes, phrases = np.searchsorted(list(wording.bands.values()), values), list(wording.bands)
    else:
        if column.kind == "category" or len(distinct) <= MOST_ORDINAL_LEVELS or not len(own):
            edges, names = distinct, [column.spell(value).replace("_", " ") for value in distinct]
        else:
            edges, names = _cut(column, own)
        codes, phrases = np.searchsorted(edges, values), [f"where {title} is {name}" for name in names]
        if wording.ends and column.kind != "category" and 1 < len(names) <= 3:
            phrases[0], phrases[-1] = wording.ends
    codes = np.where(known, codes, len(phrases))
    return SharedLevels(codes[: len(here)], codes[len(here) :], title, [*phrases, f"where {title} is {UNKNOWN}"])


def _cut(column: Column, values: Floats) -> tuple[Floats, list[str]]:
    """None against some, or thirds."""
    if values.min() == 0 and (values == 0).mean() >= OWN_ZERO:
        return np.zeros(1), ["0", "above 0"]
    edges = np.unique(np.quantile(values, [1 / 3, 2 / 3], method="lower"))
    ends = [column.spell(edge) for edge in edges]
    return edges, [f"up to {ends[0]}", *([" to ".join(ends)] if len(ends) > 1 else []), f"above {ends[-1]}"]


def arrived(
    table: pd.DataFrame, columns: Sequence[str], known: Labels, positive: Collection[str], kinds: Mapping[str, str]
) -> tuple[Bools, Bools, list[str]]:
    """The new rows that have a label, those that are cases, and warnings. `positive` holds labels and findings."""
    if not all(name in table and table[name].notna().any() for name in columns):
        return np.zeros(len(table), bool), np.zeros(len(table), bool), []
    labels = read_labels(table, columns, kinds)
    strange = [name for name in labels.names if not set(name.split(" + ")) <= set(known.findings)]
    labelled, warnings = (labels.codes >= 0) & ~labels.are(strange), []
    if strange:
        warnings.append(
            f"{counted(int(labels.are(strange).sum()), 'new row has', 'new rows have')} a label that the known site "
            f"lacks ({listing(strange[:4])}), and count as unlabelled. Spell the labels alike."
        )
    if 0 < labelled.mean() < 1:
        warnings.append(
            f"Only {labelled.sum():,} of {len(table):,} new rows have a label. What was observed in them holds only if "
            "they were drawn at random: labelling the alerts alone hides the missed cases."
        )
    return labelled, labels.are(labels_covered(positive, labels.names)), warnings


def months_of(dates: pd.Series) -> pd.Series:
    """03/04/2026 is March or April, so only dates that start with the year are read."""
    parsed = pd.to_datetime(dates.astype("string"), format="ISO8601", errors="coerce", utc=True)
    if len(unread := dates[parsed.isna() & dates.notna()]):
        raise InputError(f"'{dates.name}' holds '{unread.iloc[0]}'. Write dates with the year first, as 2026-03-31.")
    return parsed.dt.strftime("%Y-%m")
