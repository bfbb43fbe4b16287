"""What the study knows of each kind of analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

from featureuse._base.methods import Entry
from featureuse.analyses.result import Chosen, Result
from featureuse.analyses.task import Task
from featureuse.explain.methods import LACKS
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Model
from featureuse.study.snapshot import Snapshot


@dataclass(frozen=True, kw_only=True)
class Kind(Entry, Generic[Chosen]):
    options: type[Chosen]
    result: Callable[[Chosen], type[Result[Any]]]  # its type, for reading a saved one
    run: Callable[[Task, Chosen], Result[Any]]
    seconds: Callable[[Task, Chosen], float] | None = None  # how long it will take, for those that take minutes
    follow_up: Callable[[StudyFolder, Chosen, Result[Any]], None] | None = None  # changes the study, once it is saved
    subject: tuple[str, ...] = ("target",)  # a study keeps one analysis of a model for each value of these options
    needs: str | None = "layers"  # of the model
    of_model: bool = True
    needs_data: bool = True
    saved: bool = True  # otherwise it only reads what the study has, and is worked out whenever it is asked for
    all_features: bool = False  # whether its result depends on every feature, and on how they are tested
    edits_features: bool = False  # whether it depends on every feature that can be edited
    models: Callable[[Snapshot, Model | None], list[Model]] = lambda _, model: [model] if model else []  # that it runs
    of_scores: bool = False  # whether it depends on the model's scores as they are
    # The fields that depend on the decision. They are counted whenever it is read, so no decision outdates it.
    count: Callable[[Task, Chosen, Any], dict[str, Any]] | None = None
    counted_from: str | None = None  # a field that `count` needs, and that release 0271ae3 did not save
    added: tuple[str, ...] = ()  # options that release 4dd9fc7 lacked. While they are unset, its results stay valid
    version: int = 1  # raise it when results change, so that saved ones are recomputed

    def obstacle(self, model: Model | None) -> str | None:
        if self.needs is None or (model and self.needs in model.abilities):
            return None
        return f"{self.title} needs {LACKS[self.needs if model and model.abilities else 'images']}."
