"""What the product cannot tell from the files, and so asks. Until it has an answer, it takes the safe reading."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from featureuse._base.errors import counted
from featureuse.data.edits import ColumnEdit
from featureuse.data.findings import is_flag, uncertain_rows
from featureuse.data.kinds import may_be_codes
from featureuse.data.labels import read_labels
from featureuse.data.modalities import MODALITIES
from featureuse.data.names import Names
from featureuse.evaluation.meaning import ModelScores
from featureuse.evaluation.scales import SCALES
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Model, Settings
from featureuse.study.changes.configuring import configure
from featureuse.study.changes.data import edit_column
from featureuse.study.changes.models import put_model
from featureuse.study.dataset import Dataset

# By setting: the question, what happens without an answer, and each answer's value.
LABEL_QUESTIONS = {
    "blank_labels": (
        "What does an empty label mean?",
        "they are left out",
        {"Not mentioned, so absent": "negative", "Not known: leave the row out": "missing"},
    ),
    "uncertain_labels": (
        "How should the label −1, which often means “uncertain”, count?",
        "it is a class of its own, and negative in sensitivity and specificity",
        {
            "As present": "positive",
            "As absent": "negative",
            "Leave the row out": "missing",
            "As its own class": "class",
        },
    ),
}


@dataclass(frozen=True)
class OpenQuestion:
    text: str
    answers: dict[str, Callable[[], None]]


def about_scales(study: StudyFolder, model: Model, scores: ModelScores) -> list[OpenQuestion]:
    if scores.other_scale is None:
        return []
    answers = {
        SCALES[scale].plural.capitalize(): partial(
            put_model, study, model.model_copy(update={"scale": scale}), model.name
        )
        for scale in (scores.scale, scores.other_scale)
    }
    return [OpenQuestion(f"What are the scores of “{model.name}”?", dict(answers))]


def open_questions(dataset: Dataset, settings: Settings, names: Names) -> list[OpenQuestion]:
    return [*about_labels(dataset), *_about_codes(dataset, settings, names), *_about_causes(dataset)]


def _setting(dataset: Dataset, text: str, key: str, answers: Mapping[str, object]) -> OpenQuestion:
    """A question whose answer is one of the study's settings."""
    return OpenQuestion(
        text, {answer: partial(configure, dataset.study, **{key: value}) for answer, value in answers.items()}
    )


def about_labels(dataset: Dataset) -> list[OpenQuestion]:
    data, found = dataset.data, []
    for key, rows in unsettled_labels(dataset).items():
        if getattr(data, key) is None and rows:
            question, default, answers = LABEL_QUESTIONS[key]
            text = f"{question} This concerns {counted(rows, 'row')}. Until you say, {default}."
            found.append(_setting(dataset, text, key, answers))
    return found


def unsettled_labels(dataset: Dataset) -> dict[str, int]:
    """For each of `LABEL_QUESTIONS`, the rows of the user's files that it concerns."""
    names = [dataset.edited.resolve(name) for name in dataset.data.label]
    labels = read_labels(dataset.edited.frame, names, dataset.kinds)
    if not labels.discrete or not all(map(is_flag, labels.discrete)):
        return {}  # among classes, an empty cell can only be a missing one
    blank = np.any(
        [dataset.edited.frame[name].isna().to_numpy() & dataset.edited.listed(name) for name in names], axis=0
    )
    uncertain = uncertain_rows(labels.discrete)
    return {"blank_labels": int(blank.sum()), "uncertain_labels": 0 if uncertain is None else int(uncertain.sum())}


def about_images(dataset: Dataset) -> list[OpenQuestion]:
    if dataset.modality or not dataset.listings:
        return []
    text = "What kind of images are these? Until you say, only features that fit any image are offered."
    return [_setting(dataset, text, "modality", {modality.title: name for name, modality in MODALITIES.items()})]


def _about_codes(dataset: Dataset, settings: Settings, names: Names) -> list[OpenQuestion]:
    features = [feature.name for feature in settings.features if not feature.scorer and not feature.kind]
    found = []
    for name in dict.fromkeys([*features, *settings.audit.adjust_for]):
        if name in dataset.frame and name not in dataset.kinds and may_be_codes(dataset.frame[name]):
            edit = settings.data.columns.get(name, ColumnEdit())
            kinds = {"Codes, as for sites": "category", "Quantities": "numeric"}
            change = partial(edit_column, dataset.study, name)
            answers = {text: partial(change, edit.model_copy(update={"kind": kind})) for text, kind in kinds.items()}
            question = f"Are the whole numbers in “{names.feature(name)}” codes or quantities?"
            found.append(OpenQuestion(f"{question} Until you say, both readings are tested.", dict(answers)))
    return found


def _about_causes(dataset: Dataset) -> list[OpenQuestion]:
    data = dataset.data
    if data.images or data.inputs_cause_label is not None:
        return []
    answers = {"Signs of it, such as images": False, "Causes, such as risk factors": True}
    text = (
        "Are the model's inputs signs of the condition, or its causes? If they are causes, verdicts need a "
        "warning: a feature can then look used although the model never saw it."
    )
    return [_setting(dataset, text, "inputs_cause_label", answers)]
