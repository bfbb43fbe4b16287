"""Auditing several versions of one model on the same rows."""

import re

import numpy as np
import pandas as pd

from featureuse._base.errors import InputError
from featureuse._base.files import file_hash, value_hash
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.models.architectures import load_into
from featureuse.models.spec import WEIGHT_SUFFIXES
from featureuse.models.weights import read_weights
from featureuse.study.analyses.debiasing import decided
from featureuse.study.analyses.decisions import decision
from featureuse.study.analyses.options import Checkpoints, Comparison
from featureuse.study.analyses.task import Task
from featureuse.study.columns import Computed, network_key
from featureuse.study.models import load_network
from featureuse.study.results import results_of
from featureuse.training.debias import accuracies, bias_of
from featureuse.usage.verdicts import USED

SHOWN, MOST_IMAGES = 6, 2000


def comparison(task: Task, options: Comparison) -> list[Block]:
    state, target = task.state, task.output(options.target)
    if len(sources := state.sources_of(task.model)) < 2:
        raise InputError(f"The model that '{task.model.name}' was made from is no longer in the study.")
    parts = [state.models[one.name] for one in (sources[1], task.model)]
    values = [part.values for part in parts if isinstance(part, Computed)]
    names, codes, _ = decision(task)
    rows = np.flatnonzero(pd.concat(values, axis=1).notna().all(axis=1) & (codes >= 0))
    scores = {word: own.to_numpy()[rows] for word, own in zip(("Before", "After"), values, strict=True)}
    verdicts = results_of(state).of_scores(pd.DataFrame({word: own[:, target] for word, own in scores.items()}, rows))
    wide = verdicts.pivot(index="feature", columns="prediction", values=["verdict", "strength"]).loc[
        state.feature_names
    ]
    levels = bias_of(state.column(options.feature)).levels[rows]
    predicted = {word: decided(own) for word, own in scores.items()}
    table = pd.DataFrame({"Model": word, **accuracies(own, codes[rows], levels)} for word, own in predicted.items())
    own, (before, after) = wide.loc[options.feature], table.to_dict("records")
    result: list[Block] = [
        blocks.finding(
            f"On {len(rows):,} test images, the link between the “{options.target}” score and “{options.feature}” "
            "went from "
            f"{own['strength', 'Before']:.2f} ({own['verdict', 'Before']}) to {own['strength', 'After']:.2f} "
            f"({own['verdict', 'After']}). "
            f"Balanced accuracy went from {before['Balanced accuracy']:.1%} to {after['Balanced accuracy']:.1%}, and "
            "the worst "
            f"group's from {before['Worst group']:.1%} to {after['Worst group']:.1%}."
        )
    ]
    if len(new := wide.index[(wide["verdict", "After"] == USED) & (wide["verdict", "Before"] != USED)]):
        result.append(blocks.warning(f"Reliance may have moved. Used now, and not before: {', '.join(new)}."))
    every = results_of(state).of_scores(values[1].loc[rows])
    left = every[(every["feature"] == options.feature) & (every["verdict"] == USED)].nlargest(1, "strength")
    for cell in left[left["strength"] > own["strength", "After"]].to_dict("records"):
        result.append(
            blocks.warning(f"The score “{cell['prediction']}” keeps a stronger link to it, of {cell['strength']:.2f}.")
        )
    result += [
        blocks.chart(
            "Every feature",
            charts.bars(
                verdicts.rename(columns={"title": "Feature", "strength": "Strength"}),
                "Feature",
                "Strength",
                "prediction",
            ),
        ),
        blocks.table("accuracy", table),
        blocks.table("verdicts-before-and-after", verdicts, shown=False),
    ]
    right = {word: own == codes[rows] for word, own in predicted.items()}
    for title, changed in (
        ("Newly right", right["After"] & ~right["Before"]),
        ("Newly wrong", right["Before"] & ~right["After"]),
    ):
        shown = np.flatnonzero(changed)[:SHOWN]
        captions = [
            f"{task.caption(rows[one])}. Was {names[predicted['Before'][one]]}, now {names[predicted['After'][one]]}"
            for one in shown
        ]
        result += [
            blocks.heading(f"{title}: {changed.sum():,} images"),
            blocks.pictures(map(task.picture, rows[shown]), captions),
        ]
    each = pd.DataFrame(
        {"id": task.files["id"][rows], **{word.lower(): np.array(names)[own] for word, own in predicted.items()}}
    )
    return [*result, blocks.table("decisions", each.assign(label=state.dataset.label_text), shown=False)]


def checkpoints(task: Task, options: Checkpoints) -> list[Block]:
    state, target, folder = task.state, task.output(options.target), task.state.study.path(options.folder)
    files = {
        file: int(number[1])
        for file in sorted(folder.glob("*"))
        if file.suffix in WEIGHT_SUFFIXES
        and (number := re.search(r"(?i)epoch\D?(\d+)", file.stem) or re.search(r"(\d+)(?!.*\d)", file.stem))
    }
    if len(files) < 2 or not state.feature_names:
        raise InputError(
            f"This needs a feature, and at least two checkpoints with a number in their names in '{folder.name}'."
        )
    rows, scores, notes = np.sort(task.rows(MOST_IMAGES)), {}, []
    for file in sorted(files, key=files.__getitem__):
        network = load_network(state.study, task.model)
        try:
            load_into(network.body, read_weights(file))
        except InputError as error:
            notes.append(blocks.warning(f"'{file.name}' is left out. {error}"))
            continue
        network.spec = network.spec.model_copy(update={"weights": ""})
        key = value_hash("checkpoint", network_key(state.study, task.model, task.seed), file_hash(file))
        scores[file.name.replace(":", " ")] = network.spec.scores(task.outputs(network, key, rows))[:, target]
    if not scores:
        raise InputError(notes[0].text)
    verdicts = results_of(state).of_scores(pd.DataFrame(scores, rows)).rename(columns={"prediction": "checkpoint"})
    verdicts.insert(
        0, "Epoch", verdicts["checkpoint"].map({file.name.replace(":", " "): number for file, number in files.items()})
    )
    first_use = verdicts[verdicts["verdict"] == USED].groupby("title", sort=False)["Epoch"].min()
    words = ", ".join(f"{title} at epoch {epoch}" for title, epoch in first_use.items())
    return [
        blocks.finding(
            f"The “{options.target}” score is first seen to use {words}."
            if words
            else "No checkpoint shows evidence of using a feature."
        ),
        *notes,
        blocks.chart(
            "Each feature's strength",
            charts.curves(verdicts.rename(columns={"strength": "Strength"}), "Epoch", "Strength", "title"),
        ),
        blocks.table("verdicts-by-epoch", verdicts, shown=False),
    ]
