"""`featureuse report`."""

from pathlib import Path
from typing import Annotated

import typer

from featureuse._base.errors import InputError
from featureuse._base.files import write_bytes
from featureuse.cli.console import progress_bar, say
from featureuse.cli.studies import StudyFolder
from featureuse.study.folder import Study
from featureuse.study.jobs import Job


def report(
    study: StudyFolder,
    out: Annotated[Path | None, typer.Option(metavar="HTML", help="[STUDY/results/report.html]")] = None,
    images: Annotated[bool, typer.Option("--images", help="Include images of the samples.")] = False,
    tables: Annotated[Path | None, typer.Option(metavar="ZIP", help="Also write every result table.")] = None,
) -> None:
    """Compute what a study lacks, and write its report as one file."""
    from featureuse.report import html
    from featureuse.report.tables import archive
    from featureuse.study.run import run
    from featureuse.study.snapshot import snapshot

    opened = Study.open(study)
    out = out or opened.folder / "results" / "report.html"
    if out.suffix.lower() not in (".html", ".htm") or (tables and tables.suffix.lower() != ".zip"):
        raise InputError("Give --out a name that ends in .html, and --tables one that ends in .zip.")
    with progress_bar() as bar, Job(opened.folder).working(bar) as progress:
        run(opened, progress)
    state = snapshot(opened)
    write_bytes(out, html.report(state, images=images))
    if tables:
        write_bytes(tables, archive(state))
    for name, message in state.errors.items():
        say(f"Warning: '{name}' is left out. {message}")
    say(f"Wrote the report to {out}")
