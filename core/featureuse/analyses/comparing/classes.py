"""How many of a model's classes use each feature."""

from collections.abc import Iterator
from functools import lru_cache

import pandas as pd

from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data.names import Names
from featureuse.data.scores import Score
from featureuse.features.options import Object
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Grid
from featureuse.study.results import Results, results_of
from featureuse.usage import contrasts

MANY_CLASSES = 3


class ClassesResult(Result[Options]):
    classes_using: Frame
    """A row per `model` and feature's `title`: its classes in which it is `used`, of those `tested`."""


def run(task: Task, _: Options) -> ClassesResult:
    return ClassesResult(classes_using=_table(results_of(task.state)))


@lru_cache(maxsize=4)
def _table(results: Results) -> pd.DataFrame:
    """Counted on the matrix's own verdicts, so that the two never disagree."""
    verdicts = results.audit.verdicts
    verdicts = verdicts[verdicts.groupby("model")["prediction"].transform("nunique") >= MANY_CLASSES]
    # Where objects are named like classes, each counts for its own class alone, and all share a row per measure.
    classes = verdicts["prediction"].map(lambda column: Score.of(column).target)
    objects = {
        feature.name: Object(**feature.options)
        for feature in results.state.settings.features
        if feature.scorer == "object" and feature.options.get("category") in set(classes)
    }
    category = verdicts["feature"].map({name: options.category for name, options in objects.items()})
    titles = verdicts["feature"].map({name: f"Its own object: {options.measure}" for name, options in objects.items()})
    verdicts = verdicts.assign(title=titles.where(titles.notna(), verdicts["title"]))
    return contrasts.classes_using(verdicts[category.isna() | (category == classes)])


@draw.register
def _blocks(result: ClassesResult, names: Names) -> Iterator[Block]:
    if (counts := result.classes_using).empty:
        return
    counts = counts.assign(classes=counts["used"].astype(str) + " of " + counts["tested"].astype(str))
    wide = counts.pivot_table("classes", "title", "model", aggfunc="first", sort=False)
    yield Grid("classes-using", wide.rename_axis(index="Feature", columns=None).reset_index())
    yield blocks.note("Probabilities share one total, so a feature that enters one class can move them all.")


KIND = Kind(
    name="classes",
    title="Classes that use each feature",
    description=f"For models with {MANY_CLASSES} classes or more.",
    options=Options,
    result=lambda _: ClassesResult,
    run=run,
    subject=(),
    needs=None,
    of_model=False,
    saved=False,
)
