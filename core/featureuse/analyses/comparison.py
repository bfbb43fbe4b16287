"""A retrained model beside its original, on the same rows."""

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.errors import InputError
from featureuse.analyses.decisions import classes_of, decided
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfClass
from featureuse.analyses.result import Frame, Result, Shown
from featureuse.analyses.task import Task
from featureuse.study.columns import Computed
from featureuse.study.results import results_of
from featureuse.usage.verdicts import USED

SHOWN = 6


class ComparisonOptions(OfClass):
    feature: str = Field(title="Feature")


class ComparisonResult(Result[ComparisonOptions]):
    accuracy: Frame
    verdicts_before_and_after: Frame
    decisions: Frame
    newly_right: list[Shown]
    newly_wrong: list[Shown]


def run(task: Task, options: ComparisonOptions) -> ComparisonResult:
    from featureuse.training.debias import accuracies, bias_of

    state, target = task.state, task.output(options.target)
    if len(sources := state.sources_of(task.model)) < 2:
        raise InputError(f"The model that '{task.model.name}' was made from is no longer in the study.")
    parts = [state.models[model.name] for model in (sources[1], task.model)]
    values = [part.values for part in parts if isinstance(part, Computed)]
    classes = classes_of(task)
    rows = np.flatnonzero(pd.concat(values, axis=1).notna().all(axis=1) & (classes.codes >= 0))
    scores = {word: frame.to_numpy()[rows] for word, frame in zip(("Before", "After"), values, strict=True)}
    verdicts = results_of(state).of_scores(pd.DataFrame({word: scores[word][:, target] for word in scores}, rows))
    levels, truth = bias_of(state.column(options.feature)).levels[rows], classes.codes[rows]
    answers = {word: decided(scores[word]) for word in scores}
    right = {word: answers[word] == truth for word in scores}

    wide = verdicts.pivot(index="feature", columns="prediction", values=["verdict", "strength"])
    warnings = []
    if len(new := wide.index[(wide["verdict", "After"] == USED) & (wide["verdict", "Before"] != USED)]):
        warnings.append(f"Reliance may have moved. Used now, and not before: {', '.join(new)}.")
    every = results_of(state).of_scores(values[1].loc[rows])
    left = every[(every["feature"] == options.feature) & (every["verdict"] == USED)].nlargest(1, "strength")
    for cell in left[left["strength"] > wide.loc[options.feature, ("strength", "After")]].to_dict("records"):
        warnings.append(f"The score “{cell['prediction']}” keeps a stronger link to it, of {cell['strength']:.2f}.")
    named = {word.lower(): np.array(classes.names)[answers[word]] for word in scores}
    return ComparisonResult(
        accuracy=pd.DataFrame({"Model": word, **accuracies(answers[word], truth, levels)} for word in scores),
        verdicts_before_and_after=verdicts,
        decisions=pd.DataFrame({"id": task.files["id"][rows], **named}).assign(label=state.dataset.label_text),
        newly_right=task.shown(rows[right["After"] & ~right["Before"]][:SHOWN]),
        newly_wrong=task.shown(rows[right["Before"] & ~right["After"]][:SHOWN]),
        warnings=warnings,
    )


KIND = Kind(
    name="comparison",
    title="Before and after",
    description="A retrained model beside its original, on the test rows.",
    options=ComparisonOptions,
    result=lambda _: ComparisonResult,
    run=run,
    subject=(),
    needs="images",
    all_features=True,
)
