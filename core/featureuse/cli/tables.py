"""Joining the tables that a command is given."""

from collections.abc import Sequence
from pathlib import Path

from featureuse._base.errors import InputError
from featureuse._base.progress import say, warn
from featureuse.data.join import Joined, join, table_names
from featureuse.data.labels import read_labels
from featureuse.data.proposals import propose_ids
from featureuse.data.tables import read_table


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
