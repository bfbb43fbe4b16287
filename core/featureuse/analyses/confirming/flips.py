"""Decisions that an edit changes. A mean change of score can be zero while single diagnoses swing both ways."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import pandas as pd

from featureuse._base.arrays import Pixels
from featureuse._base.errors import InputError
from featureuse.analyses.task import Task
from featureuse.data.names import uncapitalised
from featureuse.data.scores import Score
from featureuse.evaluation.decision import Rule
from featureuse.explain.edits import harmless
from featureuse.storage.settings import Decision, Model
from featureuse.study.decision import Decided, proposal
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


def decision_for(state: Snapshot, model: Model, target: str, classes: Collection[str]) -> Decided:
    """The one at which an analysis of `target` counts, given the scores for these `classes`.

    That is the study's. Where it is about another finding, or is only the rarest of many classes, or needs other
    scores, `target` is decided on its own.
    """
    scores, column = state.scores[model.name], Score(model.name, target).column
    columns = [Score(model.name, name).column for name in model.classes if name in classes]
    if taken := state.decisions[model.name].about(column):
        arbitrary = taken.proposed and len(model.classes) > 2 and not taken.decision.name
        needed = scores.values.columns if scores.is_softmax else taken.rule.columns
        if (column in taken.rule.columns or not (scores.findings or arbitrary)) and set(needed) <= set(columns):
            return taken
    scores = replace(
        scores, values=scores.values[columns], stands_for={name: scores.stands_for[name] for name in columns}
    )
    with suppress(InputError):
        return proposal(model, scores, [target], None, state.names)
    # It stands for no label, so nothing can be fitted.
    threshold = float(f"{scores.each[column].median():.3g}") if scores.middle is None else scores.middle
    rule = Rule(scores, [column], [], threshold=threshold)
    return Decided(Decision(classes=[target]), uncapitalised(state.names.label(target)), rule, proposed=True)


def called(taken: Decided, model: str, scores: pd.DataFrame) -> pd.Series:
    """`scores` has a column per class. Returns what each of its rows is called, or NaN."""
    score = pd.Series(taken.rule.score(scores.add_prefix(f"{model}:")), scores.index)
    negative, positive = sides(taken)
    return (score >= taken.rule.threshold).map({False: negative, True: positive}).where(score.notna())


def sides(taken: Decided) -> tuple[str, str]:
    """What the negatives are called, and the positives: by their label, where they have just one."""
    positive = taken.rule.positive
    others = [name for name in taken.rule.model.labels.names if name not in positive]
    name = taken.decision.classes[0] if len(taken.decision.classes) == 1 else taken.condition
    return others[0] if len(others) == 1 and positive and not others[0].isdecimal() else f"not {name}", name


def in_words(taken: Decided) -> str:
    return f"the {'proposed ' if taken.proposed else ''}decision on {taken.condition}"


def flips(each: pd.DataFrame, calls: pd.Series) -> pd.DataFrame:
    """A row per edited image of `each`, with its decision `before` and `after`, and whether it `flipped`."""
    original = each["strength"] == 0
    before = each["id"].map(calls[original].set_axis(each["id"][original]))
    table = each.assign(before=before, after=calls)[~original].dropna(subset=["before", "after"])
    return table.assign(flipped=table["before"] != table["after"])
