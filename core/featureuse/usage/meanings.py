"""What the scores of an audited table mean, model by model."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from featureuse._base.errors import unknown
from featureuse.data.cells import spell
from featureuse.data.findings import labels_covered
from featureuse.data.labels import Labels
from featureuse.data.scores import Score
from featureuse.evaluation import doubts
from featureuse.evaluation.meaning import ModelScores, models_among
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
