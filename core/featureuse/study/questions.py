"""What the product cannot tell from the files, and so asks. Until it has an answer, it takes the safe reading."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from featureuse.data.edits import ColumnEdit
from featureuse.data.kinds import may_be_codes
from featureuse.study import changes
from featureuse.study.snapshot import Snapshot


@dataclass(frozen=True)
class OpenQuestion:
    text: str
    answers: dict[str, Callable[[], None]]


def open_questions(state: Snapshot) -> list[OpenQuestion]:
    return [*_about_codes(state), *_about_causes(state)]


def _about_codes(state: Snapshot) -> list[OpenQuestion]:
    settings, frame = state.settings, state.dataset.frame
    features = [feature.name for feature in settings.features if not feature.scorer and not feature.kind]
    found = []
    for name in dict.fromkeys([*features, *settings.audit.adjust_for]):
        if name in frame and name not in state.dataset.kinds and may_be_codes(frame[name]):
            edit = settings.data.columns.get(name, ColumnEdit())
            kinds = {"Codes, as for sites": "category", "Quantities": "numeric"}
            found.append(
                OpenQuestion(
                    f"Are the whole numbers in “{state.names.feature(name)}” codes or quantities? Until you say, both "
                    "readings are tested.",
                    {
                        answer: partial(changes.edit_column, state.study, name, edit.model_copy(update={"kind": kind}))
                        for answer, kind in kinds.items()
                    },
                )
            )
    return found


def _about_causes(state: Snapshot) -> list[OpenQuestion]:
    data = state.settings.data
    if data.images or data.inputs_cause_label is not None:
        return []
    answers = {"Signs of it, such as images": False, "Causes, such as risk factors": True}
    return [
        OpenQuestion(
            "Are the model's inputs signs of the condition, or its causes? With causes, a column that the model never "
            "received can look used.",
            {
                text: partial(changes.configure, state.study, inputs_cause_label=value)
                for text, value in answers.items()
            },
        )
    ]
