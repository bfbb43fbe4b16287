"""What breaks it? Every edit that moves a feature, and the usual changes of acquisition, counted at the decision."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from pydantic import Field

from featureuse._base.arrays import Pixels
from featureuse._base.errors import InputError
from featureuse._base.files import value_hash
from featureuse.analyses.confirming import stress_wording, vendor
from featureuse.analyses.confirming.stress_run import Runner
from featureuse.analyses.confirming.tally import ByRow, Tally
from featureuse.analyses.confirming.trials import UNEDITED, Planned, Trial, planned
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data.images import Unreachable
from featureuse.data.names import Names, uncapitalised
from featureuse.evaluation.stopping import LOOKS
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Offer
from featureuse.figures.stress import edit_curve, edit_matrix
from featureuse.storage.settings import Model, Settings
from featureuse.study.snapshot import Snapshot

PAIRS, PAIRS_KEPT, PICTURE = "pairs", 3, 240  # the folder of images whose decision changed, within that of the result
CHECKS_AN_EDIT = 4  # two directions, and two measures
CLOSED_IMAGES = LOOKS[1]  # a side. A closed model cannot be stopped early, and someone must score them all
RATES = ["model", "decision", "edit", "how", "title", "role", "strength", "size", "judged", "measure"]
RATES += ["before", "value", "change", "low", "high", "images", "evidence"]
TURNED = ["model", "decision", "edit", "how", "strength", "measure", "id", "label", "before", "after", "picture"]


class StressOptions(Options):
    feature: str | None = Field(None, title="Feature", description="Try only the edits that move this one.")
    edits: list[str] | None = Field(None, title="Edits", description="By default, all.")
    images: int | None = Field(None, ge=2, le=20_000, title="Most cases an edit", description="And as many others.")
    scores: str | None = Field(None, title="The model's scores for the exported images")
    settled_for: str | None = Field(None, title="Settled for", description="The decisions that it stops by.")


class StressResult(Result[StressOptions]):
    rates: Frame
    """A row per model, decision, edit, strength and `measure`: its `value`, and the `change` with its interval."""
    turned_wrong: Frame
    """The images whose decision an edit turned from right to wrong."""
    trials: list[Trial] = Field(default_factory=list)
    scores: dict[str, dict[str, ByRow]] = Field(default_factory=dict)
    """By model, trial and row. The rates are counted from them, at the present decisions."""
    checks: int = 1
    margin: float = 0.05
    exported: int = 0
    """The images that wait for a closed model's scores."""


def settled_for(settings: Settings) -> str:
    """Saved scores are counted at any decision. Asking again after a change samples what the new one needs."""
    return value_hash(
        [decision.model_dump(exclude={"require", "prevalence", "name"}) for decision in settings.decision],
        settings.use.margin,
    )[:8]


def models_of(state: Snapshot, model: Model | None) -> list[Model]:
    """Without one, all that can be run here."""
    if model:
        return [model]
    return [
        model for model in state.settings.models if model.name not in state.errors and state.settings.can_run(model)
    ]


