"""What a study's last complete run printed, which holds until anything in or behind the study changes."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import typer

from featureuse._base.files import stamp_of, value_hash, write_bytes
from featureuse._base.progress import say
from featureuse.study.snapshot import Snapshot

FILE = "jobs/last-run.json"
WATCHED = ("cache", "results", "jobs/held")


class Printed(NamedTuple):
    remarks: list[str]  # for standard error
    findings: str

    def show(self) -> None:
        for remark in self.remarks:
            say(remark)
        typer.echo(self.findings)


def keep(state: Snapshot, printed: Printed) -> None:
    write_bytes(state.study.folder / FILE, json.dumps([_stamp(state), *printed]).encode())


def still_valid(state: Snapshot) -> Printed | None:
    with suppress(OSError, ValueError, TypeError):
        stamp, *printed = json.loads((state.study.folder / FILE).read_bytes())
        return Printed(*printed) if stamp == _stamp(state) else None
    return None


def _stamp(state: Snapshot) -> str:
    """The package's own files count too, since other code may answer otherwise."""
    files = [file for name in WATCHED for file in (state.study.folder / name).rglob("*")]
    files += Path(__file__).parents[1].rglob("*.py")
    return value_hash(state.stamp, sorted((str(file), stamp_of(file.stat())) for file in files if file.is_file()))
