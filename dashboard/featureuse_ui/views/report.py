"""The report and the tables, to hand over."""

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.report import content, html, tables
from featureuse.study.analyses.records import records
from featureuse_ui import session
from featureuse_ui.widgets import plain


def show() -> None:
    st.title("Report")
    state = session.required()
    try:
        results = content.finished(state)
    except InputError as reason:
        session.dead_end(plain(reason), "results", "Go to the results")
    st.markdown(
        "One file that opens in any browser, offline, and prints well. It loads nothing and sends nothing. It holds:"
    )
    parts = (
        [
            "The findings, the matrix and the strongest cells in detail",
            "The limits of the method, and a methods paragraph",
        ]
        if results
        else []
    )
    parts += [record.title + " (not computed)" * (record.blocks is None) for record in records(state)]
    st.markdown("\n".join(f"- {plain(part)}" for part in [*parts, "Versions, settings and file hashes, to repeat it"]))
    images = bool(state.settings.data.images) and st.checkbox(
        "Include images of the samples", help="They may show patients."
    )
    with st.container(horizontal=True):
        st.download_button(
            "Download the report",
            lambda: html.report(state, images=images),
            "report.html",
            "text/html",
            on_click="ignore",
            type="primary",
            icon=":material/description:",
        )
        st.download_button(
            "Download every table",
            lambda: tables.archive(state),
            "tables.zip",
            on_click="ignore",
            icon=":material/download:",
        )
    st.caption("The tables include a row for each sample, with its id.")
