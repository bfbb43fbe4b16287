"""Every analysis of the study, whatever has become of it."""

import streamlit as st

from featureuse.runner.records import records
from featureuse_ui import session
from featureuse_ui.panels import blocks, job
from featureuse_ui.widgets import error, explained_errors, plain


def show() -> None:
    st.title("Analyses")
    state = session.required()
    if not state.settings.analyses:
        session.dead_end("Scans, edits, fixes and attacks are listed here once you start one.", "results", "Results")
    for record in reversed(records(state)):
        with st.container(border=True), explained_errors():
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**{plain(record.heading)}** :gray[{(said := job.state_of(record))}]", width="stretch")
                shown = said == "Finished" and st.toggle("Show", key=f"show {record.name}")
                job.buttons(record, record.name)
            if said == "Failed":
                error(record.failure)
            if shown and (found := record.result):
                blocks.result(state, found, record.name)
