"""`featureuse audit`."""

from pathlib import Path
from typing import Annotated

import typer

import featureuse
from featureuse._base.errors import InputError, listing
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import progress_bar, reporting, say
from featureuse.api.auditing import GateResult
from featureuse.cli.console import Jobs, Out, Seed, check_output, pairs, write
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
from featureuse.evaluation.scales import SCALES
from featureuse.independence.methods import TESTS
from featureuse.usage import gate
from featureuse.usage import random_check as random_features
from featureuse.usage.answer import TOLERANCE

EXIT_CODES = {gate.BELOW: 0, gate.BEYOND: 3, gate.UNDECIDED: 4}


def _columns(flag: str, help: str) -> object:
    return typer.Option(flag, metavar="COL", help=help)


def audit(
    tables: Tables,
    label: Label,
    predictions: Annotated[list[str], _columns("--prediction", "A column of scores. Repeatable.")],
    features: Annotated[list[str] | None, _columns("--feature", "A column to test. Repeatable.")] = None,
    ids: Ids = None,
    group: Group = None,
    adjust_for: Annotated[list[str] | None, _columns("--adjust-for", "A column to hold fixed. Repeatable.")] = None,
    kinds: Kinds = None,
    scale: ScoreScale = None,
    stands_for: Annotated[
        list[str] | None, typer.Option(metavar="COL=A,B", help="The labels that a score means. Repeatable.")
    ] = None,
    where: Where = None,
    tests: Annotated[list[str] | None, typer.Option("--test", help=f"{', '.join(TESTS)}. Repeatable.")] = None,
    rule: Annotated[str, typer.Option(help="combined or majority.")] = "combined",
    alpha: Annotated[float, typer.Option(help="The error rate.")] = 0.01,
    correction: Annotated[str, typer.Option(help="fdr, holm or none.")] = "fdr",
    seed: Seed = 0,
    unconditional: Annotated[bool, typer.Option("--unconditional", help="Add the verdicts without the label.")] = False,
    random_check: Annotated[bool, typer.Option("--random-check", help="Also test random features.")] = False,
    inputs_cause_label: Annotated[
        bool, typer.Option("--inputs-cause-label", help="The model's inputs are risk factors or the like, not signs.")
    ] = False,
    blank_labels: BlankLabels = None,
    uncertain_labels: UncertainLabels = None,
    gated: Annotated[
        list[str] | None,
        _columns("--fail-if-used", "Exit 3 if it is used beyond the tolerance, 4 if the data cannot tell."),
    ] = None,
    tolerance: Annotated[
        float, typer.Option(metavar="R", help="The strength that --fail-if-used accepts.")
    ] = TOLERANCE,
    no_header: NoHeader = None,
    n_jobs: Jobs = None,
    out: Out = None,
    tests_out: Annotated[Path | None, typer.Option(metavar="CSV", help="Write each test's result here.")] = None,
    drivers_out: Annotated[Path | None, typer.Option(metavar="CSV", help="Write what drives each score here.")] = None,
) -> None:
    """Test whether predictions depend on features, given the label. Writes a row per prediction and feature."""
    check_output(out, *tables)
    check_output(tests_out, *tables)
    check_output(drivers_out, *tables)
    if not (features or gated):
        raise InputError("There is nothing to test. Name a column with --feature.")
    named, frame = selected(tables, ids, no_header, label, blank_labels, uncertain_labels, where)
    label, gated = [named(name) for name in label], [named(name) for name in gated or []]
    with limited_cores(n_jobs), progress_bar() as progress, reporting(progress):
        result = featureuse.audit(
            frame,
            label=label,
            predictions=[named(name) for name in predictions],
            features=[*map(named, features or []), *gated],
            group=group and named(group),
            kinds=kinds_of(kinds, named),
            scale=scale,
            stands_for={
                named(column): labels.split(",") for column, labels in pairs("--stands-for", "COL=A,B", stands_for)
            },
            adjust_for=[named(name) for name in adjust_for or []],
            tests=tests,
            rule=rule,
            alpha=alpha,
            correction=correction,
            seed=seed,
            inputs_cause_label=inputs_cause_label,
        )
        verdicts = result.verdicts
        filters = f" Only rows with {' and '.join(where)}." if where else ""
        say(result._headline + filters)
        for read_as, scores in result.meanings.groupby("scale", sort=False):
            meant = [
                f"{row.prediction}' for '{row.labels}" if row.labels else row.prediction for row in scores.itertuples()
            ]
            say(f"Read as {SCALES[read_as].plural}: {listing(meant, 4)}.")
        if unconditional:
            blind = result.unconditional().verdicts[["verdict", "p_adjusted", "correlation"]]
            verdicts = verdicts.join(blind.add_prefix("unconditional_"))
        if random_check:
            say(random_features.summary(result.random_check(), alpha))
        judged = result.gate(gated, tolerance=tolerance) if gated else None
    if judged is not None:
        verdicts = verdicts.join(judged.cells.drop(columns=result.verdicts.columns))
    write(verdicts, out)
    if tests_out:
        write(result.tests, tests_out)
    if drivers_out:
        write(result.drivers(), drivers_out)
        for row in result.drivers(unticked=True).drop_duplicates("column").itertuples():
            say(f"'{row.column}' is not tested, and would explain {row.share:.0%} more of '{row.prediction}'.")
    if judged is not None:
        raise typer.Exit(gate_code(judged))


def gate_code(judged: GateResult) -> int:
    for line in repr(judged).splitlines()[1:]:
        say(line)
    return EXIT_CODES[judged.outcome]
