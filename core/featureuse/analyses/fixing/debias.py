"""Reducing a model's reliance on a feature."""

import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.arrays import Floats, Ints
from featureuse._base.errors import InputError
from featureuse._base.progress import silent
from featureuse.analyses.confirming import flips
from featureuse.analyses.confirming.edit_choice import edits_of
from featureuse.analyses.confirming.stress_test import settled_for
from featureuse.analyses.confirming.trials import editors_for
from featureuse.analyses.fixing.training import TrainingOptions, TrainingResult, split, training_record
from featureuse.analyses.kind import Kind
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.analyses.true_classes import classes_of
from featureuse.data.kinds import Column
from featureuse.data.names import Names
from featureuse.evaluation.decision import Calls, reaching, top_class
from featureuse.evaluation.performance import accuracies
from featureuse.explain.edits import removes
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid, Offer
from featureuse.models.spec import activate
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Analysis
from featureuse.study.changes.models import ProposedModel, add_proposed
from featureuse.study.models import load_network
from featureuse.study.training_rows import held_out
from featureuse.usage.answer import answer
from featureuse.usage.question import Question, Rules
from featureuse.usage.sentences import percent
from featureuse.usage.ties import hopeless

ORIGINAL, PAIRS = "Original", "Pairs"


class DebiasOptions(TrainingOptions):
    target: str = Field(title="Class")
    feature: str | None = Field(None, title="Feature")
    edits: list[str] | None = Field(None, title="Edits", description="As the stress test names them, all in one run.")
    method: Literal["pairs", "penalties"] | None = Field(
        None, title="Method", description="By default pairs, where the feature can be edited."
    )
    add_best: bool | None = Field(None, title="Add the best model to the study, and judge it")
    penalty: Literal["hsic", "cmi", "mpcc"] = Field("hsic", title="Penalty")
    weights: list[Annotated[float, Field(gt=0)]] = Field([1, 4, 16, 64], title="Its weights", max_length=12)


class DebiasResult(TrainingResult[DebiasOptions]):
    candidates: Frame
    """The original and each `Method`, on the validation rows."""
    methods: list[str]
    """Those of `models`."""


def run(task: Task, options: DebiasOptions) -> DebiasResult:
    from featureuse.analyses.fixing.retrainer import Retrainer
    from featureuse.models.weights import read_weights
    from featureuse.training import debias, pairs
    from featureuse.training.splits import TRAINING, VALIDATION

    model, target = task.model, task.output(options.target)
    assert model.network
    if task.network.gives_probabilities or (model.network.activation == "none" and len(model.classes) > 1):
        raise InputError("Retraining needs a model that puts out logits. Use featureuse.training in your own loop.")
    edit, finding = _on_pairs(task, options), options.target if model.has_findings else None
    feature = next(
        (name for name in [options.feature, *(options.edits or [])] if name in task.state.features), options.feature
    )
    codes = classes_of(task, finding).codes
    column = task.state.column(feature) if feature else Column("nothing", "numeric", np.zeros(len(codes)))
    if not edit and (obstacle := hopeless(column, task.state.dataset.labels.codes)):
        raise InputError(obstacle)
    bias, parts = debias.bias_of(column), split(task, options, codes, held_out(task.state.dataset, model))
    network, output = load_network(task.state.study, model), target if finding else None
    usual = pairs.SCHEDULE if edit else None
    retrainer = Retrainer(task, options, network, task.embedding_key, codes, parts, bias, output, usual)
    outputs, files = {ORIGINAL: retrainer.original_outputs()}, {}
    earlier = read_weights(task.state.study.path(model.network.retrained)) if model.network.retrained else {}
    for name, schedule in (
        {PAIRS: pairs.SCHEDULE} if edit else debias.candidates(retrainer.schedule, options.weights)
    ).items():
        if edit:
            plans = editors_for(task, options.feature, options.edits, parts == TRAINING)
            # Painting out stays unseen, so that the proof has an edit that the fix was not trained on.
            editors = [plan.editor for plan in plans if not removes(plan.editor.edit.name)]
            tensors, outputs[name] = retrainer.train_on_pairs(name, editors)
        else:
            tensors, outputs[name] = retrainer.train(name, schedule, bias.penalty(options.penalty))
        files[name] = retrainer.keep(earlier | tensors)

    rows = retrainer.rows(VALIDATION)
    scores = {name: activate(raw[:, [target]] if finding else raw, "softmax") for name, raw in outputs.items()}
    table = pd.DataFrame(
        {
            "Method": name,
            **accuracies(_called(task, options.target, scores[name], codes[rows]), codes[rows], bias.levels[rows]),
        }
        for name in scores
    )
    strengths = _strengths(task, column, rows, list(np.hstack(list(scores.values())).T))
    if np.isnan(strengths).all() and not edit:
        raise InputError("Reliance cannot be measured on the validation rows. Give them a larger share.")
    table.insert(1, "Reliance", pd.DataFrame(strengths.reshape(len(scores), -1)).max(axis=1))
    merits = table[["Reliance", "Mean over groups", "Worst group"]].to_numpy().T
    best = PAIRS if edit else table["Method"][debias.proposal(*merits)]
    methods, models = sorted(files, key=lambda name: name != best), []
    for name in methods:
        new = model.model_copy(deep=True)
        assert new.network
        new.name, new.derived_from = f"{model.name}, {name.lower()}", model.name
        new.network.retrained, new.trained_on.also = files[name], retrainer.seen
        judged = options.model_dump(include={"target", "feature", "edits"}, exclude_none=True)
        thresholds = _thresholds(task, rows, outputs[name], column if edit else None)
        models.append(ProposedModel(model=new, comparison=judged, thresholds=thresholds))
    return DebiasResult(candidates=table, methods=methods, models=models, **retrainer.record())


