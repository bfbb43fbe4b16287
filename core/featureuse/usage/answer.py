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
from featureuse.usage import corrections
from featureuse.usage.cautions import Caution, cautions
from featureuse.usage.copies import united
from featureuse.usage.matrix import measure
from featureuse.usage.question import Question, Rules, group_codes
from featureuse.usage.verdicts import NO_EVIDENCE, NOT_TESTABLE, USED, tabulate

TOLERANCE = 0.1
ALL_RETESTED, FEW_RETESTED = 64, 4  # cells; and beyond that, scores and features. They bound the time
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
        changed = _changed_by_group(verdicts, other, rules, progress)
        verdicts.loc[changed.index, "note"] += f" {CHANGES} '" + changed + "'."
    return Answer(verdicts, tests, warnings_of(question, verdicts, found), question, rules)


def _changed_by_group(verdicts: pd.DataFrame, grouped: Question, rules: Rules, progress: Progress) -> pd.Series:
    """The verdicts that differ with the group. Of a large matrix, only the least certain are tested again."""
    tried = verdicts
    if len(verdicts) > ALL_RETESTED:
        weakest = verdicts.assign(used=verdicts["verdict"] == USED).sort_values(["used", "p_value"], ascending=False)
        for side in ("prediction", "feature"):
            tried = weakest = weakest[weakest[side].isin(weakest[side].unique()[:FEW_RETESTED])]
        tried = tried.sort_index()
    few = replace(
        grouped,
        predictions={name: grouped.predictions[name] for name in tried["prediction"]},
        features={name: grouped.features[name] for name in tried["feature"]},
    )
    p = verdicts["p_value"].copy()
    p[tried.index] = measure(few, rules, progress, sizes=False).cells["p_value"].ravel()
    adjusted = pd.Series(corrections.adjusted(p.dropna().to_numpy(), rules.correction), p.dropna().index)
    now = (adjusted <= rules.alpha).map({True: USED, False: NO_EVIDENCE}).reindex(tried.index, fill_value=NOT_TESTABLE)
    return now[(now != tried["verdict"]) & (tried["verdict"] != NOT_TESTABLE)].astype("str")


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


def warnings_of(question: Question, verdicts: pd.DataFrame, known: list[Caution] | None = None) -> list[str]:
    found = [caution.message for caution in (cautions(question) if known is None else known)]
    if len(changed := verdicts[verdicts["note"].str.contains(CHANGES, regex=False)]):
        cells = listing((f"{cell.feature}' in '{cell.prediction}" for cell in changed.itertuples()), 3)
        few = ", among the few that were tested again" * (len(verdicts) > ALL_RETESTED)
        found.append(
            f"With '{question.id_like[0]}' as the group, "
            f"{counted(len(changed), 'verdict changes', 'verdicts change')}{few}: {cells}."
        )
    return found


def unconditional(question: Question, rules: Rules, progress: Progress) -> Answer:
    blind = replace(question, labels=Labels(np.minimum(question.labels.codes, 0), ("all",), (), ()))
    verdicts, tests = tabulate(blind, rules, measure(blind, rules, progress), ["The label is not conditioned on."])
    return Answer(verdicts, tests, [], blind, rules)
