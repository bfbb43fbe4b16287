"""A question's verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints
from featureuse._base.progress import Progress
from featureuse.data.kinds import Column
from featureuse.data.labels import Labels
from featureuse.usage.cautions import cautions
from featureuse.usage.matrix import measure
from featureuse.usage.names import Names
from featureuse.usage.question import Question, Rules
from featureuse.usage.verdicts import tabulate

TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Owed:
    """The rows that a model should have scored, also those that are not in the question's table."""

    labels: Labels
    features: Mapping[str, Column]
    positions: Ints  # in the question's table, or -1

    @classmethod
    def of(cls, question: Question) -> "Owed":
        return cls(question.labels, question.features, np.arange(len(question.table)))


@dataclass(frozen=True, eq=False)
class Answer:
    verdicts: pd.DataFrame
    tests: pd.DataFrame
    warnings: list[str]
    question: Question
    rules: Rules
    names: Names = field(default_factory=Names)
    owed: Mapping[str, Owed] | None = None  # by model. By default, the question's own rows
    regrouped: "Answer | None" = None  # with the column that looks like an id as the group, where none is set
    tolerance: float = TOLERANCE


def answer(question: Question, rules: Rules, progress: Progress) -> Answer:
    found = cautions(question)
    verdicts, tests = tabulate(question, rules, measure(question, rules, progress), [caution.note for caution in found])
    return Answer(verdicts, tests, [caution.message for caution in found], question, rules)


def unconditional(question: Question, rules: Rules, progress: Progress) -> Answer:
    blind = replace(question, labels=Labels(np.minimum(question.labels.codes, 0), ("all",), (), ()))
    verdicts, tests = tabulate(blind, rules, measure(blind, rules, progress), ["The label is not conditioned on."])
    return Answer(verdicts, tests, [], blind, rules)
