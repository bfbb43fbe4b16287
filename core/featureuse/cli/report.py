"""`featureuse report`."""

from pathlib import Path
from typing import Annotated

import typer

import featureuse
from featureuse._base.progress import say
from featureuse.cli.studies import StudyArgument


def report(
    study: StudyArgument,
    out: Annotated[Path | None, typer.Option(metavar="HTML", help="[STUDY/results/report.html]")] = None,
    images: Annotated[bool, typer.Option("--images", help="Include images of the samples.")] = False,
    tables: Annotated[Path | None, typer.Option(metavar="ZIP", help="Also write every result table.")] = None,
    figures: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also write every chart, as SVG and PNG. It needs Chrome, Chromium or Edge."),
    ] = None,
) -> None:
    """Compute what a study lacks, and write its report as one file."""
    say(f"Wrote the report to {featureuse.Study(study).report(out, images=images, tables=tables, figures=figures)}")
