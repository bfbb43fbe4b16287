"""Which of two models relies more on each feature."""

from collections.abc import Iterator
from functools import lru_cache

import pandas as pd
from pydantic import Field

from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfClass
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data.names import Names, joined, uncapitalised
from featureuse.data.scores import Score
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.study.results import Results, results_of
from featureuse.usage import contrasts
from featureuse.usage.verdicts import USED

MOST_NAMED, MOST_DRAWN = 3, 10
DOMINANT = 0.3  # the strength that is called strong


class DifferencesOptions(OfClass):
    other: str = Field(title="The other model's score", description="MODEL:CLASS, or MODEL for the same class.")


class DifferencesResult(Result[DifferencesOptions]):
    differences: Frame
    """A row per feature: its strength in the `first` and the `second`, and the `difference` with its interval.
    `relies_more` names a score where the interval leaves out 0 and that score uses the feature. Where one
    feature dominates a score, the others are compared `given` it.
    """
    first: str
    second: str


def run(task: Task, options: DifferencesOptions) -> DifferencesResult:
    first = Score(task.model.name, options.target).column
    second = options.other if ":" in options.other else Score(options.other, options.target).column
    return DifferencesResult(differences=_table(results_of(task.state), first, second), first=first, second=second)


@lru_cache(maxsize=16)
def _table(results: Results, first: str, second: str) -> pd.DataFrame:
    table = contrasts.differences(results.question, first, second)
    clear = table[(table["low"] > 0) | (table["high"] < 0)]
    table = table.assign(given="")
    if len(clear) and (lead := clear.loc[clear["difference"].abs().idxmax()])[["first", "second"]].max() >= DOMINANT:
        # What dominates one score dilutes all its other links, and the other model would be blamed for those.
        rest = (
            contrasts.differences(results.question, first, second, lead["feature"])
            .assign(given=lead["feature"])
            .set_index("feature")
        )
        rest = rest.reindex(table["feature"]).reset_index().set_axis(table.index)
        table = table.where((table["feature"] == lead["feature"]) | rest["difference"].isna(), rest, axis=0)
    used = results.audit.verdicts.set_index(["prediction", "feature"])["verdict"] == USED
    stronger = pd.Series("", table.index).mask(table["low"] > 0, second).mask(table["high"] < 0, first)
    relies = [score if used.get((score, name)) else "" for score, name in zip(stronger, table["feature"], strict=True)]
    return table.assign(relies_more=relies)


@draw.register
def _blocks(result: DifferencesResult, names: Names) -> Iterator[Block]:
    table = result.differences.assign(Feature=result.differences["feature"].map(names.feature))
    first, second = (Score.of(column).model for column in (result.first, result.second))
    for column, model, more, less in (
        (result.first, first, "first", "second"),
        (result.second, second, "second", "first"),
    ):
        stronger = table[table["relies_more"] == column].sort_values("difference", key=abs, ascending=False)
        parts = [f"{row['Feature']} ({row[more]:.2f} against {row[less]:.2f})" for row in stronger.to_dict("records")]
        if len(parts) > MOST_NAMED + 1:
            parts[MOST_NAMED:] = [f"{len(parts) - MOST_NAMED} more features"]
        if parts:
            yield blocks.finding(f"“{model}” relies more on {joined([*map(uncapitalised, parts)])}.")
    if not table["relies_more"].any():
        yield blocks.finding(f"Neither '{first}' nor '{second}' clearly relies more on any feature that it uses.")
    if given := next(filter(None, table["given"]), None):
        yield blocks.note(
            f"The other features are compared with {names.within(given)} held fixed, since it dilutes every other link."
        )
    largest = table.loc[table["difference"].abs().nlargest(MOST_DRAWN).index].sort_values("difference")
    figure = charts.intervals(largest, "Feature", "difference", f"← more in {first}      more in {second} →")
    yield blocks.chart(f"Difference in strength, for {names.label(result.options.target)}", figure)
    yield blocks.note(
        "The largest differences, on the rows that both have. The 95% intervals hold for all features at once."
    )


KIND = Kind(
    name="differences",
    title="Where two models differ",
    description="Which of two models relies more on each feature, on the rows that both have.",
    options=DifferencesOptions,
    result=lambda _: DifferencesResult,
    run=run,
    needs=None,
    saved=False,
)
