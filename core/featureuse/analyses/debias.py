"""Reducing a model's reliance on a feature."""

from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.arrays import Floats, Ints
from featureuse._base.errors import InputError
from featureuse._base.progress import silent
from featureuse.analyses.decisions import classes_of, decided
from featureuse.analyses.kind import Kind
from featureuse.analyses.result import Frame
from featureuse.analyses.task import Task
from featureuse.analyses.training import TrainingOptions, TrainingResult, split
from featureuse.data.kinds import Column
from featureuse.models.spec import activate
from featureuse.study.models import ProposedModel, load_network
from featureuse.usage.answer import answer
from featureuse.usage.question import Question, Rules
from featureuse.usage.ties import hopeless

ORIGINAL = "Original"


class DebiasOptions(TrainingOptions):
    target: str = Field(title="Class")
    feature: str = Field(title="Feature")
    penalty: Literal["hsic", "cmi", "mpcc"] = Field("hsic", title="Penalty")
    weights: list[Annotated[float, Field(gt=0)]] = Field([1, 4, 16, 64], title="Its weights", max_length=12)


class DebiasResult(TrainingResult[DebiasOptions]):
    candidates: Frame
    """The original and each `Method`, on the validation rows."""
    methods: list[str]
    """Those of `models`."""


def run(task: Task, options: DebiasOptions) -> DebiasResult:
    from featureuse.analyses.retrainer import Retrainer
    from featureuse.models.weights import read_weights
    from featureuse.training import debias
    from featureuse.training.splits import VALIDATION

    model, target = task.model, task.output(options.target)
    assert model.network
    if task.network.gives_probabilities or (model.network.activation != "softmax" and len(model.classes) > 1):
        raise InputError(
            "Retraining needs a model that puts out logits for one class a sample. Use featureuse.training in your "
            "own loop."
        )
    codes, column = classes_of(task).codes, task.state.column(options.feature)
    if obstacle := hopeless(column, task.state.dataset.labels.codes):
        raise InputError(obstacle)

    bias, parts = debias.bias_of(column), split(task, options, codes, task.state.held_out(model))
    retrainer = Retrainer(task, options, load_network(task.state.study, model), task.embedding_key, codes, parts, bias)
    outputs, files = {ORIGINAL: retrainer.original_outputs()}, {}
    earlier = read_weights(task.state.study.path(model.network.retrained)) if model.network.retrained else {}
    for name, schedule in debias.candidates(retrainer.schedule, options.weights).items():
        tensors, outputs[name] = retrainer.train(name, schedule, bias.penalty(options.penalty))
        files[name] = retrainer.keep(earlier | tensors)

    rows = retrainer.rows(VALIDATION)
    scores = {name: activate(raw, "softmax") for name, raw in outputs.items()}
    table = pd.DataFrame(
        {"Method": name, **debias.accuracies(decided(scores[name]), codes[rows], bias.levels[rows])} for name in scores
    )
    table.insert(1, "Reliance", _strengths(task, column, rows, [values[:, target] for values in scores.values()]))
    best = table["Method"][debias.proposal(table["Reliance"].to_numpy(), table["Mean over groups"].to_numpy())]
    methods, models = sorted(files, key=lambda name: name != best), []
    for name in methods:
        new = model.model_copy(deep=True)
        assert new.network
        new.name, new.derived_from = f"{model.name}, {name.lower()}", model.name
        new.network.retrained, new.trained_on.also = files[name], retrainer.seen
        models.append(ProposedModel(model=new, comparison={"target": options.target, "feature": options.feature}))
    return DebiasResult(candidates=table, methods=methods, models=models, **retrainer.record())


def _strengths(task: Task, column: Column, rows: Ints, scores: list[Floats]) -> Floats:
    names = [f"score {number}" for number in range(len(scores))]
    table = pd.DataFrame(dict(zip(names, scores, strict=True)))
    table = table.assign(label=task.state.dataset.labels.codes[rows], feature=column.values[rows])
    kinds = {"label": "category", "feature": f"angle:{column.period}" if column.kind == "angle" else column.kind}
    question = Question.checked(table, "label", names, "feature", None, kinds, ())
    verdicts = answer(question, Rules.checked(None, "combined", 0.01, "fdr", 0), silent).verdicts
    if np.isnan(verdicts["strength"][0]):
        raise InputError(f"Reliance cannot be measured on the validation rows. {verdicts['note'][0]}")
    return verdicts["strength"].to_numpy()


KIND = Kind(
    name="debias",
    title="Debiasing",
    description="Retrains the model in several ways, and compares them on rows kept for validation.",
    options=DebiasOptions,
    result=lambda _: DebiasResult,
    run=run,
    subject=("feature",),
)
