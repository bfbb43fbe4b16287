"""The decision that counts for the user, as each model would take it."""

from dataclasses import dataclass

import numpy as np

from featureuse._base.errors import InputError
from featureuse.data.labels import Labels
from featureuse.data.modalities import joint_class
from featureuse.data.names import Names, joined, uncapitalised
from featureuse.data.scores import Score
from featureuse.storage.settings import Decision, Model
from featureuse.usage.harm import OperatingPoint
from featureuse.usage.question import Question

USUAL_SENSITIVITY = 0.9  # for findings, whose scores nobody cuts at one half


@dataclass(frozen=True, eq=False)
class Decided:
    decision: Decision
    proposed: bool  # the user has chosen none that this model can take
    condition: str  # what it looks for, in words
    columns: list[str]
    point: OperatingPoint


def decidable(model: Model, labels: Labels) -> list[str]:
    """Its classes that stand for a label."""
    return [name for name in model.classes if model.labels_meant(name, labels.names)]


def several_findings(model: Model, labels: Labels) -> bool:
    return model.has_findings or any(" + " in name for name in labels.names)


def proposal(model: Model, labels: Labels, names: Names) -> Decision:
    """Of findings, the commonest; of classes, a joint one such as malignant, or else the rarest."""
    if not labels.discrete or not (classes := decidable(model, labels)):
        raise InputError(f"No score of '{model.name}' stands for a label, so its mistakes cannot be counted.")
    counts = labels.text().value_counts()
    cases = {
        name: counts.reindex(model.labels_meant(name, labels.names)).sum()
        for name in model.tested or classes
        if name in classes
    }
    cases = cases or dict.fromkeys(classes, 1)
    if several_findings(model, labels):
        return Decision(classes=[max(cases, key=cases.__getitem__)], sensitivity=USUAL_SENSITIVITY)
    if joint := joint_class({name: names.label(name) for name in classes}):
        return Decision(classes=joint[1], name=joint[0] if len(joint[1]) > 1 else None)
    return Decision(classes=[min(cases, key=cases.__getitem__)])


def decided(model: Model, saved: Decision | None, labels: Labels, question: Question, names: Names) -> Decided:
    """`labels` are those of the whole study, and `question` holds the rows that are tested."""
    decision = (
        saved if saved and set(saved.classes) <= set(decidable(model, labels)) else proposal(model, labels, names)
    )
    columns = [Score(model.name, name).column for name in decision.classes]
    scores = question.table[columns].to_numpy(float)
    # Probabilities of classes that exclude each other add up. Of findings and of logits, the highest decides.
    adds_up = not several_findings(model, labels) and not (scores < 0).any()
    score = np.where(question.usable, scores.sum(axis=1) if adds_up else scores.max(axis=1), np.nan)
    if np.isnan(score).all():
        raise InputError(f"'{model.name}' has no score in the rows that are tested.")
    meant = {label for name in decision.classes for label in model.labels_meant(name, labels.names)}
    positive = question.labels.text().isin(meant).to_numpy()
    point = OperatingPoint.at(score, positive, decision.threshold, decision.sensitivity, decision.specificity)
    condition = decision.name or joined([uncapitalised(names.label(name)) for name in decision.classes], "or")
    return Decided(decision, decision is not saved, condition, columns, point)
