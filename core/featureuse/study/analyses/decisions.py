"""A study's model as a classifier, and the true class of each row."""

import numpy as np

from featureuse._base.arrays import Ints
from featureuse._base.errors import InputError
from featureuse.study.analyses.task import Task


def _decision(task: Task, finding: str | None) -> tuple[list[str], Ints, int | None]:
    model, labels = task.model, task.state.dataset.label_text
    assert model.network
    if task.state.dataset.labels.continuous:
        raise InputError("This needs classes, and the study's label is a number.")
    if model.network.activation == "sigmoid" and len(model.classes) > 1 and finding is None:
        raise InputError(f"'{model.name}' scores several findings a sample. This needs one decision: choose a finding.")
    if finding or len(model.classes) == 1:
        name = finding or model.classes[0]
        meant = task.state.labels_meant(model.name, name)
        codes = np.where(labels.notna() & bool(meant), labels.isin(meant), -1)
        return [f"not {name}", name], codes, task.output(name)
    index = {
        label: code for code, name in enumerate(model.classes) for label in task.state.labels_meant(model.name, name)
    }
    return model.classes, labels.map(index).fillna(-1).to_numpy(int), None


def decision(task: Task, finding: str | None = None) -> tuple[list[str], Ints, int | None]:
    """The names of the classes; each row's, or -1; and the one output that decides, if one does."""
    names, codes, output = _decision(task, finding)
    if len(np.unique(codes[codes >= 0])) < 2:
        raise InputError(
            f"The classes of '{task.model.name}' are not named like the labels. Say what each score stands for."
        )
    return names, codes, output
