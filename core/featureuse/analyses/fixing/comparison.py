"""A retrained model beside its original, on lesions that played no part in training or choosing it."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.arrays import Ints, Pixels
from featureuse._base.errors import InputError, counted, listing
from featureuse.analyses.confirming import flips
from featureuse.analyses.confirming.edit_choice import edits_of
from featureuse.analyses.confirming.editor import Editor
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfClass
from featureuse.analyses.result import Frame, Result, Shown, draw, gallery
from featureuse.analyses.task import Task
from featureuse.analyses.true_classes import classes_of
from featureuse.data.cells import spell
from featureuse.data.names import Names, uncapitalised
from featureuse.data.scores import Score
from featureuse.evaluation.decision import top_class
from featureuse.evaluation.performance import accuracies
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid
from featureuse.storage.settings import Model
from featureuse.study.columns import Computed
from featureuse.study.results import results_of
from featureuse.usage import contrasts
from featureuse.usage.sentences import percent
from featureuse.usage.verdicts import NO_EVIDENCE, USED

SHOWN, MOST_EDITED = 6, 600
SIDES = ("Before", "After")
# What "fixed" allows, and how much of the reliance must be gone for "partly fixed". They are conventions.
MORE_FLIPS, LOST_ACCURACY, PARTLY = 0.05, 0.05, 1 / 3
Outcome = Literal["fixed", "partly fixed", "not fixed"]


class ComparisonOptions(OfClass):
    feature: str = Field(title="Feature")


class ComparisonResult(Result[ComparisonOptions]):
    outcome: Outcome = "not fixed"
    reliance: Frame
    """The feature's verdict in each `class`'s score, for the `Model` before and after."""
    flips: Frame
    """Where the feature can be edited: the share of decisions that the `edit` changes, and a `harmless` one."""
    sensitivity: Frame
    """The share of the decision's positives, and of its negatives, that is called rightly at each `level`."""
    accuracy: Frame
    verdicts_before_and_after: Frame
    """Of every feature, in the chosen class's score."""
    decisions: Frame
    edited_scores: Frame
    """Every class's score in each edited image, by `Model`. Flips are counted from them, at the present decision."""
    counted_at: str = ""
    newly_right: list[Shown] = Field(default_factory=list)
    newly_wrong: list[Shown] = Field(default_factory=list)


def run(task: Task, options: ComparisonOptions) -> ComparisonResult:
    from featureuse.training.debias import bias_of

    state, results, target = task.state, results_of(task.state), task.output(options.target)
    if len(sources := state.settings.sources_of(task.model)) < 2:
        raise InputError(f"The model that '{task.model.name}' was made from is no longer in the study.")
    models = [sources[1], task.model]
    values = [part.values for part in (state.models[model.name] for model in models) if isinstance(part, Computed)]
    classes = classes_of(task, options.target if task.model.has_findings else None)
    shared = pd.concat(values, axis=1).notna().all(axis=1) & (classes.codes >= 0)
    rows = np.intersect1d(np.flatnonzero(shared), results.question.table.index)  # after any filter
    if len(rows) < 10:
        raise InputError(f"Only {len(rows)} test images are left. Widen or remove the filter.")
    scores = {side: frame.to_numpy()[rows] for side, frame in zip(SIDES, values, strict=True)}
    every = {
        f"{side}:{name}": scores[side][:, index] for side in SIDES for index, name in enumerate(task.model.classes)
    }
    found = results.answer_on(pd.DataFrame(every, rows), free=options.feature)
    sides, named = zip(*(Score.of(Score.of(column).target) for column in found.verdicts["prediction"]), strict=True)
    verdicts = found.verdicts.assign(prediction=sides, model=named).rename(columns={"model": "class"})
    reliance = verdicts[verdicts["feature"] == options.feature].rename(columns={"prediction": "Model"})
    reliance = reliance[["Model", "class", "verdict", "strength", "correlation"]]
    if reliance["strength"].isna().all():
        raise InputError(f"The test images cannot show it. {verdicts['note'][reliance.index[0]]}")

    warnings = _reversals(task, reliance)
    try:
        edited = _edited_scores(task, options, models, rows)
    except InputError as error:  # too few test images have it
        edited = pd.DataFrame()
        warnings.append(f"Changed decisions were not counted. {error}")
    if (reliance["verdict"][reliance["Model"] == "Before"] != USED).all():
        warnings.append("These test images show no use of it by the original either, so they say little about the fix.")
    pair = [name for name in found.question.predictions if Score.of(Score.of(name).target).target == options.target]
    moved = contrasts.differences(found.question, *pair).query("low > 0 and feature != @options.feature")["feature"]
    if len(moved):
        warnings.append(f"It now relies clearly more on {listing(map(state.names.feature, moved))}.")
    bias = bias_of(state.column(options.feature))
    levels = np.array([*bias.names, None], object)[bias.levels[rows]]
    return ComparisonResult(  # type: ignore[call-arg]  # `count` adds the other tables
        reliance=reliance,
        verdicts_before_and_after=verdicts[verdicts["class"] == task.model.classes[target]].drop(columns="class"),
        decisions=pd.DataFrame(
            {"id": task.files["id"][rows], "label": state.dataset.label_text[rows], "level": levels}
        ),
        edited_scores=edited,
        warnings=warnings,
    )


