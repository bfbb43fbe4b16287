"""The report and the tables, to hand over."""

from functools import partial

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.report.content import finished
from featureuse.report.files import report_bytes, tables_archive
from featureuse.runner.records import records
from featureuse_ui import session
from featureuse_ui.widgets import plain, save_button


def show() -> None:
    st.title("Report")
    state = session.required()
    try:
        results = finished(state)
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
    parts += [record.heading + " (not computed)" * (record.result is None) for record in records(state)]
    st.markdown("\n".join(f"- {plain(part)}" for part in [*parts, "Versions, settings and file hashes, to repeat it"]))
    images = bool(state.settings.data.images) and st.checkbox(
        "Include images of the samples", help="They may be confidential."
    )
    with st.container(horizontal=True):
        save_button(
            "Download the report", partial(report_bytes, state, images), "report.html", mime="text/html", type="primary"
        )
        save_button("Download every table", partial(tables_archive, state), "tables.zip")
    st.caption("The tables include a row for each sample, with its id.")
