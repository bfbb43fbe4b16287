"""`featureuse assess` and `featureuse plan`."""

from pathlib import Path
from typing import Annotated

import typer

import featureuse
from featureuse._base.errors import InputError
from featureuse._base.progress import say
from featureuse.cli.console import Out, check_output, pairs, write
from featureuse.cli.tables import (
    BlankLabels,
    Group,
    Ids,
    Kinds,
    Label,
    NoHeader,
    ScoreScale,
    Tables,
    UncertainLabels,
    Where,
    kinds_of,
    selected,
)
from featureuse.evaluation.criteria import MET, NOT_MET, UNDECIDED, WITH_LIMITS

EXIT_CODES = {MET: 0, NOT_MET: 3, UNDECIDED: 4, WITH_LIMITS: 4}
Floors = Annotated[list[str] | None, typer.Option(metavar="MEASURE=FLOOR", help="Such as sensitivity=0.8. Repeatable.")]
Prediction = Annotated[list[str], typer.Option(metavar="COL", help="The score that decides. Repeat it for a sum.")]
Positive = Annotated[list[str] | None, typer.Option(metavar="LABEL", help="What it looks for. Repeatable.")]
Threshold = Annotated[float | None, typer.Option(help="Positive from here up. By default, the scale's middle.")]


def assess(
    tables: Tables,
    label: Label,
    prediction: Prediction,
    positive: Positive = None,
    threshold: Threshold = None,
    group: Group = None,
    by: Annotated[list[str] | None, typer.Option(metavar="COL", help="A column of subgroups. Repeatable.")] = None,
    require: Floors = None,
    against: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A score that it must be no worse than.")
    ] = None,
    margin: Annotated[float, typer.Option(help="The loss against that score which is accepted.")] = 0.05,
    against_threshold: Annotated[float | None, typer.Option(help="That score's own. By default, the same.")] = None,
    prevalence: Annotated[
        float | None, typer.Option(help="Restate the predictive values at this share of cases.")
    ] = None,
    ids: Ids = None,
    where: Where = None,
    kinds: Kinds = None,
    scale: ScoreScale = None,
    blank_labels: BlankLabels = None,
    uncertain_labels: UncertainLabels = None,
    no_header: NoHeader = None,
    out: Out = None,
    changed_out: Annotated[Path | None, typer.Option(metavar="CSV", help="Write the rows that changed here.")] = None,
) -> None:
    """Measure a decision in subgroups. With --require or --against, exit 3 if that is not met, and 4 if not shown."""
    check_output(out, *tables)
    check_output(changed_out, *tables)
    named, frame = selected(tables, ids, no_header, label, blank_labels, uncertain_labels, where)
    result = featureuse.assess(
        frame,
        label=list(map(named, label)),
        prediction=list(map(named, prediction)),
        positive=positive or None,
        threshold=threshold,
        group=group and named(group),
        by=list(map(named, by or [])),
        require=shares("--require", require),
        against=list(map(named, against)) if against else None,
        margin=margin,
        against_threshold=against_threshold,
        prevalence=prevalence,
        scale=scale,
        kinds=kinds_of(kinds, named),
    )
    for sentence in [*result._sentences(), *([f"Only rows with {' and '.join(where)}."] if where else [])]:
        say(sentence)
    write(result.rates, out)
    if changed_out:
        write(result.changed, changed_out)
    if require or against:
        raise typer.Exit(EXIT_CODES[result.outcome])


def plan(
    prevalence: Annotated[float, typer.Option(help="The share of the patients who are cases.")],
    require: Floors = None,
    expected: Annotated[
        list[str] | None, typer.Option(metavar="MEASURE=VALUE", help="What you expect. Repeatable.")
    ] = None,
    subgroups: Annotated[int, typer.Option(help="In how many subgroups the floors must be shown.")] = 1,
    smallest: Annotated[float | None, typer.Option(help="The share of the patients in the smallest.")] = None,
    images_per_patient: Annotated[float, typer.Option(help="On average.")] = 1,
    icc: Annotated[float, typer.Option(help="How alike the errors in one patient's images are, from 0 to 1.")] = 0.5,
    out: Out = None,
) -> None:
    """Work out how many cases and patients show that a model meets its floors, four times in five."""
    check_output(out)
    floors, hopes = shares("--require", require), shares("--expected", expected)
    write(
        featureuse.plan(
            floors,
            expected=hopes,
            prevalence=prevalence,
            subgroups=subgroups,
            smallest=smallest,
            images_per_patient=images_per_patient,
            icc=icc,
        ),
        out,
    )


def shares(flag: str, texts: list[str] | None) -> dict[str, float]:
    given = dict(pairs(flag, "MEASURE=VALUE, as in sensitivity=0.8", texts))
    try:
        return {name: float(value) for name, value in given.items()}
    except ValueError:
        raise InputError(f"{flag} takes a number between 0 and 1, as in sensitivity=0.8.") from None
