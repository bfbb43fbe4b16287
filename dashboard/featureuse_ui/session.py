"""Which study this tab has open, and moving between pages."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.data.scores import Score
from featureuse.storage import library
from featureuse.storage.folder import StudyFolder
from featureuse.storage.jobs import Job
from featureuse.study.changes import configuring
from featureuse.study.results import results_of
from featureuse.study.snapshot import Snapshot, snapshot
from featureuse_ui.widgets import explained_errors, plain, warning


def current() -> StudyFolder | None:
    """The address remembers it across a reload. A new tab takes the study opened last."""
    if "study" not in st.session_state:
        recent, asked = library.recent(), st.query_params.get("study")
        named = [study for study in recent if asked in (None, str(study.folder))]
        st.session_state["study"] = next(iter(named), None)
        if asked and not named:
            warning(f"This tab was showing the study in {asked}, which is not on your list. Open it under Start.")
    study: StudyFolder | None = st.session_state["study"]
    if study and st.query_params.get("study") != str(study.folder):
        st.query_params["study"] = str(study.folder)
    return study


def open_study(study: StudyFolder, page: str, **kept: object) -> NoReturn:
    library.remember(study)
    pages = st.session_state["pages"]
    st.session_state.clear()
    st.session_state.update(study=study, pages=pages, **kept)
    go(page)


def undos() -> int:
    """For the key of a form or an editor, whose draft the browser keeps until the key changes."""
    return int(st.session_state.get("undos", 0))


def forget_widgets() -> None:
    """After the settings changed under them: a widget that kept its old value would write it back."""
    st.session_state["undos"] = undos() + 1
    for key in st.session_state.keys() - {"study", "pages", "undos", "views", *_views()}:
        del st.session_state[key]


def _views() -> set[str]:
    """The keys of choices that say what to look at. They are no settings, so an Undo leaves them."""
    views: set[str] = st.session_state.setdefault("views", set())
    return views


def required() -> Snapshot:
    study = current()
    if study and study.exists():
        return snapshot(study)
    if study and (status := Job(study.folder).status()) and status.active:
        st.info("The example is being prepared. This takes under a minute.")
        st.stop()
    dead_end("No study is open yet.", "start", "Try the example, or start a study")


def dead_end(message: str, page: str, label: str) -> NoReturn:
    st.info(message)
    link(page, label)
    st.stop()


def link(page: str, label: str, icon: str = ":material/arrow_forward:") -> None:
    st.page_link(st.session_state["pages"][page], label=label, icon=icon)


def go(page: str) -> NoReturn:
    st.switch_page(st.session_state["pages"][page])


def remembered(
    key: str, options: Sequence[str], label: str, default: str | None = None, *, pills: bool = False, **kwargs: Any
) -> str:
    """A choice that other pages share, and that the address keeps across a reload."""
    wanted = [st.session_state.get(key), st.query_params.get(key), default, options[0]]
    current: Any = next(value for value in wanted if value in options)
    widget = f"{key} choice"
    st.session_state[widget] = st.session_state[key] = current
    _views().add(key)
    kwargs |= {"key": widget, "on_change": lambda: st.session_state.update({key: st.session_state[widget]})}
    if pills:
        kwargs.setdefault("format_func", plain)
        st.segmented_control(label, options, required=True, label_visibility="collapsed", **kwargs)
    else:
        kwargs.setdefault("width", 280)
        st.selectbox(label, options, **kwargs)
    st.query_params[key] = current
    return current


def remembered_many(key: str, options: Sequence[str], label: str, default: Sequence[str]) -> list[str]:
    """Likewise, of several. None means all."""
    wanted = st.session_state.get(key, st.query_params.get_all(key) or default)
    widget, current = f"{key} choice", [name for name in wanted if name in options]
    st.session_state[widget] = st.session_state[key] = st.query_params[key] = current
    _views().add(key)
    st.multiselect(
        label, options, key=widget, on_change=lambda: st.session_state.update({key: st.session_state[widget]})
    )
    return current or list(options)


def tabs(key: str, views: Mapping[str, Callable[..., None]], *arguments: Any) -> None:
    """Only the open one is drawn. It stays open across a visit to another page, and across a reload."""
    current: Any = next(
        name for name in (st.session_state.get(key), st.query_params.get("tab"), next(iter(views))) if name in views
    )
    widget = f"{key} choice"
    st.session_state[widget] = st.session_state[key] = st.query_params["tab"] = current
    _views().add(key)
    drawn = st.tabs(list(views), key=widget, on_change=lambda: st.session_state.update({key: st.session_state[widget]}))
    with drawn[list(views).index(current)], explained_errors():
        views[current](*arguments)


def open_cell(prediction: str, feature: str, tab: str | None = None) -> NoReturn:
    model, target = Score.of(prediction)
    st.session_state.update({"score": prediction, "feature": feature, "model": model, "class": target})
    if tab:
        st.session_state["cell tab"] = tab
    go("cell")


def point_data(data: Sequence[str] | Mapping[str, str]) -> list[str]:
    """The browser returns a point's list as a list, or by its positions."""
    return list(data.values() if isinstance(data, Mapping) else data)


def open_subgroup(point: Sequence[str] | Mapping[str, str]) -> NoReturn:
    """From a point of a forest plot."""
    model, subgroup, measure = point_data(point)
    st.session_state.update(model=model, subgroup=subgroup, mistakes=measure)
    go("rates")


def compute(study: StudyFolder) -> None:
    Job(study.folder).start("run", "--no-retry", str(study.folder))


def compute_and_redraw(study: StudyFolder) -> NoReturn:
    compute(study)
    st.rerun()


def compute_if_slow(study: StudyFolder) -> None:
    """The Results page computes a quick audit itself, and shows any mistake in the settings."""
    with suppress(InputError):
        state = snapshot(study)
        if state.pending or (results_of(state).missing and not results_of(state).quick):
            compute(study)


def configure(study: StudyFolder, *, compute: bool = False, **values: Any) -> NoReturn:
    """Change settings, then draw the page again."""
    configuring.configure(study, **values)
    if compute:
        compute_if_slow(study)
    st.rerun()


def last_folder() -> Path:
    folder: Path = st.session_state.get("last folder") or Path.home()
    return folder if folder.is_dir() else Path.home()
