"""The decision that counts for the user, as each model would take it."""

from dataclasses import dataclass

import numpy as np

from featureuse._base.errors import InputError
from featureuse.data.modalities import joint_class
from featureuse.data.names import joined, uncapitalised
from featureuse.data.scores import Score
from featureuse.storage.settings import Decision, Model
from featureuse.study.snapshot import Snapshot
from featureuse.usage.harm import OperatingPoint
from featureuse.usage.question import Question
from featureuse.usage.sentences import percent

USUAL_SENSITIVITY = 0.9  # for findings, whose scores nobody cuts at one half


@dataclass(frozen=True, eq=False)
class Decided:
    decision: Decision
    proposed: bool  # the user has chosen none that this model can take
    condition: str  # what it looks for, in words
    columns: list[str]
    point: OperatingPoint

    def __str__(self) -> str:
        found, cleared = (percent(self.point.rate(measure)) for measure in ("sensitivity", "specificity"))
        return (
            f"At a threshold of {self.point.threshold:.2g}, it finds {found} of {self.condition} cases and clears "
            f"{cleared} of the others."
        )


def decidable(state: Snapshot, model: Model) -> list[str]:
    """Its classes that stand for a label."""
    return [name for name in model.classes if state.labels_meant(model.name, name)]


def several_findings(state: Snapshot, model: Model) -> bool:
    return model.has_findings or any(" + " in name for name in state.dataset.labels.names)


def proposal(state: Snapshot, model: Model) -> Decision:
    """Of findings, the commonest; of classes, a joint one such as malignant, or else the rarest."""
    if not state.dataset.labels.discrete or not (classes := decidable(state, model)):
        raise InputError(f"No score of '{model.name}' stands for a label, so its mistakes cannot be counted.")
    counts = state.dataset.label_text.value_counts()
    cases = {
        name: counts.reindex(state.labels_meant(model.name, name)).sum()
        for name in model.tested or classes
        if name in classes
    }
    cases = cases or dict.fromkeys(classes, 1)
    if several_findings(state, model):
        return Decision(classes=[max(cases, key=cases.__getitem__)], sensitivity=USUAL_SENSITIVITY)
    if joint := joint_class({name: state.names.label(name) for name in classes}):
        return Decision(classes=joint[1], name=joint[0] if len(joint[1]) > 1 else None)
    return Decision(classes=[min(cases, key=cases.__getitem__)])


def decided(state: Snapshot, question: Question, model: Model, asked: Decision | None = None) -> Decided:
    saved = asked or state.settings.decision
    decision = saved if saved and set(saved.classes) <= set(decidable(state, model)) else proposal(state, model)
    columns = [Score(model.name, name).column for name in decision.classes]
    scores = question.table[columns].to_numpy(float)
    # Probabilities of classes that exclude each other add up. Of findings and of logits, the highest decides.
    adds_up = not several_findings(state, model) and not (scores < 0).any()
    score = np.where(question.usable, scores.sum(axis=1) if adds_up else scores.max(axis=1), np.nan)
    if np.isnan(score).all():
        raise InputError(f"'{model.name}' has no score in the rows that are tested.")
    meant = {label for name in decision.classes for label in state.labels_meant(model.name, name)}
    positive = question.labels.text().isin(meant).to_numpy()
    point = OperatingPoint.at(score, positive, decision.threshold, decision.sensitivity, decision.specificity)
    condition = decision.name or joined([uncapitalised(state.names.label(name)) for name in decision.classes], "or")
    return Decided(decision, decision is not saved, condition, columns, point)
