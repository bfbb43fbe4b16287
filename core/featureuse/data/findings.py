"""Labels that say which findings a sample has: several in one cell, or a column each with 1, 0, -1 and blanks."""

import re
from collections.abc import Collection, Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools
from featureuse._base.errors import unknown
from featureuse.data.cells import as_text
from featureuse.data.kinds import Column

Blank = Literal["negative", "missing"]
Uncertain = Literal["positive", "negative", "missing", "class"]

NO_FINDING = "none"
# "['mass', 'nodule']", as pandas saves a list in a CSV file. Label Studio puts {"choices": ...} around it.
_WRITTEN_LIST = r'(?:\{\s*"\w+":\s*)?(\[.*\])\}?'
_YES_OR_NO = {"yes": 1, "no": 0, "y": 1, "n": 0, "true": 1, "false": 0}


def findings_in(cell: str, separator: str = "|") -> list[str]:
    if written := re.fullmatch(_WRITTEN_LIST, cell):
        cell = written[1]
        quoted = [single or double for single, double in re.findall(r"'([^']*)'|\"([^\"]*)\"", cell)]
        parts = quoted or re.split(r"[,\s]+", cell[1:-1])
    else:
        parts = cell.split(separator)
    return sorted({part.strip() for part in parts} - {""})


def _separator(cells: Sequence[str]) -> str | None:
    """A bar always joins findings. Other marks do only if most parts also stand alone: 'Melanoma, NOS' is one class."""
    lists = [cell for cell in cells if re.fullmatch(_WRITTEN_LIST, cell)]
    if (
        any("|" in cell for cell in cells)
        or any('"' in cell or "'" in cell for cell in lists)
        or 0 < len(lists) == len(cells)
    ):
        return "|"
    for mark in ";,+/":
        parts = {part for cell in cells if mark in cell for part in findings_in(cell, mark)}
        if len(parts) > 1 and len(parts & set(cells)) > len(parts) / 2:
            return mark
    return None


def split_findings(column: Column) -> list[Column]:
    """A 0/1 column per finding where cells name several, and otherwise the column itself."""
    if column.kind != "category" or (separator := _separator(column.levels)) is None:
        return [column]
    named = [set(findings_in(level, separator)) for level in column.levels]
    codes = np.nan_to_num(column.values, nan=-1).astype(np.intp)
    return [
        Column(finding, "ordinal", np.array([*(finding in own for own in named), np.nan], float)[codes])
        for finding in sorted(set().union(*named))
    ] or [column]


def yes_as_one(values: pd.Series) -> pd.Series:
    """A finding's column of YES and NO as 1 and 0. Any other stays as it is."""
    if pd.api.types.is_numeric_dtype(values) or values.isna().all():
        return values
    numbers = as_text(values).str.casefold().map(_YES_OR_NO).astype(float).rename(values.name)
    return numbers if numbers.count() == values.count() else values


def is_flag(column: Column) -> bool:
    """Whether it says yes (1), no (0) or uncertain (-1)."""
    return not column.levels and bool((np.isin(column.values, [-1, 0, 1]) | np.isnan(column.values)).all())


def uncertain_rows(columns: Sequence[Column]) -> Bools | None:
    """Those with a -1, if any. Where every cell is -1 or 1, these are just no and yes."""
    flags = np.array([column.values for column in columns if is_flag(column)])
    if (flags == -1).any() and (flags == 1).any() and not (np.abs(flags) == 1).all():
        return (flags == -1).any(axis=0)
    return None


def settled(
    values: pd.Series, blank: Blank | None, uncertain: Uncertain | None, listed: Bools | bool = True
) -> pd.Series:
    """A label's column, with empty cells and -1 read as the user says.

    A row that is not `listed` in the label's table has no cell there, and so stays without a label.
    """
    for what, answer, choices in (("an empty label", blank, Blank), ("the label -1", uncertain, Uncertain)):
        if answer is not None and answer not in get_args(choices):
            raise unknown(f"meaning of {what} called", answer, get_args(choices))
    empty = values.isna().to_numpy() & listed & (blank == "negative")
    values = values.infer_objects()
    if empty.any() and (numbers := yes_as_one(values)) is not values:
        return as_text(values).mask(empty, next(iter(as_text(values)[numbers == 0]), "no")).rename(values.name)
    if not pd.api.types.is_numeric_dtype(values):
        return as_text(values).mask(empty, NO_FINDING).rename(values.name) if empty.any() else values
    numbers = pd.Series(values.to_numpy(float, na_value=np.nan), values.index, name=values.name)
    meaning = {"positive": 1.0, "negative": 0.0, "missing": np.nan}.get(uncertain or "", -1.0)
    changed = numbers.mask(numbers == -1, meaning).mask(empty, 0.0)
    return values if changed.equals(numbers) else changed


def labels_covered(given: Collection[str], labels: Sequence[str]) -> list[str]:
    """The labels that are one of those given, in either spelling of a pattern, or that have one as a finding."""
    wanted = {*given, *(" + ".join(findings_in(name)) for name in given)}
    return [name for name in labels if name in wanted or wanted.intersection(name.split(" + "))]


def is_no_finding(name: str) -> bool:
    return name.casefold().replace("_", " ") in (NO_FINDING, "no finding", "no findings")


def shared_finding(labels: Sequence[str]) -> list[str]:
    """For a reader: several patterns as the finding that they share, and anything else as it is."""
    shared = set.intersection(*(set(label.split(" + ")) for label in labels))
    return (sorted(shared)[:1] if len(labels) > 1 else []) or list(labels)