def run(task: Task, options: StressOptions) -> StressResult:
    state, closed = task.state, task.chosen and not task.state.settings.can_run(task.chosen)
    state.dataset.require("image", "The stress test")
    if not (models := [model for model in models_of(state, task.chosen) if state.decisions[model.name].taken]):
        raise InputError(
            "This needs a model that takes a decision. Say what the scores stand for, or name a closed model."
        )
    task = replace(task, chosen=models[0])
    plans = list(planned(task, [options.feature] if options.feature else options.edits))
    most = options.images or (CLOSED_IMAGES if closed else None)
    runner = Runner(task, models, most, CHECKS_AN_EDIT * len(plans))
    found = StressResult(checks=runner.checks)  # type: ignore[call-arg]  # `count` adds the tables
    made: list[tuple[Planned, Trial]] = []
    shutil.rmtree(task.folder / PAIRS, ignore_errors=True)
    for done, plan in enumerate(plans):
        runner.on_batch = partial(task.progress, "Editing the images", done, len(plans))
        runner.on_batch()
        try:
            trials = [trial for trial in plan.trials() if trial.judged or not closed]
            if closed:
                runner.made(plan, int(task.rows(1, plan.editor.rows)[0]), trials[0].strength)  # whether it can be made
            else:
                runner.settle(plan, trials)
        except Unreachable:
            raise
        except InputError as obstacle:  # the other edits go on
            title = Trial(edit=plan.name, how=plan.editor.edit.name).title(state.names)
            found.warnings.append(f"{title}: this could not be tried. {obstacle}")
            continue
        made += [(plan, trial) for trial in trials]
        found.trials, found.scores = found.trials + trials, runner.scores
        if not closed:
            _keep_pairs(runner, plan, trials)
            task.publish(found)
    if all(trial.role == "harmless" for trial in found.trials):
        raise InputError(" ".join(found.warnings))
    return _with_vendor(runner, options, made, found) if closed else found


def _with_vendor(
    runner: Runner, options: StressOptions, made: Sequence[tuple[Planned, Trial]], found: StressResult
) -> StressResult:
    task, (tally,), recipes = runner.task, runner.tallies, dict[tuple[str, int], tuple[Planned, float | None]]()
    for plan, trial in made:
        for row in (int(row) for side in tally.sides(trial) for row in side.rows):
            recipes |= {(UNEDITED, row): (plan, None), (trial.key, row): (plan, trial.strength)}
    names = {pair: vendor.name_of(f"{task.state.data_key} {task.seed}", *pair) for pair in recipes}
    if options.scores:
        runner.scores[tally.model.name].update(
            vendor.returned(task.state.study.path(options.scores), names, tally.model)
        )
        for plan, trial in made:
            _keep_pairs(runner, plan, [trial])
        return found

    def images() -> Iterator[tuple[str, Pixels]]:
        # In the order of their names, so that the files' times tell nothing either.
        for done, pair in enumerate(sorted(recipes, key=names.__getitem__)):
            task.progress("Writing the images", done, len(recipes))
            if (pixels := runner.made(recipes[pair][0], pair[1], recipes[pair][1])) is not None:
                yield names[pair], pixels

    return found.model_copy(update={"exported": vendor.export(task.folder / vendor.EXPORTED, images(), tally.model)})


def _picture(trial: Trial, row: int) -> str:
    return f"{value_hash(trial.key, int(row))[:12]}.jpg"


def _keep_pairs(runner: Runner, plan: Planned, trials: Sequence[Trial]) -> None:
    """Each picture has the image before and after, side by side."""
    (folder := runner.task.folder / PAIRS).mkdir(parents=True, exist_ok=True)
    for trial in (trial for trial in trials if trial.judged):
        turned = pd.concat(
            [tally.turned_wrong(trial).groupby(["decision", "measure"]).head(PAIRS_KEPT) for tally in runner.tallies]
        )
        for row in set(turned["row"]):
            halves = [
                pixels
                for strength in (None, trial.strength)
                if (pixels := runner.made(plan, row, strength)) is not None
            ]
            pair = Image.fromarray(np.hstack([halves[0], np.full_like(halves[0][:, :4], 255), halves[-1]]))
            ImageOps.contain(pair, (2 * PICTURE, PICTURE)).save(folder / _picture(trial, row), quality=92)


