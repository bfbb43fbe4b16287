"""`featureuse stress-test`."""

from pathlib import Path
from typing import Annotated

import typer

import featureuse
from featureuse._base.progress import say
from featureuse.analyses.confirming.vendor import EXPORTED
from featureuse.cli.console import Device, Jobs, Out, check_output, write
from featureuse.cli.studies import StudyArgument


def stress_test(
    study: StudyArgument,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="By default, all that can be run here.")] = None,
    feature: Annotated[str | None, typer.Option(metavar="NAME", help="Try only the edits that move this one.")] = None,
    edits: Annotated[
        list[str] | None, typer.Option("--edit", metavar="NAME", help="Try only these. Repeatable.")
    ] = None,
    images: Annotated[int | None, typer.Option(metavar="N", help="The most cases an edit, and as many others.")] = None,
    scores: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="A closed model's, for the exported images.")
    ] = None,
    device: Device = "auto",
    n_jobs: Jobs = None,
    out: Out = None,
) -> None:
    """Edit a study's images in many ways, and write what each edit does to sensitivity and specificity."""
    check_output(out, *filter(None, [scores]))
    found = featureuse.Study(study).analyse(
        "stress_test",
        model=model,
        feature=feature,
        edits=edits or None,
        images=images,
        scores=scores,
        device=device,
        n_jobs=n_jobs,
    )
    say(repr(found))
    if found.exported:
        say(f"They are in {found.folder / EXPORTED}. Run this again with --scores.")
    else:
        write(found.rates, out)
