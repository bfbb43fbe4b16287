"""`featureuse audit`."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from featureuse._base.errors import InputError
from featureuse.cli.console import Out, check_output, progress_bar, say, write
from featureuse.data.filters import Filter
from featureuse.data.join import Joined, join, table_names
from featureuse.data.labels import read_labels
from featureuse.data.proposals import propose_ids
from featureuse.data.tables import read_table
from featureuse.independence.methods import TESTS
from featureuse.usage import gate
from featureuse.usage import random_check as random_features
from featureuse.usage.question import Question, Rules
from featureuse.usage.result import answer
from featureuse.usage.result import unconditional as without_label

GATE_FAILED, GATE_UNDECIDED = 3, 4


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
    gated: Annotated[
        list[str] | None,
        _columns("--fail-if-used", "Exit 3 if it is used beyond the tolerance, 4 if the data cannot tell."),
    ] = None,
    tolerance: Annotated[
        float, typer.Option(metavar="R", help="The strength that --fail-if-used accepts.")
    ] = gate.TOLERANCE,
    no_header: Annotated[
        list[Path] | None, typer.Option(metavar="TABLE", help="A table without a header: column_1, column_2, ...")
    ] = None,
    out: Out = None,
    tests_out: Annotated[Path | None, typer.Option(metavar="CSV", help="Write each test's result here.")] = None,
) -> None:
    """Test whether predictions depend on features, given the label. Writes a row per prediction and feature."""
    check_output(out, *tables)
    check_output(tests_out, *tables)
    if not (features or gated):
        raise InputError("There is nothing to test. Name a column with --feature.")
    rules = Rules.checked(tests, rule, alpha, correction, seed)
    joined = _joined(tables, ids or [], no_header or [])
    named, frame = joined.resolve, joined.frame
    label = [named(name) for name in label]
    _report_unmatched(joined, label)
    for condition in map(Filter.parse, where or []):
        frame = frame[condition.model_copy(update={"column": named(condition.column)}).rows(frame)]
    question = Question.checked(
        frame,
        label,
        [named(name) for name in predictions],
        [named(name) for name in [*(features or []), *(one for one in gated or [] if one not in (features or []))]],
        group and named(group),
        {named(column): kind for column, kind in map(_kind, kinds or [])},
        [named(name) for name in adjust_for or []],
    )
    with progress_bar() as progress:
        result = answer(question, rules, progress)
        verdicts = result.verdicts
        if unconditional:
            blind = without_label(question, rules, progress).verdicts[["verdict", "p_adjusted", "correlation"]]
            verdicts = pd.concat([verdicts, blind.add_prefix("unconditional_")], axis=1)
        check = random_features.run(question, rules, random_features.DRAWS, progress) if random_check else None
    for message in result.warnings:
        say(f"Warning: {message}")
    if check is not None:
        say(random_features.summary(check, rules.alpha))
    if gated:
        verdicts = verdicts.join(gate.judge(question, verdicts[verdicts["feature"].isin(map(named, gated))], tolerance))
    write(verdicts, out)
    if tests_out:
        write(result.tests, tests_out)
    if gated:
        _close_gate(verdicts.dropna(subset="gate"))


def _close_gate(cells: pd.DataFrame) -> None:
    for cell in cells.to_dict("records"):
        say(f"'{cell['feature']}' in '{cell['prediction']}'. {cell['gate_note']}")
    for outcome, code in ((gate.BEYOND, GATE_FAILED), (gate.UNDECIDED, GATE_UNDECIDED)):
        if (cells["gate"] == outcome).any():
            raise typer.Exit(code)


def _kind(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column:
        raise InputError(f"'--kind {text}' names no column. Write COL=KIND, as in --kind site=category.")
    return column, kind


def _joined(paths: list[Path], ids: list[str], headless: list[Path]) -> Joined:
    if len(ids) not in (0, 1, len(paths)):
        raise InputError(f"--id is given {len(ids)} times for {len(paths)} tables. Give it once, or once per table.")
    without_header = {path.resolve() for path in headless}
    tables = [
        read_table(path, header=False if path.resolve() in without_header else None, name=name)
        for path, name in zip(paths, table_names([path.stem for path in paths]), strict=True)
    ]
    for table in tables:
        for note in table.notes:
            say(f"{table.name}: {note}")
    if ids or len(tables) == 1:
        return join(tables, [*ids] * (len(tables) // len(ids)) if ids else [None])
    proposed = propose_ids([table.frame for table in tables])
    joined = join(tables, proposed)
    say("Joined on " + ", ".join(f"{table.name}:{name}" for table, name in zip(tables, proposed, strict=True)))
    return joined


def _report_unmatched(joined: Joined, label: list[str]) -> None:
    if joined.present.all(axis=None):
        return
    counts = joined.unmatched(read_labels(joined.frame, label).text()).set_index("label")
    for column in counts.columns[1:]:
        if total := counts[column].sum():
            lacking = counts[counts[column] > 0].head(20)
            parts = [
                f"{name} {count:,} of {rows:,}"
                for name, count, rows in zip(lacking.index, lacking[column], lacking["rows"], strict=True)
            ]
            say(f"{total:,} rows are {column}: {', '.join(parts)}")
