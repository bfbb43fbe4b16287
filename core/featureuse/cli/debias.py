"""`featureuse debias`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from featureuse._base.cluster import Machine
from featureuse._base.errors import InputError, checked
from featureuse._base.files import write_bytes
from featureuse.cli.console import Device, check_output, progress_bar, say
from featureuse.cli.studies import StudyFolder
from featureuse.study import models
from featureuse.study.analyses.options import Debiasing
from featureuse.study.folder import Study
from featureuse.study.jobs import Job
from featureuse.study.settings import Analysis, Model

Values = Annotated[list[str] | None, typer.Option(metavar="VALUE", help="Of the --split column. Repeatable.")]


def debias(
    study: StudyFolder,
    model: Annotated[str, typer.Option(metavar="NAME", help="One of the study's models.")],
    feature: Annotated[str, typer.Option(metavar="NAME", help="One of the study's features.")],
    target: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Whose reliance counts. By default, the strongest.")
    ] = None,
    part: Annotated[Literal["head", "network"], typer.Option(help="What to retrain.")] = "head",
    penalty: Annotated[Literal["hsic", "cmi", "mpcc"], typer.Option()] = "hsic",
    weights: Annotated[
        list[float] | None, typer.Option("--weight", help="Of the penalty. Repeatable. [1, 4, 16, 64]")
    ] = None,
    epochs: int | None = None,
    rate: Annotated[float | None, typer.Option(help="The learning rate.")] = None,
    split: Annotated[str | None, typer.Option(metavar="COL", help="Split by this column, not at random.")] = None,
    training: Values = None,
    validation: Values = None,
    test: Values = None,
    device: Device = "auto",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the new weights here, as safetensors.")
    ] = None,
) -> None:
    """Retrain a model against a feature, add the best result to the study, and audit it on the test rows."""
    from featureuse.figures.blocks import Offer, as_lines
    from featureuse.study.analyses.records import Record, put_analysis
    from featureuse.study.findings import by_prominence
    from featureuse.study.run import run
    from featureuse.study.snapshot import snapshot

    opened, machine = Study.open(study), Machine(device)
    state = snapshot(opened)
    original = state.model(model)
    check_output(out, *(original.network.with_paths(opened.path).contents() if original.network else []))
    state.feature(feature)
    with progress_bar() as bar, Job(opened.folder).working(bar) as progress:

        def finished(analysis: Analysis) -> list:
            run(opened, progress, machine)
            if (blocks := (record := Record(snapshot(opened), analysis)).blocks) is None:
                put_analysis(opened, analysis, remove=True)
                raise InputError(record.failure)
            return blocks

        if target is None and (results := run(opened, progress, machine)):
            cells = by_prominence(results.audit.verdicts.query("model == @model and feature == @feature"))
            target = next(iter(cells["prediction"]), original.columns[0]).removeprefix(f"{model}:")
        given = {
            "target": target,
            "feature": feature,
            "part": part,
            "penalty": penalty,
            "weights": weights,
            "epochs": epochs,
            "rate": rate,
            "column": split,
            "training": training,
            "validation": validation,
            "test": test,
        }
        options = checked(Debiasing, {key: one for key, one in given.items() if one is not None}, "The settings")
        put_analysis(
            opened, sweep := Analysis(kind="debias", model=model, options=options.model_dump(exclude_none=True))
        )
        candidates = finished(sweep)
        offer = next(block for block in candidates if isinstance(block, Offer) and block.proposed)
        new = models.add_derived(opened, Model(**offer.details), offer.comparison)
        comparison = finished(Analysis(kind="comparison", model=new.name, options=offer.comparison or {}))
    typer.echo("\n".join([*as_lines(candidates), "", f"It is in the study as '{new.name}'.", *as_lines(comparison)]))
    if out:
        write_bytes(out, models.as_safetensors(opened, new))
        say(f"Wrote the weights to {out}")
