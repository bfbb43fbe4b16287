"""Joining tables on an id, and saying what did not fit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools
from featureuse._base.errors import InputError, listing, unknown
from featureuse.data.cells import as_text, folded
from featureuse.data.findings import Blank, Uncertain, settled
from featureuse.data.folding import about_spreading, keyed, link_to, why_gone
from featureuse.data.ids import match_ids
from featureuse.data.proposals import counts_rows
from featureuse.data.tables import Table

NO_LABEL = "(no label)"


@dataclass(frozen=True)
class Conflict:
    """A column name under which tables disagree. Each table's version is kept as TABLE:COLUMN."""

    tables: list[str]
    rows: int
    example: list[str]


@dataclass(frozen=True)
class Joined:
    frame: pd.DataFrame
    ids: pd.Series
    present: pd.DataFrame  # whether each table has each row
    conflicts: dict[str, Conflict] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    owners: dict[str, list[str]] = field(default_factory=dict)  # the tables that each column comes from
    notes: list[str] = field(default_factory=list)  # how tables were folded or spread
    left_out: dict[str, str] = field(default_factory=dict)  # columns that folding took away, and why

    def resolve(self, name: str) -> str:
        """The column that a user means, in whichever letter case."""
        if name in self.frame:
            return name
        if name in self.left_out:
            raise InputError(self.left_out[name])
        known = {**self.aliases, **{column: column for column in [*self.conflicts, *self.frame.columns]}}
        matches = {column for alias, column in known.items() if folded(alias) == folded(name)}
        if len(matches) != 1:
            raise unknown("column", name, self.frame.columns)
        column = matches.pop()
        if column not in self.frame:
            conflict = self.conflicts[column]
            choices = " or ".join(f"'{table}:{column}'" for table in conflict.tables)
            raise InputError(f"The tables disagree on '{column}' in {conflict.rows:,} rows. Choose {choices}.")
        return column

    def listed(self, column: str) -> Bools:
        """The rows that have a cell in this column, even an empty one."""
        return self.present[self.owners.get(column, list(self.present))].any(axis=1).to_numpy()

    def with_labels_settled(self, label: Sequence[str], blank: Blank | None, uncertain: Uncertain | None) -> "Joined":
        frame = self.frame.copy(deep=False)
        for name in map(self.resolve, label if blank or uncertain else ()):
            frame[name] = settled(self.frame[name], blank, uncertain, self.listed(name))
        return replace(self, frame=frame)

    def unmatched(self, labels: pd.Series) -> pd.DataFrame:
        """For each label, its rows and how many of them each table lacks."""
        return unmatched(self.present, labels)


def unmatched(present: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    lacking = (~present).add_prefix("not in ").assign(rows=True)
    counts = lacking.groupby(labels.fillna(NO_LABEL).rename("label")).sum()
    return counts[["rows", *counts.columns[:-1]]].reset_index()


def join(tables: Sequence[Table], ids: Sequence[str | None], prefer: Mapping[str, str] | None = None) -> Joined:
    """Keep every sample of every table. `prefer` names the table to believe for a column in conflict.

    A table with several rows a sample is folded, and one with a row per patient or study is spread over the samples.
    """
    keys, frames, notes, left_out = {}, {}, [], dict[str, str]()
    for table, name in zip(tables, ids, strict=True):
        keys[table.name], samples = keyed(table, name, alone=len(tables) == 1)
        frames[table.name] = samples.frame
        notes += [f"In '{table.name}', {samples.note}"] if samples.note else []
        left_out |= why_gone(samples, str(keys[table.name].name))
    links = {
        name: (other, column)
        for name, key in keys.items()
        for other in reversed(keys)
        if other != name and (column := link_to(key, keys[other], frames[other]))
    }
    links = {name: link for name, link in links.items() if link[0] not in links}
    first, *later = [name for name in keys if name not in links]
    everyone = as_text(keys[first])
    positions = {first: np.arange(len(everyone))}
    for name in later:
        found = match_ids(everyone, key := keys[name])
        if (found < 0).all():
            raise InputError(
                f"No id of '{name}' ({key.name}: {listing(as_text(key.dropna().head(2)))}) matches one of "
                f"'{first}' ({keys[first].name}: {listing(everyone.dropna().head(2))}). "
                "Choose id columns that name the same samples."
            )
        if counts_rows(key) != counts_rows(keys[first]) and key.name != keys[first].name:
            notes.append(
                f"'{first}' is joined on '{keys[first].name}' and '{name}' on '{key.name}', and one of these only "
                "numbers its table's rows. If those are not the images' own numbers, the rows match by chance."
            )
        extra = np.setdiff1d(np.arange(len(key)), found)
        positions[name] = np.r_[found, extra]
        everyone = pd.concat([everyone, as_text(key).iloc[extra]], ignore_index=True)
    positions = {
        name: np.pad(rows, (0, len(everyone) - len(rows)), constant_values=-1) for name, rows in positions.items()
    }
    for name, (other, column) in links.items():
        positions[name] = match_ids(frames[other][column].reindex(positions[other]), keys[name])
        notes.append(about_spreading(name, column, positions[name], len(keys[name])))

    versions: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    present = {name: positions[name] >= 0 for name in keys}
    for name, key in keys.items():
        aligned = frames[name].reindex(positions[name]).reset_index(drop=True)
        for column in aligned.columns:
            if name == first or column != key.name:
                versions[column][name] = everyone if column == key.name and len(tables) > 1 else aligned[column]

    columns, conflicts = {}, {}
    aliases: dict[str, str] = {}
    owners: dict[str, list[str]] = {}
    for column, by_table in versions.items():
        merged, conflict = _merge(by_table)
        if conflict is None:
            columns[column], owners[column] = merged, list(by_table)
            aliases |= {f"{table}:{column}": column for table in by_table}
            continue
        conflicts[column] = conflict
        if (chosen := (prefer or {}).get(column)) in by_table:
            columns[column], owners[column] = by_table[chosen], [chosen]
        owners |= {f"{table}:{column}": [table] for table in by_table}
        columns |= {f"{table}:{column}": values for table, values in by_table.items()}
    return Joined(pd.DataFrame(columns), everyone, pd.DataFrame(present), conflicts, aliases, owners, notes, left_out)


def _merge(by_table: dict[str, pd.Series]) -> tuple[pd.Series, Conflict | None]:
    merged, *others = by_table.values()
    differs = pd.Series(False, index=merged.index)
    for other in others:
        both = merged.notna() & other.notna()
        if pd.api.types.is_float_dtype(merged) and pd.api.types.is_float_dtype(other):
            differs |= both & ~np.isclose(merged, other, rtol=1e-9, atol=0)
        else:
            merged, other = (merged, other) if merged.dtype == other.dtype else (as_text(merged), as_text(other))
            differs |= both & (as_text(merged).str.casefold() != as_text(other).str.casefold())
            # One spelling for each level, also in the rows that only the other table has.
            spelling = dict(zip(other[both & ~differs], merged[both & ~differs], strict=True))
            other = other.map(spelling).where(other.isin(spelling), other)
        merged = merged.where(merged.notna(), other)
    if not differs.any():
        return merged, None
    example = [str(as_text(values[differs].head(1)).iloc[0]) for values in by_table.values()]
    return merged, Conflict(list(by_table), int(differs.sum()), example)


def table_names(stems: Sequence[str]) -> list[str]:
    """The stems, numbered where two files share one."""
    return [stem if stems[:index].count(stem) == 0 else f"{stem}-{index + 1}" for index, stem in enumerate(stems)]