def _thresholds(task: Task, rows: Ints, outputs: Floats, edited: Column | None) -> dict[str, float]:
    """Where the original's was typed in: one that finds as many validation cases as that did where it worked."""
    assert task.model.network
    values, found = pd.DataFrame(activate(outputs, task.model.network.activation), columns=task.model.columns), {}
    lacking = edited.values[rows] == np.nanmin(edited.values) if edited else np.zeros(len(rows), bool)
    chosen = lacking if lacking.mean() > 0.2 else ~np.zeros(len(rows), bool)
    for taken in (taken for taken in task.state.decisions[task.model.name].taken if taken.rule.source == "given"):
        before = taken.rule.calls(rows[chosen])
        if before.rate("sensitivity") > 0:
            after = Calls(taken.rule.score(values)[chosen], before.is_case, np.nan)
            found[", ".join(taken.decision.classes)] = reaching(after, "sensitivity", before.rate("sensitivity"))
    return found


def _called(task: Task, target: str, scores: Floats, truth: Ints) -> Ints:
    """Retraining moves a single score's level, so each candidate gets its own threshold for the decision's target."""
    if scores.shape[1] > 1:
        return top_class(scores)
    taken = flips.decision_for(task.state, task.model, target, [target])
    if (wanted := getattr(taken.decision, taken.rule.source, None)) and not taken.rule.reverses:
        return top_class(scores, reaching(Calls(scores[:, 0], truth == 1, np.nan), taken.rule.source, wanted))
    return top_class(
        scores, taken.rule.threshold if taken.rule.is_one_column and taken.rule.model.scale == "probability" else 0.5
    )


def _strengths(task: Task, column: Column, rows: Ints, scores: list[Floats]) -> Floats:
    names = [f"score {number}" for number in range(len(scores))]
    table = pd.DataFrame(dict(zip(names, scores, strict=True)))
    table = table.assign(label=task.state.dataset.labels.codes[rows], feature=column.values[rows])
    kinds = {"label": "category", "feature": f"angle:{column.period}" if column.kind == "angle" else column.kind}
    question = Question.checked(table, "label", names, "feature", None, kinds, ())
    verdicts = answer(question, Rules.checked(None, "combined", 0.01, "fdr", 0), silent).verdicts
    return verdicts["strength"].to_numpy()


