"""A question's verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from featureuse._base.progress import Progress
from featureuse.data.labels import Labels
from featureuse.usage.cautions import cautions
from featureuse.usage.matrix import measure
from featureuse.usage.names import Names
from featureuse.usage.question import Question, Rules
from featureuse.usage.verdicts import tabulate

TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Answer:
    verdicts: pd.DataFrame
    tests: pd.DataFrame
    warnings: list[str]
    question: Question
    rules: Rules
    names: Names = field(default_factory=Names)
    owed: Mapping[str, pd.Series] | None = None  # by model, the rows of each label that it should have scored
    tolerance: float = TOLERANCE


def answer(question: Question, rules: Rules, progress: Progress) -> Answer:
    found = cautions(question)
    verdicts, tests = tabulate(question, rules, measure(question, rules, progress), [caution.note for caution in found])
    return Answer(verdicts, tests, [caution.message for caution in found], question, rules)


def unconditional(question: Question, rules: Rules, progress: Progress) -> Answer:
    blind = replace(question, labels=Labels(np.minimum(question.labels.codes, 0), ("all",), (), ()))
    verdicts, tests = tabulate(blind, rules, measure(blind, rules, progress), ["The label is not conditioned on."])
    return Answer(verdicts, tests, [], blind, rules)
