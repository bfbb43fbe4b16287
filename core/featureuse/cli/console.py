"""Results go to standard output or a file; progress and remarks go to standard error."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from featureuse._base.errors import InputError
from featureuse._base.files import write_bytes
from featureuse._base.progress import say
from featureuse.data.export import csv_bytes

Out = Annotated[Path | None, typer.Option(metavar="CSV", help="Write here instead of to standard output.")]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Jobs = Annotated[
    int | None, typer.Option(metavar="N", help="How many cores to use. By default all; -2 leaves one free.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="Seeds whatever is drawn at random.")]
Trust = Annotated[bool, typer.Option("--trust", help="Load model files that can run code, now and later.")]


def check_output(out: Path | None, *inputs: Path) -> None:
    """Before the work, not after it."""
    if out is not None and out.is_dir():
        raise InputError(f"'{out}' is a folder. Give --out the name of a CSV file.")
    if out is not None and out.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"'{out}' is one of the inputs, and would be overwritten. Give --out another name.")


def write(frame: pd.DataFrame, out: Path | None) -> None:
    if out is None:
        typer.echo(csv_bytes(frame).decode("utf-8-sig"), nl=False)
    elif out.exists() and not out.is_file():  # a pipe or a device cannot be replaced
        out.write_bytes(csv_bytes(frame))
    else:
        write_bytes(out, csv_bytes(frame))
        say(f"Wrote {len(frame):,} rows to {out}")


def pairs(flag: str, form: str, texts: list[str] | None) -> Iterator[tuple[str, str]]:
    for name, _, value in (text.rpartition("=") for text in texts or []):
        if not name:
            raise InputError(f"'{flag} {value}' lacks a name. Write {form}.")
        yield name, value
