"""A question's verdicts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints
from featureuse._base.errors import counted, listing
from featureuse._base.progress import Progress
from featureuse.data.kinds import Column
from featureuse.data.labels import Labels
from featureuse.data.names import Names
from featureuse.evaluation.estimates import Check
from featureuse.evaluation.meaning import ModelScores
from featureuse.usage.cautions import cautions
from featureuse.usage.copies import united
from featureuse.usage.matrix import measure
from featureuse.usage.question import Question, Rules, group_codes
from featureuse.usage.verdicts import NOT_TESTABLE, tabulate

TOLERANCE = 0.1
CHANGES = "With it as the group, the verdict is"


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
    tolerance: float = TOLERANCE
    scores: Mapping[str, ModelScores] = field(default_factory=dict)  # by prediction: its model's, before any filter
    checks: Mapping[str, Check] = field(default_factory=dict)  # of the features that were learnt from examples


def answer(question: Question, rules: Rules, progress: Progress) -> Answer:
    found = cautions(question)
    notes = [caution.note for caution in found if not caution.features]
    verdicts, tests = tabulate(question, rules, measure(question, rules, progress), notes)
    for caution in (caution for caution in found if caution.features):
        own = verdicts["feature"].isin(caution.features)
        verdicts.loc[own, "note"] = (verdicts["note"][own] + f" {caution.note}").str.strip()
    if other := regrouped(question):
        grouped = tabulate(other, rules, measure(other, rules, progress, sizes=False), [])[0]["verdict"]
        changed = (grouped != verdicts["verdict"]) & (verdicts["verdict"] != NOT_TESTABLE)
        verdicts.loc[changed, "note"] += f" {CHANGES} '" + grouped[changed] + "'."
    return Answer(verdicts, tests, warnings_of(question, verdicts), question, rules)


def regrouped(question: Question) -> Question | None:
    """With the column that looks like an id as the group, where none is set."""
    if question.group is not None or not question.id_like:
        return None
    groups = group_codes(question.table[question.id_like[0]])
    return replace(
        question,
        group=question.id_like[0],
        groups=groups if question.groups is None else united(groups, question.groups),
    )


def warnings_of(question: Question, verdicts: pd.DataFrame) -> list[str]:
    found = [caution.message for caution in cautions(question)]
    if len(changed := verdicts[verdicts["note"].str.contains(CHANGES, regex=False)]):
        cells = listing((f"{cell.feature}' in '{cell.prediction}" for cell in changed.itertuples()), 3)
        found.append(
            f"With '{question.id_like[0]}' as the group, "
            f"{counted(len(changed), 'verdict changes', 'verdicts change')}: {cells}."
        )
    return found


def unconditional(question: Question, rules: Rules, progress: Progress) -> Answer:
    blind = replace(question, labels=Labels(np.minimum(question.labels.codes, 0), ("all",), (), ()))
    verdicts, tests = tabulate(blind, rules, measure(blind, rules, progress), ["The label is not conditioned on."])
    return Answer(verdicts, tests, [], blind, rules)
