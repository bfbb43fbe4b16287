"""Finding a study's files after they have moved."""

import streamlit as st

from featureuse._base.errors import listing
from featureuse.storage.folder import StudyFolder
from featureuse.study.changes.locating import locate
from featureuse_ui import session
from featureuse_ui.picker import path_field
from featureuse_ui.widgets import explained_errors, warning


def show(study: StudyFolder) -> None:
    if not (lost := study.missing()):
        return
    with st.container(border=True), explained_errors():
        packed = lost[0].is_relative_to(study.folder / "files" / "packed")
        where = "The study was packed without them." if packed else f"The first was at {lost[0]}."
        warning(f"The study cannot find {listing([path.name for path in lost], 4)}. {where}")
        label = "Locate it: choose the folder that it moved to, or paste its new path"
        if found := path_field(label, f"locate {lost[0]}", help="All that moved with it is found too."):
            locate(study, lost[0], found)
            session.forget_widgets()
            session.compute_if_slow(study)
            st.rerun()
