"""`featureuse forecast`."""

from pathlib import Path
from typing import Annotated

import typer

import featureuse
from featureuse._base.progress import say
from featureuse.cli.assess import Floors, Positive, Prediction, Threshold, shares
from featureuse.cli.console import Out, check_output, write
from featureuse.cli.tables import Group, Kinds, Label, ScoreScale, joined_tables, kinds_of
from featureuse.data.names import Names
from featureuse.figures import outlook
from featureuse.usage.forecasting import CANNOT, SHORT


def forecast(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Labels, scores and features of the known site.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Scores and features of the other site.")],
    label: Label,
    prediction: Prediction,
    feature: Annotated[list[str], typer.Option(metavar="COL", help="What the model may rely on. Repeatable.")],
    positive: Positive = None,
    threshold: Threshold = None,
    group: Group = None,
    require: Floors = None,
    date: Annotated[str | None, typer.Option(metavar="COL", help="Of NEW. The table then has each month.")] = None,
    kinds: Kinds = None,
    scale: ScoreScale = None,
    out: Out = None,
) -> None:
    """Forecast a decision at a site without labels. With --require, exit 3 if it falls short, and else 4.

    It also exits 4 if it cannot forecast.
    """
    check_output(out, table, new)
    here, there = (joined_tables([path], [], []) for path in (table, new))
    result = featureuse.forecast(
        here.frame,
        there.frame,
        label=list(map(here.resolve, label)),
        prediction=list(map(here.resolve, prediction)),
        features=list(map(here.resolve, feature)),
        positive=positive or None,
        threshold=threshold,
        group=group and here.resolve(group),
        require=shares("--require", require),
        date=date and there.resolve(date),
        scale=scale,
        kinds=kinds_of(kinds, here.resolve),
    )
    for sentence in [*outlook.sentences(result._outlook, Names()), outlook.basis(result._outlook, Names())]:
        say(sentence)
    write(result.by_month if date else result.rates, out)
    if require or result.outcome == CANNOT:
        raise typer.Exit(3 if result.outcome == SHORT else 4)
