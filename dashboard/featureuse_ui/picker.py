"""Choosing a file or a folder on this computer, by browsing or by pasting its path."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import streamlit as st

from featureuse._base.errors import counted
from featureuse.storage.folder import StudyFolder
from featureuse_ui import session
from featureuse_ui.widgets import explained_errors, plain

MOST_LISTED = 200


def path_field(
    label: str, key: str, *, suffixes: Sequence[str] = (), current: Path | None = None, **options: Any
) -> Path | None:
    """A file with one of `suffixes` or, without any, a folder."""
    if f"{key} browsed" in st.session_state:
        st.session_state[key] = st.session_state.pop(f"{key} browsed")
    st.session_state.setdefault(key, str(current or ""))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text = st.text_input(label, key=key, placeholder="Paste a path, then Enter", **options)
        if st.button("Browse", key=f"browse {key}", icon=":material/folder_open:"):
            _browse(key, suffixes)
    text = text.strip().strip("\"'")  # "Copy as path" adds quotes
    return Path(text).expanduser() if text else None


def file_field(
    study: StudyFolder,
    label: str,
    key: str,
    suffixes: Sequence[str],
    current: Path | None = None,
    **options: Any,
) -> Path | None:
    """A file where it lies, or a copy of it dropped into the study."""
    here, dropped = st.columns([3, 2], vertical_alignment="bottom")
    upload = dropped.file_uploader("Or drop a copy here", [suffix[1:] for suffix in suffixes], key=f"upload {key}")
    if upload and st.session_state.get(f"{key} upload") != upload.file_id:
        st.session_state[f"{key} upload"] = upload.file_id
        st.session_state[key] = str(study.keep(upload.name, upload.getvalue()))
    with here:
        return path_field(label, key, suffixes=suffixes, current=current, **options)


def folder_field(
    study: StudyFolder, label: str, key: str, current: Path | None = None, help: str | None = None
) -> Path | None:
    """A folder where it lies, or a copy of a small one dropped into the study."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        path = path_field(label, key, current=current, help=help)
        if st.button("Upload", key=f"upload {key}", icon=":material/upload:", help="For up to a few hundred files."):
            _upload(study, key)
    return path


@st.dialog("Copy a folder into the study")
def _upload(study: StudyFolder, key: str) -> None:
    files = st.file_uploader("Folder", accept_multiple_files="directory", key=f"files {key}")
    if st.button(f"Use these {len(files):,} files", type="primary", disabled=not files):
        with explained_errors():
            st.session_state[f"{key} browsed"] = str(study.keep_folder({one.name: one.getvalue() for one in files}))
            st.rerun()


def _move_to(folder: Path) -> None:
    st.session_state["last folder"] = folder


@st.dialog("Choose on this computer", width="medium")
def _browse(key: str, suffixes: Sequence[str]) -> None:
    folder = session.last_folder()
    chosen = None
    st.code(str(folder), language=None, wrap_lines=True)
    with st.container(horizontal=True):
        st.button(
            "Up",
            icon=":material/arrow_upward:",
            on_click=_move_to,
            args=[folder.parent],
            disabled=folder == folder.parent,
        )
        st.button("Home", icon=":material/home:", on_click=_move_to, args=[Path.home()])
        for drive in _drives():
            st.button(drive.drive, icon=":material/hard_drive:", on_click=_move_to, args=[drive])
        if not suffixes and st.button("Choose this folder", type="primary"):
            chosen = folder
    try:
        entries = sorted(
            (entry for entry in folder.iterdir() if not entry.name.startswith(".")),
            key=lambda entry: entry.name.casefold(),
        )
        folders = [entry for entry in entries if entry.is_dir()]
    except OSError as failure:
        st.warning(f"This folder cannot be opened ({plain(failure.strerror)}).")
        return
    files = [entry for entry in entries if entry.name.lower().endswith(tuple(suffixes))]
    if len(folders) + len(files) > MOST_LISTED:
        wanted = st.text_input("Too many to list. Type part of the name").casefold()
        folders, files = ([entry for entry in own if wanted in entry.name.casefold()] for own in (folders, files))
    with st.container(height=340, gap=None):
        for entry in folders[:MOST_LISTED]:
            st.button(
                plain(entry.name),
                f"in {entry}",
                type="tertiary",
                icon=":material/folder:",
                on_click=_move_to,
                args=[entry],
            )
        for entry in files[:MOST_LISTED]:
            if st.button(plain(entry.name), f"take {entry}", type="tertiary", icon=":material/description:"):
                chosen = entry
        if others := len(entries) - len(folders) - len(files):
            st.caption(counted(others, "other file" if suffixes else "file"))
    if chosen:
        st.session_state[f"{key} browsed"] = str(chosen)
        st.rerun()


def _drives() -> list[Path]:
    """Windows has no folder above its drives."""
    if not Path.home().drive:
        return []
    return [drive for letter in "CDEFGHIJKLMNOPQRSTUVWXYZ" if (drive := Path(f"{letter}:/")).exists()]