def count(task: Task, options: StressOptions, result: StressResult) -> dict[str, Any]:
    state, rates, turned = task.state, [], []
    for name, scores in {} if result.exported else result.scores.items():
        model = state.settings.model(name)
        most = options.images or (None if state.settings.can_run(model) else CLOSED_IMAGES)
        tally = Tally(task, model, scores, most, result.checks)
        for trial in result.trials:
            about = {"model": name, **trial.model_dump(), "title": trial.title(state.names), "size": trial.size}
            if trial.role == "feature" and state.settings.feature(trial.edit).proposed_role == "wanted":
                about["role"] = "wanted"
            elif trial.edit in state.settings.use.excused:
                about["role"] = "excused"
            for side in tally.sides(trial):
                rates.append(
                    about
                    | {"decision": side.taken.condition, "measure": side.measure}
                    | asdict(tally.looked(trial, side))
                )
            if trial.judged and state.decisions[name].taken:
                wrong = tally.turned_wrong(trial)
                rows = wrong["row"].to_numpy(int)
                samples = {"id": task.files["id"].to_numpy()[rows], "label": state.dataset.label_text.to_numpy()[rows]}
                turned.append(wrong.assign(**about, **samples, picture=[_picture(trial, row) for row in rows])[TURNED])
    return {
        "rates": pd.DataFrame(rates, columns=RATES),
        "turned_wrong": pd.concat(turned or [pd.DataFrame(columns=TURNED)], ignore_index=True),
        "margin": state.settings.use.margin,
    }


def pairs_of(result: StressResult, rates: pd.DataFrame, names: Names) -> Iterator[Block]:
    """Images whose decision changed, under the worst of these rates."""
    worst = stress_wording.by_edit(rates).iloc[0]
    keys = ["model", "decision", "edit", "how", "strength", "measure"]
    turned = result.turned_wrong[(result.turned_wrong[keys] == worst[keys]).all(axis=1)]
    turned = turned[[(result.folder / PAIRS / name).is_file() for name in turned["picture"]]].head(PAIRS_KEPT)
    if len(turned):
        pictures = [Image.open(result.folder / PAIRS / name).copy() for name in turned["picture"]]
        was, became = ("Found", "missed") if worst["measure"] == "sensitivity" else ("Cleared", "flagged")
        captions = [
            f"{was} on the left, and {became} after the edit. "
            f"{row.id}, true label {uncapitalised(names.label(row.label))}. Score for {row.decision}: "
            f"{row.before:.2g} before, {row.after:.2g} after."
            for row in turned.itertuples()
        ]
        yield blocks.pictures(pictures, captions, PAIRS_KEPT)


def in_detail(result: StressResult, rates: pd.DataFrame, names: Names) -> Iterator[Block]:
    """Of one edit, one model and one decision."""
    yield blocks.finding(stress_wording.of_edit(rates, result.margin))
    yield from pairs_of(result, rates, names)
    if rates["strength"].nunique() > 1:
        yield blocks.chart("The change with the edit's strength", edit_curve(rates, result.margin))


@draw.register
def _blocks(result: StressResult, names: Names) -> Iterator[Block]:
    if result.exported:
        yield blocks.finding(
            f"{result.exported:,} images are ready for '{result.model}' to score. Their names tell nothing."
        )
        yield blocks.note(
            f"Have {vendor.MANIFEST} filled in, or get any table with the files' names and the scores. Then "
            "choose it here."
        )
        yield Offer("Download the images", result.folder / vendor.EXPORTED, file=f"images for {result.model}")
        return
    for decision, rates in result.rates.groupby("decision", sort=False):
        for model, own in rates.groupby("model", sort=False):
            yield blocks.finding(f"“{model}”, for {decision}. {stress_wording.breaks(own, result.margin, 4)}")
            for _, edited in (
                own[own["role"] != "harmless"].groupby("how", sort=False) if result.options.feature else ()
            ):
                yield from in_detail(result, edited, names)
        yield blocks.Chart(f"Edits by models, for {decision}", edit_matrix(stress_wording.by_edit(rates)))
    yield blocks.note(stress_wording.legend(result.margin))


KIND = Kind(
    name="stress_test",
    title="Stress test",
    description="Edits the images in many ways, and counts the cases that are then missed and the false alarms.",
    options=StressOptions,
    result=lambda _: StressResult,
    run=run,
    subject=("feature",),
    needs=None,
    of_model=False,
    models=models_of,
    edits_features=True,
    count=count,
)
