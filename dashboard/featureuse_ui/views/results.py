"""The findings in sentences, the matrix, and one cell in detail."""

import streamlit as st

from featureuse.api import Results, listing, results_of, silent
from featureuse_ui import session
from featureuse_ui.panels import cell, findings, job, matrix, refine
from featureuse_ui.widgets import download, explained_errors, show_table, warning


def show() -> None:
    st.title("Results")
    state = session.required()
    if not (state.settings.models and state.settings.data.tables and state.settings.data.label):
        session.dead_end("There is nothing to test yet.", "data", "Choose data and models")
    if not state.settings.features:
        session.dead_end("No feature is chosen yet.", "features", "Choose features")
    for message in dict.fromkeys(state.errors.values()):
        warning(f"Left out: {listing(name for name, own in state.errors.items() if own == message)}. {message}")
    if not state.testable:
        session.dead_end("Nothing can be tested until that is put right.", "data", "Check data and models")
    results = results_of(state)
    ready = False
    with st.container(), explained_errors():
        if ready := _ready(results):
            _results(results)
    refine.show(results, ready)


def _ready(results: Results) -> bool:
    state = results.state
    if not state.pending and results.missing and results.quick:
        results.compute(silent)
    if state.pending or results.missing:
        if job.active(state.study):
            st.info("The results will appear here. You can leave this page or close the tab meanwhile.")
        elif st.button("Run the tests", type="primary", icon=":material/play_arrow:"):
            session.compute(state.study)
            st.rerun()
    return not state.pending and "verdicts" not in results.missing


def _results(results: Results) -> None:
    findings.show(results)
    selected = matrix.show(results)
    with st.container(horizontal=True, vertical_alignment="center"):
        download("Download the results", results.audit.verdicts, "verdicts", type="primary")
        download("Download each sample's values", results.samples, "samples")
        download("Download each test", results.audit.tests, "tests")
        session.link("report", "Make a report")
    problems = results.state.problems
    if len(problems):
        with st.expander(
            f"{problems['id'].nunique():,} sample(s) lack a value, and are left out of those cells",
            icon=":material/warning:",
        ):
            show_table(problems, "problems")
    cell.show(results, selected)
