"""Reducing a model's reliance on a feature."""

import warnings

import numpy as np
import pandas as pd

from featureuse._base.arrays import Floats, Ints
from featureuse._base.errors import AuditWarning, InputError
from featureuse.data.kinds import Column
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.models.spec import activate
from featureuse.models.weights import read_weights
from featureuse.study.analyses.decisions import decision
from featureuse.study.analyses.options import Debiasing
from featureuse.study.analyses.retraining import Retrainer, split
from featureuse.study.analyses.task import Task
from featureuse.training import debias as methods
from featureuse.training.splits import VALIDATION
from featureuse.usage.audit import audit
from featureuse.usage.ties import hopeless

ORIGINAL = "Original"


def debias(task: Task, options: Debiasing) -> list[Block]:
    model, target = task.model, task.output(options.target)
    assert model.network
    if task.network.gives_probabilities or (model.network.activation != "softmax" and len(model.classes) > 1):
        raise InputError(
            "Retraining needs a model that puts out logits for one class a sample. Use featureuse.training in your "
            "own loop."
        )
    _, codes, _ = decision(task)
    column = task.state.column(options.feature)
    if obstacle := hopeless(column, task.state.dataset.labels.codes):
        raise InputError(obstacle)
    bias, parts = methods.bias_of(column), split(task, options, codes, task.state.held_out(model))
    retrainer = Retrainer(task, options, task.network, task.embedding_key, codes, parts, bias)
    outputs, files = {ORIGINAL: retrainer.original_outputs()}, {}
    earlier = read_weights(task.state.study.path(model.network.retrained)) if model.network.retrained else {}
    for name, recipe in methods.candidates(retrainer.recipe, options.weights).items():
        tensors, outputs[name] = retrainer.train(name, recipe, bias.penalty(options.penalty))
        files[name] = retrainer.keep(earlier | tensors)
    rows = retrainer.rows(VALIDATION)
    scores = {name: activate(own, "softmax") for name, own in outputs.items()}
    table = pd.DataFrame(
        {"Method": name, **methods.accuracies(decided(own), codes[rows], bias.levels[rows])}
        for name, own in scores.items()
    )
    table.insert(1, "Reliance", strengths(task, column, rows, [own[:, target] for own in scores.values()]))
    best = table.loc[methods.proposal(table["Reliance"].to_numpy(), table["Mean over groups"].to_numpy())]
    result: list[Block] = [
        blocks.finding(
            f"“{best['Method']}” does best on the validation rows: reliance goes from {table['Reliance'][0]:.2f} to "
            f"{best['Reliance']:.2f}, and balanced accuracy from {table['Balanced accuracy'][0]:.1%} to "
            f"{best['Balanced accuracy']:.1%}. "
            "The test rows stay untouched until you add a model."
        ),
        blocks.chart(
            "Top left is best",
            charts.curves(table, "Reliance", "Balanced accuracy", "Method", joined=False).update_traces(marker_size=13),
        ),
        blocks.table("candidates", table),
    ]
    for name, file in sorted(files.items(), key=lambda one: one[0] != best["Method"]):
        new = model.model_copy(deep=True)
        assert new.network
        new.name, new.derived_from = f"{model.name}, {name.lower()}", model.name
        new.network.retrained, new.trained_on.also = file, retrainer.seen
        comparison = {"target": options.target, "feature": options.feature}
        result.append(
            blocks.Offer(
                action="model",
                label=f"Add “{name}”",
                details=new.model_dump(mode="json"),
                comparison=comparison,
                proposed=name == best["Method"],
            )
        )
    legend = (
        f"Reliance is the strength of the “{options.target}” score's link to the feature. A group is one label at "
        "one level of the feature."
    )
    return [*result, blocks.note(legend), *retrainer.record()]


def decided(scores: Floats) -> Ints:
    return (scores[:, 0] > 0.5).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)


def strengths(task: Task, column: Column, rows: Ints, scores: list[Floats]) -> Floats:
    names = [f"score {number}" for number in range(len(scores))]
    table = pd.DataFrame(
        {
            "label": task.state.dataset.labels.codes[rows],
            "feature": column.values[rows],
            **dict(zip(names, scores, strict=True)),
        }
    )
    kinds = {"label": "category", "feature": f"angle:{column.period}" if column.kind == "angle" else column.kind}
    with warnings.catch_warnings(action="ignore", category=AuditWarning):
        verdicts = audit(table, label="label", predictions=names, features=["feature"], kinds=kinds).verdicts
    if np.isnan(verdicts["strength"][0]):
        raise InputError(f"Reliance cannot be measured on the validation rows. {verdicts['note'][0]}")
    return verdicts["strength"].to_numpy()