def _on_pairs(task: Task, options: DebiasOptions) -> bool:
    """False where the penalties are to be used. Settings that only they have ask for them."""
    if options.edits:
        if options.method == "penalties":
            raise InputError("A penalty needs a feature. Edits are trained on in pairs.")
        return True
    if options.feature is None:
        raise InputError("Name the feature, or the edits, that it is to stop answering to.")
    edits = edits_of(task.state.settings.feature(options.feature), task.state.dataset.modality)
    if options.method == "pairs" and not edits:
        raise InputError(f"No edit moves '{options.feature}', so there are no pairs to train on. Use the penalties.")
    penalty_settings = options.model_dump(include={"part", "penalty", "weights"}, exclude_defaults=True)
    return bool(edits) and (options.method or ("penalties" if penalty_settings else "pairs")) == "pairs"


def seconds(task: Task, options: DebiasOptions) -> float:
    """From the time of one small batch. Learning from an image costs about three times as much as scoring it."""
    from featureuse.training import debias, pairs

    pixels = task.pixels(task.rows(8))
    task.network(pixels[:2])
    start = time.perf_counter()
    task.network(pixels).cpu()
    each, images = (time.perf_counter() - start) / len(pixels), held_out(task.state.dataset, task.model).sum()
    if _on_pairs(task, options):
        steps = (options.epochs or pairs.SCHEDULE.epochs) * pairs.SCHEDULE.most_steps
        return each * (4 * steps * pairs.SCHEDULE.batch + 3 * images)
    epochs = (options.epochs or debias.SCHEDULES["network"].epochs) * (options.part == "network")
    return each * images * (1 + 1.5 * epochs * (2 + len(options.weights)))


def follow_up(study: StudyFolder, options: DebiasOptions, result: Result[Any]) -> None:
    if options.add_best and isinstance(result, DebiasResult):
        with study.editing() as settings:
            add_proposed(study, result.models[0])
            # One that the study has takes in the new model by itself.
            whole = (other for other in settings.analyses if not (other.model or other.options.get("feature")))
            if options.edits and not any(other.kind == "stress_test" for other in whole):
                stress = Analysis(kind="stress_test", options={"settled_for": settled_for(settings)})
                settings.analyses = [*settings.analyses, stress]


@draw.register
def _blocks(result: DebiasResult, names: Names) -> Iterator[Block]:
    table = result.candidates
    original, best = table.iloc[0], table.set_index("Method").loc[result.methods[0]]
    figure = charts.curves(table, "Reliance", "Balanced accuracy", "Method", joined=False)
    several = len(result.methods) > 1
    if pd.isna(best["Reliance"]):
        yield blocks.finding(
            f"On the validation images, balanced accuracy goes from {percent(original['Balanced accuracy'])} to "
            f"{percent(best['Balanced accuracy'])}."
        )
    else:
        yield blocks.finding(
            f"On the validation images, “{best.name}” {'does best. It ' if several else ''}takes the reliance from "
            f"{original['Reliance']:.2f} to {best['Reliance']:.2f}, and the worst group's accuracy from "
            f"{percent(original['Worst group'])} to {percent(best['Worst group'])}. The test images played no part "
            "in this."
        )
    if several:
        yield blocks.chart("Top left is best", figure.update_traces(marker_size=13))
    yield Grid("candidates", table)
    for name, model in zip(result.methods, result.models, strict=True):
        yield Offer(f"Add “{name}”", model, name == best.name)
    yield blocks.note(
        "Reliance is the strongest link of any score to the feature. A group is one label at one level of the feature."
    )
    yield from training_record(result)


KIND = Kind(
    name="debias",
    title="Debiasing",
    description="Retrains a copy of the model to rely on it less, and then checks whether that worked.",
    seconds=seconds,
    follow_up=follow_up,
    added=("method", "add_best", "edits"),
    edits_features=True,
    options=DebiasOptions,
    result=lambda _: DebiasResult,
    run=run,
    subject=("feature",),
)
