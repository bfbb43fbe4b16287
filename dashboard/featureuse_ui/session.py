"""Which study this tab has open, and moving between pages."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import streamlit as st

from featureuse.api import InputError, Job, Snapshot, StudyFolder, changes, library, results_of, snapshot


def current() -> StudyFolder | None:
    """The address remembers it across a reload. A new tab takes the study opened last."""
    if "study" not in st.session_state:
        recent = library.recent()
        named = [study for study in recent if str(study.folder) == st.query_params.get("study")]
        st.session_state["study"] = next(iter(named or recent), None)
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


def compute(study: StudyFolder) -> None:
    Job(study.folder).start("run", str(study.folder))


def compute_if_slow(study: StudyFolder) -> None:
    """The Results page computes a quick audit itself, and shows any mistake in the settings."""
    with suppress(InputError):
        state = snapshot(study)
        if state.pending or (results_of(state).missing and not results_of(state).quick):
            compute(study)


def configure(study: StudyFolder, *, compute: bool = False, **values: Any) -> NoReturn:
    """Change settings, then draw the page again."""
    changes.configure(study, **values)
    if compute:
        compute_if_slow(study)
    st.rerun()


def last_folder() -> Path:
    folder: Path = st.session_state.get("last folder") or Path.home()
    return folder if folder.is_dir() else Path.home()