def count(task: Task, options: ComparisonOptions, result: ComparisonResult) -> dict[str, Any]:
    """Each model has its own threshold. Of several classes, accuracy goes by the highest score."""
    state, table = task.state, result.decisions[["id", "label", "level"]].reset_index(drop=True)
    rows, levels = pd.Index(task.files["id"]).get_indexer(table["id"]), pd.factorize(table["level"])[0]
    classes = classes_of(task, options.target if task.model.has_findings else None)
    accuracy, changed, thresholds, right = [], [], [], pd.DataFrame()
    for side, model in zip(SIDES, state.settings.sources_of(task.model)[1::-1], strict=True):
        taken = flips.decision_for(state, model, options.target, model.classes)
        calls, names = taken.rule.calls(rows), np.array(flips.sides(taken))
        table[side.lower()], right[side] = names[(calls.scores >= calls.threshold).astype(int)], calls.correct
        scores = taken.rule.model.values.to_numpy()[rows] if classes.output is None else calls.scores[:, None]
        truth = classes.codes[rows] if classes.output is None else calls.is_case.astype(int)
        accuracy.append({"Model": side, **accuracies(top_class(scores, calls.threshold), truth, levels)})
        thresholds.append(spell(calls.threshold))
        if len(result.edited_scores):
            each = result.edited_scores[result.edited_scores["Model"] == side]
            edited = each.filter(regex="^score:").rename(columns=lambda name: Score.of(name).target).astype(float)
            shares = flips.flips(each, flips.called(taken, model.name, edited)).groupby("harmless")["flipped"].mean()
            sizes = {"images": each["id"].nunique(), "threshold": calls.threshold}
            changed.append({"Model": side, "edit": shares[False], "harmless": shares[True], **sizes})
    cells = right.groupby([pd.Series(names[calls.is_case.astype(int)], name="class"), table["level"]])
    return {
        "outcome": outcome_of(result.reliance, pd.DataFrame(changed), pd.DataFrame(accuracy)),
        "flips": pd.DataFrame(changed),
        "sensitivity": cells.mean().assign(images=cells.size()).reset_index(),
        "accuracy": pd.DataFrame(accuracy),
        "decisions": table,
        "counted_at": f"{flips.in_words(taken)}, from a score of {' before and '.join(thresholds)} after",
        "newly_right": task.shown(rows[right["After"] & ~right["Before"]][:SHOWN]),
        "newly_wrong": task.shown(rows[right["Before"] & ~right["After"]][:SHOWN]),
    }


def _edited_scores(task: Task, options: ComparisonOptions, models: list[Model], rows: Ints) -> pd.DataFrame:
    """What is pasted is cut from test images too, so the new model has seen neither."""
    feature = task.state.settings.feature(options.feature)
    tested, records = np.isin(np.arange(len(task.files)), rows), list[tuple[Any, ...]]()
    if not (edit := next(iter(edits_of(feature, task.state.dataset.modality)), None)):
        return pd.DataFrame()
    editor = Editor(task, edit, options.feature, tested)

    def images() -> Iterator[Pixels]:
        usable = tested if editor.rows is None else tested & editor.rows
        for row, _, versions in editor.versions(task.rows(MOST_EDITED, usable), MOST_EDITED // len(editor.strengths)):
            for strength, harmless, pixels in flips.with_controls(versions):
                records.append((task.files["id"][row], strength, harmless))
                yield pixels

    scores = flips.scored(task, models, images())
    each = pd.DataFrame(records, columns=["id", "strength", "harmless"])
    parts = [each.assign(Model=side).join(part.add_prefix("score:")) for side, part in zip(SIDES, scores, strict=False)]
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True)


