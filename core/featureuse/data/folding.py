"""Tables with other than one row an image: one per box, per finding, per class or per patient."""

from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints
from featureuse._base.errors import InputError, listing, unknown
from featureuse.data.cells import as_text, folded
from featureuse.data.findings import findings_in, is_no_finding
from featureuse.data.ids import match_ids
from featureuse.data.proposals import counts_rows, finest_id, id_columns
from featureuse.data.scores import Score
from featureuse.data.tables import Table

MOST_CLASSES = 1000  # ImageNet's. A column with more values is free text
MOST_SPREAD = 2  # such as a score and a logit. A box has four numbers
MISTAKEN_SHARE = 0.01  # of the ids. In the field's files of boxes, 5% and more repeat


@dataclass(frozen=True)
class Folded:
    frame: pd.DataFrame  # a row per id
    note: str = ""
    findings: list[str] = field(default_factory=list)  # columns whose words were joined
    spread: dict[str, list[str]] = field(default_factory=dict)  # the columns that each has become
    left_out: list[str] = field(default_factory=list)


def fold(frame: pd.DataFrame, key: str, table: str) -> Folded:
    """What the rows of an id agree on stays. Words that differ become findings, and a number per class a column."""
    frame = frame.reset_index(drop=True)
    ids = frame[key]
    repeated = as_text(ids[ids.notna() & ids.duplicated()]).unique()
    if not len(repeated):
        return Folded(frame)
    # A row without an id stays a sample of its own.
    sample = pd.Series(pd.factorize(as_text(ids).fillna("\0" + frame.index.to_series().astype("str")))[0], frame.index)
    rows = frame.groupby(sample)
    differing = [name for name, count in rows.nunique().max().items() if count > 1]
    if differing and len(repeated) <= max(2, MISTAKEN_SHARE * rows.ngroups):
        raise InputError(
            f"In '{table}', the id column '{key}' repeats {listing(repeated, 3)}, with other values of "
            f"{listing(differing, 3)}. Remove the wrong rows, or choose a column with one value per row."
        )
    samples = rows.first().drop(columns=differing)
    numbers = [name for name in differing if pd.api.types.is_numeric_dtype(frame[name])]
    most_words = min(MOST_CLASSES, len(frame) / 2)
    words = [name for name in differing if name not in numbers and frame[name].nunique() <= most_words]
    told, spread = [], {}
    by = next((name for name in words if not frame[[key, name]].duplicated().any()), None)
    values = [name for name in numbers if by and frame.groupby(by)[name].nunique().max() > 1]  # no code of the class
    values = [name for name in values if frame[name].nunique() < len(frame) or frame[name].mod(1).any()]  # no counter
    if by and 0 < len(values) <= MOST_SPREAD:
        for name in values:
            wide = frame[name].groupby([sample, as_text(frame[by])]).first().unstack()
            wide = wide.rename(columns=lambda level, name=name: Score(name, level).column)
            samples, spread[name] = samples.join(wide), list(wide.columns)
        told.append(f"Each '{by}' has a column of its own: {listing(chain(*spread.values()), 2)}.")
    for name in words:
        samples[name] = as_text(frame[name]).dropna().groupby(sample).agg(_as_findings).astype("str")
    if joined := [name for name in words if not (spread and name == by)]:
        told.append(f"Where the rows of one differ in {listing(joined, 3)}, it has all of those findings.")
    if left_out := [name for name in differing if name not in words and name not in spread]:
        told.append(f"Left out, since an id's rows differ in them: {listing(left_out, 4)}.")
    note = " ".join([f"{len(frame):,} rows are folded into {len(samples):,}, one for each '{key}'.", *told])
    return Folded(samples.reset_index(drop=True), note, words, spread, left_out)


def _as_findings(cells: pd.Series) -> str:
    names = sorted({name for cell in set(cells) for name in findings_in(cell)})
    return "|".join([name for name in names if not is_no_finding(name)] or names[:1])


def keyed(table: Table, name: str | None, *, alone: bool = False) -> tuple[pd.Series, Folded]:
    """Its ids, and the table with one row for each."""
    if name is None:
        if not alone:
            raise InputError(f"'{table.name}' needs an id column to be joined. Name the column that its rows share.")
        return pd.Series(np.arange(1, len(table.frame) + 1), name="(row)"), Folded(table.frame)
    matches = [column for column in table.frame if folded(column) == folded(name)]
    if name not in table.frame and len(matches) != 1:
        raise unknown(f"id column in '{table.name}' named", name, table.frame.columns)
    name = finest_id(table.frame, name if name in table.frame else matches[0])
    samples = fold(table.frame, name, table.name)
    return samples.frame[name], samples


def why_gone(table: Folded, key: str) -> dict[str, str]:
    differs = f"differs between the rows of one '{key}'"
    return {
        name: f"'{name}' {differs}, so it is left out. Give each '{key}' one value, or choose another id column."
        for name in table.left_out
    } | {
        name: f"'{name}' {differs}, with a row per class. Choose from {listing(columns)}."
        for name, columns in table.spread.items()
    }


def link_to(key: pd.Series, ids: pd.Series, samples: pd.DataFrame) -> str | None:
    """The column of the samples that names a table's rows, where those are patients or studies."""
    others = [name for name in samples if name != ids.name and not samples[name].dropna().is_unique]
    if same_name := [name for name in others if folded(name) == folded(str(key.name))]:
        return same_name[0]
    if not others or counts_rows(key) or (match_ids(ids, key) >= 0).any():
        return None
    return next(
        (name for name in id_columns(samples[others]) if (match_ids(samples[name], key) >= 0).mean() > 0.5), None
    )


def about_spreading(table: str, column: str, positions: Ints, rows: int) -> str:
    unused = rows - len(np.unique(positions[positions >= 0]))
    note = f"'{table}' has a row per '{column}', whose values go to each of its samples."
    return note + (f" {unused:,} of its {rows:,} rows have no sample, and are left out." if unused else "")
