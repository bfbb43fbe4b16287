"""The report and the tables, to hand over."""

from functools import partial

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.report.content import finished
from featureuse.report.files import report_bytes, sheets_bytes, tables_archive
from featureuse.runner.records import records
from featureuse.study.changes.configuring import configure
from featureuse.study.changes.models import set_conclusion
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.widgets import places, plain, save_button

WORDS = {
    "intended_use": ("Intended use", "For whom, by whom, at which step, and what it is not for"),
    "reference_standard": ("Reference standard", "How the true labels were established"),
    "data_source": ("Where the data come from", "Sites, dates, and who was included"),
}


def show() -> None:
    st.title("Report")
    state = session.required()
    try:
        results = finished(state)
    except InputError as reason:
        session.dead_end(plain(reason), "results", "Go to the results")
    if results:
        _to_sign(state)
    st.subheader("The whole report", anchor=False)
    st.markdown(
        "One file that opens in any browser, offline, and prints well. It loads nothing and sends nothing. It holds:"
    )
    parts = (
        [
            "The pages to sign, and every subgroup's rates",
            "The matrix, the gate and the strongest cells in detail",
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
        save_button("Download the report", partial(report_bytes, state, images), "report.html", mime="text/html")
        save_button("Download every table", partial(tables_archive, state), "tables.zip")
    st.caption("The tables include a row for each sample, with its id.")


def _to_sign(state: Snapshot) -> None:
    st.subheader("The page to sign", anchor=False)
    st.markdown(
        "One A4 page for each model and decision, with its outcome, its worst subgroups and your own words. "
        "Open it, and print it or save it as PDF."
    )
    if not any(decision.require for decision in state.settings.decision):
        session.link("results", "It has no outcome until you set the criteria, on Results")
    study, models = state.study, state.settings.models
    # In a form, since a download that starts while a text is still being typed would lack it.
    with st.form("words", border=False):
        words = {
            key: column.text_area(label, getattr(state.settings.use, key) or "", placeholder=hint).strip() or None
            for (key, (label, hint)), column in zip(WORDS.items(), st.columns(3), strict=True)
        }
        conclusions = {
            model.name: column.text_area(f"What do you conclude about {plain(model.name)}?", model.conclusion or "")
            for model, column in zip(models, places(min(len(models), 3)), strict=False)
        }
        if st.form_submit_button("Save, and make the pages", type="primary"):
            with study.editing():
                configure(study, **words)
                for name, text in conclusions.items():
                    set_conclusion(study, name, text)
            st.session_state["signing"] = True
            st.rerun()
    if st.session_state.pop("signing", False):
        _download(state)


@st.dialog("The pages to sign")
def _download(state: Snapshot) -> None:
    st.markdown("Open the file in your browser, and print it or save it as PDF.")
    save_button("Download the pages", partial(sheets_bytes, state), "to-sign.html", mime="text/html", type="primary")
