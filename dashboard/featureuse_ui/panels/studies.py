"""The user's studies: opening, renaming, duplicating, packing and removing them."""

from pathlib import Path

import pandas as pd
import streamlit as st

from featureuse._base.errors import InputError, counted, listing
from featureuse.report.packing import Pack
from featureuse.storage import copies, library
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Settings
from featureuse.study.changes.configuring import configure
from featureuse.study.snapshot import snapshot
from featureuse_ui import session
from featureuse_ui.widgets import download, explained_errors, plain

KEPT = {
    "Everything": {},
    "The data, for another model": {"models": False},
    "The models, for other data": {"data": False},
}


def next_page(settings: Settings) -> str:
    if any(one.kind == "experiment" for one in settings.analyses):
        return "experiments"
    return "data" if not (settings.models and settings.data.tables) else "results" if settings.features else "features"


def show() -> None:
    if said := st.session_state.pop("studies said", None):
        st.success(plain(said))
    for study in library.recent():
        try:
            settings = study.settings()
        except InputError:  # opening it says what is wrong
            settings = Settings(name=study.folder.name)
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button(plain(settings.name), icon=":material/folder_open:", key=f"open {study.folder}"):
                session.open_study(study, next_page(settings))
            st.caption(plain(study.folder))
            if st.button("Manage", key=f"manage {study.folder}", type="tertiary", icon=":material/more_horiz:"):
                _manage(study, settings.name)


@st.dialog("Manage the study", width="medium")
def _manage(study: StudyFolder, name: str) -> None:
    rename, duplicate, pack, remove = st.tabs(["Rename", "Duplicate", "Pack", "Remove"])
    with rename, explained_errors():
        new = st.text_input("New name", name).strip()
        if st.button("Rename it") and new:
            configure(study, name=new)
            st.rerun()
    with duplicate, explained_errors():
        new = st.text_input("Name of the copy", f"{name}, copy").strip() or name
        kept = st.radio("Beside the features and the settings, keep", KEPT)
        if st.button("Make the copy"):
            with st.spinner("Copying"):
                copy = copies.duplicate(study, library.unused_folder(new), new, **KEPT[kept])
            session.open_study(copy, next_page(copy.settings()))
    with pack, explained_errors():
        st.markdown(
            "One ZIP file with the tables, the models and, if the results are up to date, the report. A colleague "
            "unpacks it, and reads the report or opens the study."
        )
        images = st.checkbox("Include the images")
        st.caption("Without them, whatever rests on images is in the report only, until the colleague locates a copy.")
        packed = Pack(snapshot(study), images)
        _contents(packed.listing)
        if st.button("Pack it"):
            with st.spinner("Packing"):
                packed.write(archive := library.unused_archive(name))
            st.success(plain(f"It is in {archive} ({archive.stat().st_size / 1e6:,.1f} MB)."))
    with remove, explained_errors():
        st.markdown("This takes it off the list. No file is deleted, so you can open its folder again.")
        if st.button("Remove it from the list"):
            library.remove(study)
            st.session_state["studies said"] = f"“{name}” is off the list. Its files are in {study.folder}."
            if session.current() == study:
                st.session_state["study"] = None
                st.query_params.clear()
            st.rerun()


def _contents(files: pd.DataFrame) -> None:
    st.markdown("Beside the settings and the results, only these go in. The tables go in whole, with any patient data.")
    for part, rows in files.groupby("part", sort=False):
        names = "" if part == "Computed values" else f": {listing([Path(name).name for name in rows['name']], 4)}"
        st.caption(plain(f"{part} ({counted(len(rows), 'file')}, {rows['bytes'].sum() / 1e6:,.1f} MB){names}"))
    download("Download the full list", files, "pack-contents")
