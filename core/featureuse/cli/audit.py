"""`featureuse audit`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import featureuse
from featureuse._base.errors import InputError, listing
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import progress_bar, reporting, say
from featureuse.api.auditing import GateResult
from featureuse.cli.console import Jobs, Out, check_output, write
from featureuse.cli.tables import joined_tables, remark_on_unmatched
from featureuse.data.filters import Filter
from featureuse.data.findings import Blank, Uncertain
from featureuse.evaluation.scales import SCALES, Scale
from featureuse.independence.methods import TESTS
from featureuse.usage import gate
from featureuse.usage import random_check as random_features
from featureuse.usage.answer import TOLERANCE

EXIT_CODES = {gate.BELOW: 0, gate.BEYOND: 3, gate.UNDECIDED: 4}


def _columns(flag: str, help: str) -> object:
    return typer.Option(flag, metavar="COL", help=help)


def audit(
    tables: Annotated[list[Path], typer.Argument(metavar="TABLE...", help="CSV, TSV, Excel or Parquet files.")],
    label: Annotated[list[str], _columns("--label", "The true label. Repeat it for one-hot or finding columns.")],
    predictions: Annotated[list[str], _columns("--prediction", "A column of scores. Repeatable.")],
    features: Annotated[list[str] | None, _columns("--feature", "A column to test. Repeatable.")] = None,
    ids: Annotated[list[str] | None, _columns("--id", "The column to join on, once or once per table.")] = None,
    group: Annotated[str | None, _columns("--group", "The id of the lesion or patient.")] = None,
    adjust_for: Annotated[list[str] | None, _columns("--adjust-for", "A column to hold fixed. Repeatable.")] = None,
    kinds: Annotated[
        list[str] | None,
        typer.Option("--kind", metavar="COL=KIND", help="numeric, ordinal, category, angle or angle:PERIOD."),
    ] = None,
    scale: Annotated[Scale | None, typer.Option(help="Of the scores. By default, as their values suggest.")] = None,
    stands_for: Annotated[
        list[str] | None, typer.Option(metavar="COL=A,B", help="The labels that a score means. Repeatable.")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="FILTER", help="Keep rows with COL=A,B or COL=LOW..HIGH. Repeatable.")
    ] = None,
    tests: Annotated[list[str] | None, typer.Option("--test", help=f"{', '.join(TESTS)}. Repeatable.")] = None,
    rule: Annotated[str, typer.Option(help="combined or majority.")] = "combined",
    alpha: Annotated[float, typer.Option(help="The error rate.")] = 0.01,
    correction: Annotated[str, typer.Option(help="fdr, holm or none.")] = "fdr",
    seed: int = 0,
    unconditional: Annotated[bool, typer.Option("--unconditional", help="Add the verdicts without the label.")] = False,
    random_check: Annotated[bool, typer.Option("--random-check", help="Also test random features.")] = False,
    inputs_cause_label: Annotated[
        bool, typer.Option("--inputs-cause-label", help="The model's inputs are risk factors or the like, not signs.")
    ] = False,
    blank_labels: Annotated[
        Blank | None, typer.Option(help="What an empty label means. By default missing: the row is left out.")
    ] = None,
    uncertain_labels: Annotated[
        Uncertain | None, typer.Option(help="What the label -1 means. By default, a class of its own.")
    ] = None,
    gated: Annotated[
        list[str] | None,
        _columns("--fail-if-used", "Exit 3 if it is used beyond the tolerance, 4 if the data cannot tell."),
    ] = None,
    tolerance: Annotated[
        float, typer.Option(metavar="R", help="The strength that --fail-if-used accepts.")
    ] = TOLERANCE,
    no_header: Annotated[
        list[Path] | None, typer.Option(metavar="TABLE", help="A table without a header: column_1, column_2, ...")
    ] = None,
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
    joined = joined_tables(tables, ids or [], no_header or [])
    joined = joined.with_labels_settled(label, blank_labels, uncertain_labels)
    named, frame = joined.resolve, joined.frame
    label, gated = [named(name) for name in label], [named(name) for name in gated or []]
    remark_on_unmatched(joined, label)
    for condition in map(Filter.parse, where or []):
        frame = frame[condition.model_copy(update={"column": named(condition.column)}).rows(frame)]
    with limited_cores(n_jobs), progress_bar() as progress, reporting(progress):
        result = featureuse.audit(
            frame,
            label=label,
            predictions=[named(name) for name in predictions],
            features=[*map(named, features or []), *gated],
            group=group and named(group),
            kinds={named(column): kind for column, kind in _pairs("--kind", "COL=KIND, as in site=category", kinds)},
            scale=scale,
            stands_for={
                named(column): labels.split(",") for column, labels in _pairs("--stands-for", "COL=A,B", stands_for)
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
        close_gate(judged)


def close_gate(judged: GateResult) -> None:
    for line in repr(judged).splitlines()[1:]:
        say(line)
    raise typer.Exit(EXIT_CODES[judged.outcome])


def _pairs(flag: str, form: str, texts: list[str] | None) -> Iterator[tuple[str, str]]:
    for column, _, value in (text.rpartition("=") for text in texts or []):
        if not column:
            raise InputError(f"'{flag} {value}' names no column. Write {form}.")
        yield column, value
