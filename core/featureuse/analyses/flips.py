"""Decisions that an edit changes. A mean change of score can be zero while single diagnoses swing both ways."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd

from featureuse._base.arrays import Pixels
from featureuse.analyses.task import Task
from featureuse.data.proposals import propose_threshold
from featureuse.explain.edits import harmless
from featureuse.study.decision import several_findings
from featureuse.study.settings import Model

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


def decisions(task: Task, scores: pd.DataFrame, target: str) -> pd.Series:
    """The class with the highest score or, where `target` is decided on its own, it or "not" it."""
    model, saved = task.model, task.state.settings.decision
    known = scores[target].notna()
    if len(model.classes) > 1 and set(model.classes) <= set(scores) and not several_findings(task.state, model):
        return scores[model.classes].fillna(-np.inf).idxmax(axis=1).where(known)
    own = saved.threshold if saved and saved.classes == [target] else None
    threshold = propose_threshold(scores[target].to_numpy()) if own is None else own
    return (scores[target] >= threshold).map({True: target, False: f"not {target}"}).where(known)


def flips(each: pd.DataFrame, decided: pd.Series) -> pd.DataFrame:
    """A row per edited image of `each`, with its decision `before` and `after`, and whether it `flipped`."""
    before = each["row"].map(decided[each["strength"] == 0].set_axis(each["row"][each["strength"] == 0]))
    table = each.assign(before=before, after=decided)[each["strength"] != 0].dropna(subset=["before", "after"])
    return table.assign(flipped=table["before"] != table["after"])
