"""What the scores of an audited table mean, model by model."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from featureuse._base.errors import InputError, listing, unknown
from featureuse.data.cells import spell
from featureuse.data.findings import labels_covered
from featureuse.data.labels import Labels
from featureuse.data.scores import Score
from featureuse.evaluation import doubts
from featureuse.evaluation.decision import Rule
from featureuse.evaluation.meaning import ModelScores, models_among, says_yes_or_no
from featureuse.evaluation.scales import Scale
from featureuse.usage.question import Question

MOST_DOUBTS = 4


def understood(
    question: Question, stands_for: Mapping[str, str | Sequence[str]], scale: Scale | None
) -> tuple[dict[str, ModelScores], list[str]]:
    """Each prediction's model, and what speaks against how its scores are read."""
    for name in (name for name in stands_for if name not in question.predictions):
        raise unknown("audited prediction", name, question.predictions)
    given = {name: labels_named(labels, question.labels) for name, labels in stands_for.items()}
    found: dict[str, ModelScores] = {}
    doubted = {}
    for columns in models_among(list(question.predictions), question.labels):
        values = pd.DataFrame({name: question.predictions[name] for name in columns})
        scores = ModelScores.read(
            values, question.labels, {name: given[name] for name in columns if name in given}, scale
        )
        found |= dict.fromkeys(columns, scores)
        # Verdicts need no partner, but among scores that have one, a score without is likely a mistake.
        alone = doubts.about_partners(scores) if any(scores.stands_for.values()) else ()
        if question.labels.discrete:
            doubted[Score.of(columns[0]).model or ", ".join(map(str, columns[:3]))] = [
                *doubts.about_values(scores),
                *alone,
            ]
    messages = doubts.by_model(doubted)
    if len(messages) > MOST_DOUBTS:
        messages[MOST_DOUBTS:] = [
            f"There are {len(messages) - MOST_DOUBTS} more doubts about scores. See their `meanings`."
        ]
    return {name: found[name] for name in question.predictions}, messages


def labels_named(given: object, labels: Labels) -> list[str]:
    """From one or several classes or findings, as a program passes them."""
    names = [spell(int(name) if isinstance(name, bool) else name) for name in np.atleast_1d(np.array(given, object))]
    for name in (name for name in names if name not in (*labels.names, *labels.findings)):
        raise unknown("label", name, labels.findings)
    return labels_covered(names, labels.names)


def rule_of(known: Mapping[str, ModelScores], predictions: list[str], positive: str | Sequence[str] | None) -> Rule:
    for name in (name for name in predictions if name not in known):
        raise unknown("audited prediction", name, known)
    scores = known[predictions[0]]
    if not set(predictions) <= set(scores.values):  # named together, they are one model's
        values = pd.concat([known[name].values[name] for name in predictions], axis=1)
        scores = ModelScores.read(values, scores.labels, {name: known[name].stands_for[name] for name in predictions})
    if not scores.labels.discrete:
        raise InputError("Sensitivity and specificity need classes, but the label is a continuous target.")
    meant = [label for name in predictions for label in scores.stands_for[name]]
    if positive is not None:
        meant = labels_named(positive, scores.labels)
    elif not meant and not says_yes_or_no(scores.labels.names):
        raise InputError(
            f"Say which label '{predictions[0]}' stands for: one or more of {listing(scores.labels.names)}."
        )
    if scores.values[predictions].isna().all(axis=None):
        raise InputError(f"No row has a label and '{predictions[0]}'.")
    return Rule(scores, predictions, meant or ["1"])
