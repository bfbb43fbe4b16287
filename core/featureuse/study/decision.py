"""The study's decisions, as each model takes them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from featureuse._base.errors import InputError, listing, unknown
from featureuse.data.findings import is_no_finding, labels_covered
from featureuse.data.modalities import joint_class
from featureuse.data.names import Names, joined, uncapitalised
from featureuse.data.scores import LabelIndex, Score
from featureuse.evaluation.decision import ALL_POSITIVE, Rule
from featureuse.evaluation.meaning import ModelScores
from featureuse.storage.settings import Decision, Model, Settings

USUAL_SENSITIVITY = 0.9  # proposed for findings and grades, which nobody cuts in the middle


@dataclass(frozen=True, eq=False)
class Decided:
    decision: Decision
    condition: str  # what it looks for, in words
    rule: Rule
    proposed: bool = False  # the user has chosen none that this model can take


@dataclass(frozen=True)
class Decisions:
    taken: list[Decided]
    obstacles: list[str]  # to the others

    @property
    def rules(self) -> list[Rule]:
        return [taken.rule for taken in self.taken]

    def about(self, column: str) -> Decided | None:
        """The one that rests on this score, or else the first."""
        return next((taken for taken in self.taken if column in taken.rule.columns), next(iter(self.taken), None))


def decisions_of(model: Model, scores: ModelScores, settings: Settings, names: Names) -> Decisions:
    taken, obstacles = [], []
    for decision in settings.decision:
        try:
            taken.append(decided(model, scores, decision, names, settings.models))
        except InputError as obstacle:
            obstacles.append(f"It cannot take the decision on {listing(decision.classes)}. {obstacle}")
    if not taken and (classes := _proposed_classes(model, scores, names)):
        with suppress(InputError):  # no case has a score
            taken.append(proposal(model, scores, *classes, names))
            obstacles[-1:] = [f"{obstacle} A proposal stands in its place." for obstacle in obstacles[-1:]]
    return Decisions(taken, obstacles)


def decided(
    model: Model, scores: ModelScores, decision: Decision, names: Names, models: Sequence[Model] = ()
) -> Decided:
    """A decision names classes of this model, labels, or a class to which one of the other `models` gives labels."""
    labels, columns = scores.labels.names, [Score(model.name, name).column for name in decision.classes]
    if not scores.labels.discrete:
        raise InputError("A decision needs classes, but the label is a continuous target.")
    given = {name: meant for other in models for name, meant in other.stands_for.items()}
    positive: list[str] = []
    for name, column in zip(decision.classes, columns, strict=True):
        meant = scores.stands_for.get(column) or labels_covered(given.get(name, [name]), labels)
        if not (meant := meant or LabelIndex(labels).meant(name)):
            raise unknown("label named like", name, scores.labels.findings)
        positive += [label for label in meant if label not in positive]
    if set(positive) >= set(labels):
        raise InputError(ALL_POSITIVE)
    own_classes = all(scores.stands_for.get(column) for column in columns)
    if (rule := Rule(scores, columns, positive) if own_classes else Rule.for_labels(scores, positive)) is None:
        raise InputError("It lacks a score for one of those labels.")
    if model.name in decision.thresholds:
        rule = rule.at(decision.thresholds[model.name])
    else:
        rule = rule.at(decision.threshold, decision.sensitivity, decision.specificity)
    condition = decision.name or joined([uncapitalised(names.label(name)) for name in decision.classes], "or")
    return Decided(decision, condition, rule)


def proposal(model: Model, scores: ModelScores, classes: list[str], name: str | None, names: Names) -> Decided:
    target = USUAL_SENSITIVITY if scores.findings or scores.middle is None else None
    return replace(
        decided(model, scores, Decision(classes=classes, name=name, sensitivity=target), names), proposed=True
    )


def _proposed_classes(model: Model, scores: ModelScores, names: Names) -> tuple[list[str], str | None] | None:
    """Of findings, the commonest; of classes, a joint one such as malignant, or else the rarest."""
    rows = dict(zip(scores.labels.names, np.bincount(scores.labels.codes + 1)[1:], strict=True))
    meant = {Score.of(column).target: labels for column, labels in sorted(scores.stands_for.items()) if labels}
    cases = {name: sum(rows[label] for label in meant[name]) for name in meant}
    if not (cases := {name: count for name, count in cases.items() if name in (model.tested or meant)} or cases):
        return None
    if scores.findings:
        return [max(cases, key=lambda name: (not is_no_finding(name), cases[name]))], None
    joint = joint_class({name: names.label(name) for name in meant})
    if joint and {label for name in joint[1] for label in meant[name]} < set(rows):
        return joint[1], joint[0] if len(joint[1]) > 1 else None
    return [min(cases, key=lambda name: (meant[name] != ["1"] or len(rows) > 2, cases[name]))], None
