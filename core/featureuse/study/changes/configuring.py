"""Changing a study's settings."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from featureuse._base.errors import InputError, checked, unknown
from featureuse.data import folders
from featureuse.data.export import csv_bytes
from featureuse.data.filters import Filter
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Audit, Data, Decision, Model, Use
from featureuse.study.changes.data import add_data, set_images
from featureuse.study.dataset import load_dataset, names_of
from featureuse.study.decision import decided
from featureuse.study.snapshot import Snapshot, snapshot
from featureuse.study.subgroups import require_subgroups
from featureuse.usage.question import Rules


def configure(study: StudyFolder, **values: Any) -> None:
    """Set keys of the study, of its [data], of its [audit] and of its [use]."""
    for key in {"label", "adjust_for", "tests", "filters", "by"} & values.keys():
        values[key] = [values[key]] if isinstance(values[key], str) else values[key]
    if values.get("filters"):
        values["filters"] = [Filter.parse(text) if isinstance(text, str) else text for text in values["filters"]]
    if masks := values.get("masks"):
        folders.find_images(study.path(masks), "masks")
    with study.editing() as settings:
        if images := values.get("images"):
            set_images(study, study.path(images))
        sections: dict[str, Any] = dict.fromkeys(["name", "seed", "decision"], settings)
        sections |= dict.fromkeys(Data.model_fields, settings.data) | dict.fromkeys(Audit.model_fields, settings.audit)
        sections |= dict.fromkeys(Use.model_fields, settings.use)
        if settings.data.label and values.get("label", settings.data.label) != settings.data.label:
            settings.data.blank_labels = settings.data.uncertain_labels = None  # they were said of the old label
        for key, value in values.items():
            if key not in sections:
                raise unknown("setting", key, sections)
            section = sections[key]
            setattr(section, key, getattr(checked(type(section), dict(section) | {key: value}, "The settings"), key))
        if values.get("prefer"):
            _follow_preference(settings.data, values["prefer"])
        if values.get("decision"):
            _require_takeable(study)
        if values.get("by"):
            require_subgroups(snapshot(study), values["by"])
        audit = settings.audit
        Rules.checked(audit.tests, audit.rule, audit.alpha, audit.correction, settings.seed)
        for name in [*values.get("label", []), *filter(None, [values.get("group")])]:
            load_dataset(study, settings.data).joined.resolve(name)


def _follow_preference(data: Data, prefer: Mapping[str, str]) -> None:
    """A label or group that was one table's version of a column becomes the version that is right."""
    tables = names_of(data)
    plain = {f"{table}:{column}": column for column in prefer for table in tables}
    data.label = [plain.get(name, name) for name in data.label]
    data.group = data.group and plain.get(data.group, data.group)


def set_groups(study: StudyFolder, groups: pd.DataFrame) -> None:
    """From a table of each id and its group."""
    path = study.keep("groups.csv", csv_bytes(groups))
    with study.editing():
        add_data(study, path, groups.columns[0])
        configure(study, group=groups.columns[1])


def _require_takeable(study: StudyFolder) -> None:
    """A decision that only some of the models can take is kept, and the others say why they cannot."""
    state = snapshot(study)
    settings, known = state.settings, {name for model in state.settings.models for name in model.classes}
    with suppress(InputError):  # there is no label yet
        known |= set(state.dataset.labels.findings)
    models = [model for model in settings.models if model.name not in state.errors]
    for decision in settings.decision:
        for name in decision.thresholds:
            settings.model(name)
        for name in (name for name in decision.classes if name not in known):
            raise unknown("class", name, sorted(known))
        obstacles = {model.name: obstacle for model in models if (obstacle := _obstacle(state, model, decision))}
        for name in (name for name in obstacles if name in decision.thresholds or len(obstacles) == len(models)):
            raise InputError(f"'{name}' cannot take this decision. {obstacles[name]}")


def _obstacle(state: Snapshot, model: Model, decision: Decision) -> str | None:
    if model.name not in state.scores:  # it has yet to run, so no target can be fitted
        if not state.settings.known_scale(model):
            return None
        decision = decision.model_copy(update={"sensitivity": None, "specificity": None})
    try:
        decided(model, state.scores_so_far(model), decision, state.names, state.settings.models)
    except InputError as obstacle:
        return str(obstacle)
    return None
