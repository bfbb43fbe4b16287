"""Decisions that an edit changes. A mean change of score can be zero while single diagnoses swing both ways."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd

from featureuse._base.arrays import Pixels
from featureuse.analyses.task import Task
from featureuse.data.proposals import propose_threshold
from featureuse.explain.edits import harmless
from featureuse.storage.settings import Decision, Model
from featureuse.study.decision import USUAL_SENSITIVITY, decidable, decided, several_findings
from featureuse.study.results import results_of
from featureuse.study.snapshot import Snapshot

CHUNK = 32


def with_controls(versions: dict[float, Pixels]) -> Iterator[tuple[float, bool, Pixels]]:
    """Each version's strength, whether it is a harmless edit of the same size, and its pixels."""
    for strength, pixels in versions.items():
        yield strength, False, pixels
        if strength and pixels.shape == versions[0].shape:
            yield strength, True, harmless(versions[0], pixels)


def scored(task: Task, models: list[Model], images: Iterable[Pixels]) -> list[pd.DataFrame]:
    """For each model, a row per image and a column per class. Few images are held at once."""
    waiting = iter(images)
    chunks = [
        [task.scores(model, chunk) for model in models] for chunk in iter(lambda: list(islice(waiting, CHUNK)), [])
    ]
    return [pd.concat(parts, ignore_index=True) for parts in zip(*chunks, strict=True)]


def decisions(state: Snapshot, model: Model, scores: pd.DataFrame, target: str) -> pd.Series:
    """The class with the highest score or, where `target` is decided on its own, it or "not" it."""
    known, exclusive = scores[target].notna(), not several_findings(model, state.dataset.labels)
    if exclusive and len(model.classes) > 1 and set(model.classes) <= set(scores):
        return scores[model.classes].fillna(-np.inf).idxmax(axis=1).where(known)
    positive = scores[target] >= _threshold(state, model, scores[target], target)
    return positive.map({True: target, False: f"not {target}"}).where(known)


def _threshold(state: Snapshot, model: Model, scores: pd.Series, target: str) -> float:
    """The user's operating point. A finding's score may never reach one half, and then no edit would flip it."""
    decision, labels = state.settings.decision, state.dataset.labels
    if not decision or decision.classes != [target]:
        usual = Decision(classes=[target], sensitivity=USUAL_SENSITIVITY)
        decision = usual if several_findings(model, labels) else None
    if decision and state.testable and target in decidable(model, labels):
        return decided(model, decision, labels, results_of(state).question, state.names).point.threshold
    return propose_threshold(scores.to_numpy())


def flips(each: pd.DataFrame, decided: pd.Series) -> pd.DataFrame:
    """A row per edited image of `each`, with its decision `before` and `after`, and whether it `flipped`."""
    before = each["row"].map(decided[each["strength"] == 0].set_axis(each["row"][each["strength"] == 0]))
    table = each.assign(before=before, after=decided)[each["strength"] != 0].dropna(subset=["before", "after"])
    return table.assign(flipped=table["before"] != table["after"])
