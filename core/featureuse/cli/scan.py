"""`featureuse scan`."""

from pathlib import Path
from typing import Annotated

import typer

import featureuse
from featureuse._base.progress import progress_bar, reporting, say
from featureuse.cli.console import Device, Jobs, Out, Seed, check_output, write
from featureuse.cli.tables import Group, Ids, Label, joined_tables, remark_on_unmatched


def scan(
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help="The folder of images.")],
    tables: Annotated[list[Path], typer.Argument(metavar="TABLE...", help="With the labels and the scores.")],
    label: Label,
    predictions: Annotated[list[str], typer.Option("--prediction", metavar="COL", help="Scores. Repeatable.")],
    group: Group = None,
    features: Annotated[
        list[str] | None, typer.Option("--feature", metavar="COL", help="What is known already. Repeatable.")
    ] = None,
    ids: Ids = None,
    masks: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder of lesion masks.")] = None,
    seed: Seed = 0,
    device: Device = "auto",
    n_jobs: Jobs = None,
    out: Out = None,
    values_out: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write each candidate's value in every image here.")
    ] = None,
) -> None:
    """Find what the scores follow in the images. Writes a row per candidate. Downloads a network of 47 MB once."""
    check_output(out, *tables)
    check_output(values_out, *tables)
    joined = joined_tables(tables, ids or [], [])
    named = joined.resolve
    remark_on_unmatched(joined, label := list(map(named, label)))
    with progress_bar() as progress, reporting(progress):
        found = featureuse.scan(
            images,
            joined.frame,
            label=label,
            predictions=list(map(named, predictions)),
            id=named(ids[0]) if ids else None,
            group=group and named(group),
            features=list(map(named, features or [])),
            masks=masks,
            seed=seed,
            device=device,
            n_jobs=n_jobs,
        )
    say(repr(found).splitlines()[0])
    write(found.candidates, out)
    if values_out:
        write(found.values, values_out)
