"""Joining the tables that a command is given."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from featureuse._base.errors import InputError
from featureuse._base.progress import say, warn
from featureuse.cli.console import pairs
from featureuse.data.filters import Filter
from featureuse.data.findings import Blank, Uncertain
from featureuse.data.join import Joined, join, table_names
from featureuse.data.labels import read_labels
from featureuse.data.proposals import propose_ids
from featureuse.data.tables import read_table
from featureuse.evaluation.scales import Scale

Tables = Annotated[list[Path], typer.Argument(metavar="TABLE...", help="CSV, TSV, Excel or Parquet files.")]
Label = Annotated[
    list[str], typer.Option("--label", metavar="COL", help="The true label. Repeat it for one-hot or finding columns.")
]
Ids = Annotated[
    list[str] | None, typer.Option("--id", metavar="COL", help="The column to join on, once or once per table.")
]
Group = Annotated[str | None, typer.Option("--group", metavar="COL", help="The id of the lesion or patient.")]
Kinds = Annotated[
    list[str] | None,
    typer.Option("--kind", metavar="COL=KIND", help="numeric, ordinal, category, angle or angle:PERIOD."),
]
ScoreScale = Annotated[Scale | None, typer.Option(help="Of the scores. By default, as their values suggest.")]
Where = Annotated[
    list[str] | None, typer.Option(metavar="FILTER", help="Keep rows with COL=A,B or COL=LOW..HIGH. Repeatable.")
]
BlankLabels = Annotated[
    Blank | None, typer.Option(help="What an empty label means. By default missing: the row is left out.")
]
UncertainLabels = Annotated[
    Uncertain | None, typer.Option(help="What the label -1 means. By default, a class of its own.")
]
NoHeader = Annotated[
    list[Path] | None, typer.Option(metavar="TABLE", help="A table without a header: column_1, column_2, ...")
]


def selected(
    paths: Sequence[Path],
    ids: list[str] | None,
    headless: list[Path] | None,
    label: Sequence[str],
    blank: Blank | None,
    uncertain: Uncertain | None,
    where: list[str] | None,
) -> tuple[Callable[[str], str], pd.DataFrame]:
    """A function from a name as typed to its column, and the rows that pass the filters."""
    joined = joined_tables(paths, ids or [], headless or []).with_labels_settled(label, blank, uncertain)
    remark_on_unmatched(joined, list(map(joined.resolve, label)))
    frame = joined.frame
    for condition in map(Filter.parse, where or []):
        frame = frame[condition.model_copy(update={"column": joined.resolve(condition.column)}).rows(frame)]
    return joined.resolve, frame


def kinds_of(texts: list[str] | None, named: Callable[[str], str]) -> dict[str, str]:
    return {named(column): kind for column, kind in pairs("--kind", "COL=KIND, as in site=category", texts)}


def joined_tables(paths: Sequence[Path], ids: Sequence[str], headless: Sequence[Path]) -> Joined:
    if len(ids) not in (0, 1, len(paths)):
        raise InputError(f"--id is given {len(ids)} times for {len(paths)} tables. Give it once, or once per table.")
    without_header = {path.resolve() for path in headless}
    tables = [
        read_table(path, header=False if path.resolve() in without_header else None, name=name)
        for path, name in zip(paths, table_names([path.stem for path in paths]), strict=True)
    ]
    for table in tables:
        for note in table.notes:
            say(f"{table.name}: {note}")
    if ids or len(tables) == 1:
        joined = join(tables, [*ids] * (len(tables) // len(ids)) if ids else [None])
    else:
        joined = join(tables, proposed := propose_ids([table.frame for table in tables]))
        say("Joined on " + ", ".join(f"{table.name}:{name}" for table, name in zip(tables, proposed, strict=True)))
    for note in joined.notes:
        warn(note)
    return joined


def remark_on_unmatched(joined: Joined, label: Sequence[str]) -> None:
    if joined.present.all(axis=None):
        return
    counts = joined.unmatched(read_labels(joined.frame, label).text()).set_index("label")
    for column in counts.columns[1:]:
        if total := counts[column].sum():
            lacking = counts[counts[column] > 0].head(20)
            parts = [f"{name} {row[column]:,} of {row['rows']:,}" for name, row in lacking.iterrows()]
            say(f"{total:,} rows are {column}: {', '.join(parts)}")