def _reversals(task: Task, reliance: pd.DataFrame) -> list[str]:
    used = reliance[reliance["verdict"] == USED].pivot(index="class", columns="Model", values="correlation")
    turned = used.reindex(columns=SIDES).query("Before * After < 0").sort_values("After", key=abs).tail(1)
    return [
        f"The link has reversed: in the score for {task.state.names.label(str(name))}, from {was:+.2f} to {now:+.2f}."
        for name, was, now in turned.itertuples()
    ]


def outcome_of(reliance: pd.DataFrame, changed: pd.DataFrame, accuracy: pd.DataFrame) -> Outcome:
    after = reliance[reliance["Model"] == "After"]
    unused = (after["verdict"] == NO_EVIDENCE).all()  # a score that cannot be tested is not cleared
    steady = changed.empty or changed["edit"].iloc[1] <= changed["harmless"].iloc[1] + MORE_FLIPS
    # Over groups, since plain accuracy gives a shortcut credit.
    if accuracy["Mean over groups"].diff().iloc[1] < -LOST_ACCURACY:
        return "not fixed"
    if unused and steady:
        return "fixed"
    was, now = reliance.groupby("Model")["strength"].max()[list(SIDES)] if changed.empty else changed["edit"]
    return "partly fixed" if now <= (1 - PARTLY) * was else "not fixed"


@draw.register
def _blocks(result: ComparisonResult, names: Names) -> Iterator[Block]:
    feature, decisions = names.within(result.options.feature), result.decisions.set_index("id")
    before, after = result.accuracy.to_dict("records")
    sides = dict(list(result.reliance.groupby("Model")))
    was, now = (sides[side] for side in ("Before", "After"))
    told = [
        f"{result.outcome.capitalize()}, judged on {len(decisions):,} images of {names.nouns.subject}s that the fix "
        "never saw."
    ]
    if len(result.flips):
        first, second = result.flips.to_dict("records")
        told.append(
            f"Editing {feature} changed {percent(first['edit'])} of the decisions, and now changes "
            f"{percent(second['edit'])}; a harmless edit changes {percent(second['harmless'])}."
        )
    told += [
        f"{(now['verdict'] == USED).sum()} of {counted(len(now), 'score')} use it, against "
        f"{(was['verdict'] == USED).sum()} before. The strongest link went from {was['strength'].max():.2f} to "
        f"{now['strength'].max():.2f}.",
        f"Balanced accuracy went from {percent(before['Balanced accuracy'])} to {percent(after['Balanced accuracy'])}.",
    ]
    if pd.notna(before["Worst group"]):
        told.append(f"The worst group's went from {percent(before['Worst group'])} to {percent(after['Worst group'])}.")
    found = result.sensitivity
    rates = {
        "Class": found["class"].map(names.label),
        names.feature(result.options.feature) + " ": found["level"],
        "Images": found["images"],
        "Found before": found["Before"].map(percent),
        "Found after": found["After"].map(percent),
    }
    verdicts = result.verdicts_before_and_after
    named = verdicts.assign(Feature=verdicts["feature"].map(names.feature), Strength=verdicts["strength"])
    title = f"Every feature, in the score for {uncapitalised(names.label(result.options.target))}"
    if result.counted_at:
        told.append(f"This is {result.counted_at}.")
    yield blocks.finding(" ".join(told))
    yield Grid("sensitivity-by-class", pd.DataFrame(rates))
    yield blocks.chart(title, charts.bars(named, "Feature", "Strength", "prediction"))
    for word, images in (("right", result.newly_right), ("wrong", result.newly_wrong)):
        remarks = [
            f"Newly {word}: was {names.label(decisions['before'][image.id])}, now "
            f"{names.label(decisions['after'][image.id])}"
            for image in images
        ]
        if images:
            yield gallery(images, names, remarks)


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
    count=count,
    counted_from="edited_scores",
)
