"""A study's model as a classifier, and the true class of each row."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from featureuse._base.arrays import Ints
from featureuse._base.errors import InputError
from featureuse.analyses.task import Task

if TYPE_CHECKING:
    from featureuse.adversarial.goal import Classifier


@dataclass(frozen=True)
class Classes:
    names: list[str]
    codes: Ints  # each row's true class, or -1
    output: int | None  # the one output that decides, if one does


def classes_of(task: Task, finding: str | None = None) -> Classes:
    model, labels = task.model, task.state.dataset.label_text
    if task.state.dataset.labels.continuous:
        raise InputError("This needs classes, and the study's label is a number.")
    if model.has_findings and finding is None:
        raise InputError(f"'{model.name}' scores several findings a sample. This needs one decision: choose a finding.")
    if finding or len(model.classes) == 1:
        name = finding or model.classes[0]
        meant = task.labels_of(name)
        codes = np.where(labels.notna() & bool(meant), labels.isin(meant), -1)
        found = Classes([f"not {name}", name], codes, task.output(name))
    else:
        meanings = (task.labels_of(name) for name in model.classes)
        index = {label: code for code, meant in enumerate(meanings) for label in meant}
        found = Classes(model.classes, labels.map(index).fillna(-1).to_numpy(int), None)
    if len(np.unique(found.codes[found.codes >= 0])) < 2:
        raise InputError(
            f"The classes of '{model.name}' are not named like the labels. Say what each score stands for."
        )
    return found


def correctly_classified(task: Task, classifier: "Classifier", codes: Ints, count: int) -> Ints:
    found: list[int] = []
    for rows, pixels in task.batches(task.rows(5 * count + 50, codes >= 0), "Finding correctly classified images"):
        found += rows[classifier(pixels).argmax(dim=1).cpu().numpy() == codes[rows]].tolist()
        if len(found) >= count:
            break
    if not found:
        raise InputError(f"'{task.model.name}' classifies none of these images correctly. Check its classes.")
    return np.array(found[:count])
