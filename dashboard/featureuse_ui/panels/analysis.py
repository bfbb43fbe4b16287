"""The frame around every analysis: its settings, the button that starts it, and its result."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args, get_origin

import streamlit as st
from pydantic.fields import FieldInfo

from featureuse._base.errors import checked
from featureuse._base.files import value_hash
from featureuse.analyses.options import PATHS
from featureuse.data.tables import TABLE_SUFFIXES
from featureuse.runner.kinds import KINDS
from featureuse.runner.records import CANCELLED, Record, put_analysis, records, subject_of
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Analysis, Model
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import blocks, job
from featureuse_ui.picker import file_field, path_field
from featureuse_ui.widgets import choose, choose_many, error, explained_errors, plain

NONE = {"towards": "Any other", "column": "None: split at random"}
Choices = Mapping[str, Mapping[Any, str] | Sequence[str]]


def show(
    state: Snapshot,
    name: str,
    model: Model | None,
    fixed: Mapping[str, Any],
    button: str,
    *,
    asked: Sequence[str] = (),
    advanced: Sequence[str] = (),
    choices: Choices | None = None,
    about: str = "",
) -> None:
    """`fixed` options come from the page. The others start as they were last saved."""
    kind = KINDS[name]
    if obstacle := kind.obstacle(model):
        st.caption(plain(obstacle))
        return
    draft = Analysis(kind=name, model=model.name if model else None, options=dict(fixed))
    key = " ".join(subject_of(draft))
    saved = next((one for one in records(state, name) if subject_of(one.analysis) == subject_of(draft)), None)
    st.caption(state.names.nouns.fill(about or kind.description))
    values = dict(saved.analysis.options if saved else {}) | dict(fixed)
    paths, row = st.container(), st.container(horizontal=True, vertical_alignment="bottom")
    more = st.expander("Advanced", type="compact").container(horizontal=True) if advanced else row
    # The browser keeps a field's value for as long as its key stays.
    shown = f"{key} {value_hash(saved and saved.analysis.options)}"
    for option in (*asked, *advanced):
        field = kind.options.model_fields[option]
        start = values.get(option, None if field.is_required() else field.get_default())
        with more if option in advanced else paths if option in PATHS else row:
            values[option] = _field(state.study, option, field, start, (choices or {}).get(option), f"{shown} {option}")
    under_way = saved is not None and job.state_of(saved) in job.UNDER_WAY
    pressed = row.button(
        button,
        key=f"{key} run",
        type="secondary" if under_way or (saved and saved.result) else "primary",
        icon=":material/play_arrow:",
    )
    given = {option: value for option, value in values.items() if value not in (None, "")}
    if kind.seconds and not (pressed or under_way or (saved and saved.result)):
        with st.spinner("Estimating the time"):
            seconds = Record(state, draft.model_copy(update={"options": given})).seconds() or 0
        row.caption(
            f"This will take about {seconds / 60:.0f} minutes." if seconds > 100 else "This will take a minute or two."
        )
    if pressed:
        with st.container(), explained_errors():  # under the fields, and above the result that stays
            draft.options = checked(kind.options, given, "Not started").model_dump(mode="json", exclude_none=True)
            put_analysis(state.study, draft)
            session.compute_and_redraw(state.study)
    if saved:
        with row:
            job.buttons(saved, key)
        result(saved)


def result(record: Record) -> None:
    if found := record.result:
        blocks.result(record.state, found, record.name)
    elif failure := record.failure:
        st.info(failure) if failure == CANCELLED else error(failure)
    elif (state := job.state_of(record)) in job.UNDER_WAY:
        waiting = "It starts after the work that is named above. " * (state == "Waiting")
        st.info(f"{waiting}The result will appear here. You can leave this page meanwhile.")
    else:
        st.info("It is unfinished, or its inputs have changed.")


def _field(study: StudyFolder, name: str, field: FieldInfo, start: Any, choices: Any, key: str) -> Any:
    label, types = str(field.title), get_args(field.annotation) or (field.annotation,)
    shared: dict[str, Any] = {"key": key, "help": field.description}
    if name in PATHS:
        current = study.path(start) if start else None
        path = (
            file_field(study, label, key, TABLE_SUFFIXES, current)
            if name in ("scores", "new_table")
            else path_field(label, current=current, **shared)
        )
        return study.stored(path) if path else None
    if choices is not None:
        titles = choices if isinstance(choices, Mapping) else {one: one for one in choices}
        shared["format_func"] = lambda one: titles.get(one, NONE.get(name, "Automatic") if one is None else str(one))
        if get_origin(field.annotation) is list:
            return choose_many(label, list(titles), start or [], width=480 if name == "methods" else 200, **shared)
        return choose(label, [None] * (type(None) in types) + list(titles), start, width=260, **shared)
    if get_origin(field.annotation) is list:
        return (
            st.text_input(label, ", ".join(f"{one:g}" for one in start), width=200, **shared).replace(",", " ").split()
        )
    if str in types:
        return st.text_input(label, start or "", width=240, **shared).strip() or None
    number = int if int in types else float
    low, high = (
        next((number(getattr(one, side)) for one in field.metadata if hasattr(one, side)), None)
        for side in ("ge", "le")
    )
    shared |= {
        "placeholder": "Automatic",
        "width": 170,
        "step": 1 if number is int else None,
        "format": "%d" if number is int else "%g",
    }
    return st.number_input(label, low, high, None if start is None else number(start), **shared)


def pick_model(state: Snapshot) -> tuple[Model, str]:
    """A model and one of its classes. Every page starts from those that were chosen last."""
    models = {model.name: model for model in state.settings.models if model.network}
    with st.container(horizontal=True):
        model = models[session.remembered("model", list(models), "Model")]
        return model, session.remembered("class", model.classes, "Class", format_func=state.names.label)
