"""A retrained model beside its original, on lesions that played no part in training or choosing it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.arrays import Bools, Ints, Pixels
from featureuse._base.errors import InputError, counted, listing
from featureuse.analyses.confirming import flips
from featureuse.analyses.confirming.edit_choice import edits_of
from featureuse.analyses.confirming.editor import Editor
from featureuse.analyses.confirming.trials import Planned, Trial, editors_for
from featureuse.analyses.fixing import proof
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfClass
from featureuse.analyses.result import Frame, Result, Shown, draw, gallery
from featureuse.analyses.task import Task
from featureuse.analyses.true_classes import classes_of
from featureuse.data.cells import spell
from featureuse.data.images import Unreadable
from featureuse.data.names import Names, uncapitalised
from featureuse.data.scores import Score
from featureuse.evaluation.criteria import UNDECIDED
from featureuse.evaluation.decision import top_class
from featureuse.evaluation.performance import accuracies
from featureuse.evaluation.stopping import BEYOND, WITHIN
from featureuse.explain.edits import PlacedEdit
from featureuse.features.sample import Missing
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid
from featureuse.storage.settings import Model
from featureuse.study.columns import Computed
from featureuse.study.results import results_of
from featureuse.usage import contrasts, gate
from featureuse.usage.sentences import percent, with_interval
from featureuse.usage.verdicts import USED

SHOWN, MOST_EDITED = 6, 240  # cases, and as many others
SIDES = ("Before", "After")
REMAINING = {
    WITHIN: "What is left of the effect is shown to be within the margin.",
    BEYOND: "What is left of the effect is beyond the margin.",
    UNDECIDED: "They are too few to show that what is left of the effect is within the margin.",
}
UNEDITED = {
    WITHIN: "On unedited images it is shown to be no worse.",
    BEYOND: "On unedited images it has become worse.",
    UNDECIDED: "On unedited images it is not shown to be no worse.",
}
LITTLE_EVIDENCE = "These test images show no use of it by the original either, so they say little about the fix."


class ComparisonOptions(OfClass):
    feature: str | None = Field(None, title="Feature")
    edits: list[str] | None = Field(None, title="Edits")


class ComparisonResult(Result[ComparisonOptions]):
    outcome: proof.Outcome = "undecided"
    reliance: Frame
    """The feature's verdict in each `class`'s score, for the `Model` before and after, and its `gate`."""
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
    effects: Frame
    """The change of sensitivity and of specificity under each edit, for the `Model` before and after."""
    auc_change: tuple[float, float, float] | None = None
    """On the test images that lack the feature, with its 95% interval."""
    evidence: dict[str, str | bool] = Field(default_factory=dict)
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
    feature = _feature(task, options)
    scores = {side: frame.to_numpy()[rows] for side, frame in zip(SIDES, values, strict=True)}
    every = {
        f"{side}:{name}": scores[side][:, index] for side in SIDES for index, name in enumerate(task.model.classes)
    }
    found = results.answer_on(pd.DataFrame(every, rows), free=feature)
    sides, named = zip(*(Score.of(Score.of(column).target) for column in found.verdicts["prediction"]), strict=True)
    verdicts = found.verdicts.assign(prediction=sides, model=named).rename(columns={"model": "class"})
    own = verdicts["feature"] == feature
    reliance = verdicts[own].rename(columns={"prediction": "Model"})
    reliance = reliance[["Model", "class", "verdict", "strength", "strength_low", "strength_high", "correlation"]]
    warnings, levels = [], np.full(len(rows), "all", object)
    if feature:
        if reliance["strength"].isna().all():
            raise InputError(f"The test images cannot show it. {verdicts['note'][reliance.index[0]]}")
        reliance["gate"] = gate.judge(found, found.verdicts[own], state.settings.audit.tolerance)["gate"]
        warnings += _reversals(task, reliance)
        warnings += [LITTLE_EVIDENCE] if (reliance["verdict"][reliance["Model"] == "Before"] != USED).all() else []
        bias = bias_of(state.column(feature))
        levels = np.array([*bias.names, None], object)[bias.levels[rows]]
    edited = _edited_scores(task, options, models, rows, warnings)
    was, now = (name for name in found.question.predictions if Score.of(Score.of(name).target).target == options.target)
    moved = contrasts.differences(found.question, was, now, given=feature).query("low > 0 and feature != @feature")
    if len(moved):
        warnings.append(f"It now relies clearly more on {listing(map(state.names.feature, moved['feature']))}.")
    return ComparisonResult(  # type: ignore[call-arg]  # `count` adds the other tables
        reliance=reliance,
        verdicts_before_and_after=verdicts[verdicts["class"] == task.model.classes[target]].drop(columns="class"),
        decisions=pd.DataFrame(
            {"id": task.files["id"][rows], "label": state.dataset.label_text[rows], "level": levels}
        ),
        edited_scores=edited,
        warnings=warnings,
    )


def _feature(task: Task, options: ComparisonOptions) -> str | None:
    """The one whose real images are judged too."""
    if not (options.feature or options.edits):
        raise InputError("Name the feature, or the edits, that the model was retrained against.")
    return options.feature or next((name for name in options.edits or [] if name in task.state.features), None)


def count(task: Task, options: ComparisonOptions, result: ComparisonResult) -> dict[str, Any]:
    """Each model has its own threshold. Of several classes, accuracy goes by the highest score."""
    state, table = task.state, result.decisions[["id", "label", "level"]].reset_index(drop=True)
    rows, levels = pd.Index(task.files["id"]).get_indexer(table["id"]), pd.factorize(table["level"])[0]
    classes = classes_of(task, options.target if task.model.has_findings else None)
    accuracy, changed, thresholds, right, effects, clean = [], [], [], pd.DataFrame(), [], []
    groups, margin = pd.factorize(state.groups)[0], state.settings.use.margin
    untouched = rows[_lacking(task, options)[rows]]
    for side, model in zip(SIDES, state.settings.sources_of(task.model)[1::-1], strict=True):
        taken = flips.decision_for(state, model, options.target, model.classes)
        calls, names = taken.rule.calls(rows), np.array(flips.sides(taken))
        table[side.lower()], right[side] = names[(calls.scores >= calls.threshold).astype(int)], calls.correct
        scores = taken.rule.model.values.to_numpy()[rows] if classes.output is None else calls.scores[:, None]
        truth = classes.codes[rows] if classes.output is None else calls.is_case.astype(int)
        accuracy.append({"Model": side, **accuracies(top_class(scores, calls.threshold), truth, levels)})
        thresholds.append(spell(calls.threshold))
        clean.append(taken.rule.calls(untouched))
        if len(result.edited_scores):
            each = result.edited_scores[result.edited_scores["Model"] == side]
            each = each if "how" in each else each.assign(edit=options.feature, how="")
            edited = each.filter(regex="^score:").rename(columns=lambda name: Score.of(name).target).astype(float)
            trials = each.assign(
                row=pd.Index(task.files["id"]).get_indexer(each["id"]), harmless=each["harmless"].astype(bool)
            )
            effects.append(
                proof.edit_effects(trials, edited.add_prefix(f"{model.name}:"), taken.rule, groups, margin).assign(
                    Model=side
                )
            )
            each = each[(each["edit"] == each["edit"].iloc[0]) & (each["how"] == each["how"].iloc[0])]
            called = flips.called(taken, model.name, edited.loc[each.index])
            shares = flips.flips(each, called).groupby("harmless")["flipped"].mean()
            sizes = {"images": each["id"].nunique(), "threshold": calls.threshold}
            changed.append({"Model": side, "edit": shares[False], "harmless": shares[True], **sizes})
    cells = right.groupby([pd.Series(names[calls.is_case.astype(int)], name="class"), table["level"]])
    by_edits = pd.concat(effects or [pd.DataFrame()], ignore_index=True)
    auc_change = proof.auc_change(clean[0], clean[1], groups[untouched])
    evidence = evidence_of(result.reliance, by_edits, proof.against_margin(*auc_change[1:], proof.AUC_A_POINT * margin))
    return {
        "outcome": evidence.outcome,
        "evidence": asdict(evidence),
        "effects": by_edits,
        "auc_change": auc_change,
        "flips": pd.DataFrame(changed),
        "sensitivity": cells.mean().assign(images=cells.size()).reset_index(),
        "accuracy": pd.DataFrame(accuracy),
        "decisions": table,
        "counted_at": f"{flips.in_words(taken)}, from a score of {' before and '.join(thresholds)} after",
        "newly_right": task.shown(rows[right["After"] & ~right["Before"]][:SHOWN]),
        "newly_wrong": task.shown(rows[right["Before"] & ~right["After"]][:SHOWN]),
    }


def _lacking(task: Task, options: ComparisonOptions) -> Bools:
    """The rows without any of the features that can be pasted. On the others, the original had a shortcut."""
    rows = np.ones(len(task.files), bool)
    for name in (name for name in [options.feature, *(options.edits or [])] if name in task.state.features):
        for edit in edits_of(task.state.settings.feature(str(name)), task.state.dataset.modality)[:1]:
            rows &= Editor(task, edit, name).sides[1] if isinstance(edit, PlacedEdit) else True
    return rows


def _edited_scores(
    task: Task, options: ComparisonOptions, models: list[Model], rows: Ints, warnings: list[str]
) -> pd.DataFrame:
    """What is pasted is cut from test images too, and no fix is trained on painting out."""
    state, tested, parts = task.state, np.isin(np.arange(len(task.files)), rows), list[pd.DataFrame]()
    editable = (
        options.feature
        if options.feature and edits_of(state.settings.feature(options.feature), state.dataset.modality)
        else None
    )
    is_case = flips.decision_for(state, task.model, options.target, task.model.classes).rule.calls().is_case
    for plan in editors_for(task, editable, options.edits, tested):
        try:
            usable = task.rows(len(tested), tested if plan.editor.rows is None else tested & plan.editor.rows)
            sample = np.concatenate([usable[is_case[usable] == side][:MOST_EDITED] for side in (True, False)])
            records: list[tuple[Any, ...]] = []
            scores = flips.scored(task, models, _versions(plan, sample, records, controls=not parts))
        except InputError as error:  # too few test images have it
            warnings.append(f"Changed decisions were not counted. {error}")
            continue
        each = pd.DataFrame(records, columns=["id", "strength", "harmless"]).assign(
            edit=plan.name, how=plan.editor.edit.name
        )
        parts += [
            each.assign(Model=side).join(part.add_prefix("score:")) for side, part in zip(SIDES, scores, strict=False)
        ]
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True)


def _versions(plan: Planned, rows: Ints, records: list[tuple[Any, ...]], *, controls: bool) -> Iterator[Pixels]:
    """Each image as it is and at the strongest edits. `records` gets what each of them is."""
    task, strengths = plan.editor.task, [trial.strength for trial in plan.trials() if trial.judged]
    for done, row in enumerate(rows):
        task.progress("Editing the test images", done, len(rows))
        with suppress(Missing, Unreadable):
            versions = {0: task.small_sample(row).image, **{size: plan.made(row, size) for size in strengths}}
            for strength, harmless, pixels in flips.with_controls(versions):
                if controls or not harmless:
                    records.append((task.files["id"][row], strength, harmless))
                    yield pixels


def _reversals(task: Task, reliance: pd.DataFrame) -> list[str]:
    used = reliance[reliance["verdict"] == USED].pivot(index="class", columns="Model", values="correlation")
    turned = used.reindex(columns=SIDES).query("Before * After < 0").sort_values("After", key=abs).tail(1)
    return [
        f"The link has reversed: in the score for {task.state.names.label(str(name))}, from {was:+.2f} to {now:+.2f}."
        for name, was, now in turned.itertuples()
    ]


def evidence_of(reliance: pd.DataFrame, effects: pd.DataFrame, unedited: str) -> proof.Proof:
    """By the edits where there are any, and otherwise by the gate. Real images that fail it count against both."""
    before, after = (reliance[reliance["Model"] == side].set_index("class") for side in SIDES)
    gates = {gate.BELOW: WITHIN, gate.BEYOND: BEYOND}
    in_real_images = proof.worst([gates.get(found, UNDECIDED) for found in after.get("gate", [])])
    if len(effects):
        remaining = proof.worst(effects["evidence"][effects["Model"] == "After"])
        return proof.Proof(BEYOND if in_real_images == BEYOND else remaining, proof.is_reduced(effects), unedited)
    reduced = "strength_low" in after and after["strength_high"].max() < before["strength_low"].max()
    return proof.Proof(in_real_images, bool(reduced), unedited)


def _about_edits(result: ComparisonResult, names: Names) -> Iterator[str]:
    for (edit, how), rows in result.effects.groupby(["edit", "how"], sort=False) if len(result.effects) else ():
        was, now = (rows[rows["Model"] == side].set_index(["strength", "measure"]) for side in SIDES)
        if was["change"].notna().any():
            largest, title = (
                was["change"].idxmin(),
                Trial(edit=edit, how=how).title(names) if how else names.feature(edit),
            )
            change, low, high = 100 * now.loc[largest, ["change", "low", "high"]].astype(float)
            left = with_interval(change, low, high, "+.0f")
            yield f"{title}: {largest[1]} changed by {100 * was['change'][largest]:+.0f} points, and now by {left}."
    if len(result.effects) and result.edited_scores.filter(regex="^score:").shape[1] > 2:
        first = result.effects[
            (result.effects["Model"] == "After") & (result.effects["edit"] == result.effects["edit"][0])
        ]
        ends = f"{percent(first['top_low'].min())} to {percent(first['top_high'].max())}"
        yield (
            f"By the edits of {names.within(first['edit'].iloc[0])}, it still changes the top class in {ends} "
            "of the images."
        )


@draw.register
def _blocks(result: ComparisonResult, names: Names) -> Iterator[Block]:
    decisions = result.decisions.set_index("id")
    before, after = result.accuracy.to_dict("records")
    told = [
        f"{result.outcome.capitalize()}, judged on {len(decisions):,} images of {names.nouns.subject}s that the fix "
        "never saw.",
        REMAINING.get(str(result.evidence.get("remaining")), ""),
        UNEDITED.get(str(result.evidence.get("unedited")), ""),
    ]
    more = list(_about_edits(result, names))
    if len(result.reliance):
        was, now = (result.reliance[result.reliance["Model"] == side] for side in SIDES)
        more.append(
            f"In the real test images, {(now['verdict'] == USED).sum()} of {counted(len(now), 'score')} use "
            "it, against "
            f"{(was['verdict'] == USED).sum()} before. The strongest link went from {was['strength'].max():.2f} to "
            f"{now['strength'].max():.2f}."
        )
    more.append(
        f"Balanced accuracy went from {percent(before['Balanced accuracy'])} to {percent(after['Balanced accuracy'])}."
    )
    if result.auc_change and pd.notna(result.auc_change[1]):
        more.append(f"Where nothing misleads it, its AUC changes by {with_interval(*result.auc_change, '+.3f')}.")
    found = result.sensitivity
    rates = {
        "Class": found["class"].map(names.label),
        "Level": found["level"],
        "Images": found["images"],
        "Found before": found["Before"].map(percent),
        "Found after": found["After"].map(percent),
    }
    verdicts = result.verdicts_before_and_after
    named = verdicts.assign(Feature=verdicts["feature"].map(names.feature), Strength=verdicts["strength"])
    title = f"Every feature, in the score for {uncapitalised(names.label(result.options.target))}"
    if result.counted_at:
        more.append(f"This is {result.counted_at}.")
    yield blocks.finding(" ".join(filter(None, told)))
    yield blocks.finding(" ".join(more))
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
    added=("edits",),
    count=count,
    counted_from="edited_scores",
)
