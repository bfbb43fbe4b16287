"""Which of two models relies more on each feature."""

from functools import lru_cache

import pandas as pd
from pydantic import Field

from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfClass
from featureuse.analyses.result import Frame, Result
from featureuse.analyses.task import Task
from featureuse.data.scores import Score
from featureuse.study.results import Results, results_of
from featureuse.usage import contrasts
from featureuse.usage.verdicts import USED


class DifferencesOptions(OfClass):
    other: str = Field(title="The other model's score", description="MODEL:CLASS, or MODEL for the same class.")


class DifferencesResult(Result[DifferencesOptions]):
    differences: Frame
    """A row per feature: its strength in the `first` and the `second`, and the `difference` with its interval.
    `relies_more` names a score where the interval leaves out 0 and that score uses the feature.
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
    used = results.audit.verdicts.set_index(["prediction", "feature"])["verdict"] == USED
    stronger = pd.Series("", table.index).mask(table["low"] > 0, second).mask(table["high"] < 0, first)
    relies = [score if used.get((score, name)) else "" for score, name in zip(stronger, table["feature"], strict=True)]
    return table.assign(relies_more=relies)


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
