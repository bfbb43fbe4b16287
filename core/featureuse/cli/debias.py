"""`featureuse debias`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import featureuse
from featureuse._base.cluster import Machine
from featureuse._base.files import write_bytes
from featureuse._base.progress import say
from featureuse.answer.summary import summaries_of
from featureuse.answer.wording import since_fix
from featureuse.cli.console import Device, Jobs, check_output
from featureuse.cli.studies import StudyArgument
from featureuse.data.scores import Score
from featureuse.runner.run import compute
from featureuse.storage.folder import StudyFolder
from featureuse.study.models import as_safetensors
from featureuse.study.results import current_results
from featureuse.usage.ranking import by_prominence

Values = Annotated[list[str] | None, typer.Option(metavar="VALUE", help="Of the --split column. Repeatable.")]


def debias(
    study: StudyArgument,
    model: Annotated[str, typer.Option(metavar="NAME", help="One of the study's models.")],
    feature: Annotated[str | None, typer.Option(metavar="NAME", help="One of the study's features.")] = None,
    edits: Annotated[
        list[str] | None, typer.Option("--edit", metavar="NAME", help="As the stress test names it. Repeatable.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS", help="The finding to fix, or the class to show. By default, the one that relies most."
        ),
    ] = None,
    method: Annotated[
        Literal["pairs", "penalties"] | None,
        typer.Option(help="By default pairs, where the feature can be edited and no penalty is set up."),
    ] = None,
    part: Annotated[Literal["head", "network"], typer.Option(help="What the penalties retrain.")] = "head",
    penalty: Annotated[Literal["hsic", "cmi", "mpcc"], typer.Option(help="For the method penalties.")] = "hsic",
    weights: Annotated[
        list[float] | None, typer.Option("--weight", help="Of the penalty. Repeatable. [1, 4, 16, 64]")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="By default, the method's own.")] = None,
    rate: Annotated[float | None, typer.Option(help="The learning rate.")] = None,
    split: Annotated[str | None, typer.Option(metavar="COL", help="Split by this column, not at random.")] = None,
    training: Values = None,
    validation: Values = None,
    test: Values = None,
    device: Device = "auto",
    n_jobs: Jobs = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the new weights here, as safetensors.")
    ] = None,
) -> None:
    """Retrain a model against a feature or edits, add the best result to the study, and audit it on the test rows.

    It exits 0, whether the model is fixed or not.
    """

    opened, folder = featureuse.Study(study), StudyFolder.open(study)
    original = folder.settings().model(model)
    check_output(out, *(original.network.with_paths(folder.path).contents() if original.network else []))
    if target is None:
        cells = current_results(compute(folder, Machine(device), retry=False)).audit.verdicts
        cells = by_prominence(cells[(cells["model"] == model) & (cells["feature"] == feature)])
        target = Score.of(next(iter(cells["prediction"]), original.columns[0])).target
    rows: dict[str, Any] = {"column": split, "training": training, "validation": validation, "test": test}
    how: dict[str, Any] = {
        "method": method,
        "part": part,
        "penalty": penalty,
        "weights": weights,
        "epochs": epochs,
        "rate": rate,
    }
    shared: dict[str, Any] = {
        "target": target,
        "feature": feature,
        "edits": edits or None,
        "device": device,
        "n_jobs": n_jobs,
    }
    candidates = opened.analyse("debias", model=model, **shared | rows | how)
    new = opened.add_model(candidates.models[0])
    comparison = opened.analyse("comparison", model=new, **shared)
    typer.echo(f"{candidates}\n\nIt is in the study as '{new}'.\n{comparison}")
    if edits:
        typer.echo(opened.analyse("stress_test", device=device, n_jobs=n_jobs))
        for summary in summaries_of(current_results(compute(folder, Machine(device), retry=False)), new):
            typer.echo(since_fix(summary))
    if out:
        write_bytes(out, as_safetensors(folder, folder.settings().model(new)))
        say(f"Wrote the weights to {out}")
