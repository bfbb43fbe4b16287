"""The answer for each model, and the matrix as its evidence."""

from functools import partial

import streamlit as st

from featureuse._base.errors import counted, listing
from featureuse.answer import findings
from featureuse.answer.first_look import first_look
from featureuse.report.files import tables_archive
from featureuse.runner.records import at_once, records
from featureuse.study.questions import about_scales, open_questions
from featureuse.study.results import Results, current_results, results_of
from featureuse.study.snapshot import Snapshot
from featureuse.study.tables import drivers_table
from featureuse_ui import session
from featureuse_ui.panels import analysis, answer, blocks, gate, job, matrix, precision, questions, refine, scan, stress
from featureuse_ui.widgets import download, explained_errors, plain, save_button, show_table, warning


def show() -> None:
    matrix.follow_click()
    top = st.container(horizontal=True, vertical_alignment="center")
    top.header("Results", anchor=False, width="content")
    state = session.required()
    if not (state.settings.data.tables and state.settings.data.label):
        session.dead_end("There is nothing to test yet.", "data", "Choose data and models")
    if not state.settings.models:
        return _before_a_model(state)
    if not state.settings.features:
        if state.settings.data.images:
            scan.button(state, state.settings.models[0])
        session.dead_end("No feature is chosen yet.", "features", "Choose features")
    for message in dict.fromkeys(state.errors.values()):
        left_out = [state.names.feature(name) for name, error in state.errors.items() if error == message]
        warning(f"Left out: {listing(left_out)}. {message}")
    if not state.testable:
        session.dead_end("Nothing can be tested until that is put right.", "data", "Check data and models")
    results, ready = results_of(state), False
    with st.container(), explained_errors():
        if ready := _ready(results):
            with top:
                models = answer.choose_decision(results)
                answer.beside_title(models)
            answer.show(models)
            asked = [
                question for summary in models for question in about_scales(state.study, summary.model, summary.scores)
            ]
            questions.ask(state.study, [*asked, *open_questions(state.dataset, state.settings, state.names)][:1])
            _evidence(results, models[0].model.name)
            stress.show(models)
            gate.show(models)
    refine.show(results, ready)


def _before_a_model(state: Snapshot) -> None:
    st.subheader("Which shortcuts does this data invite?", anchor=False)
    session.link("data", "There is no model yet. Add one")
    if not state.settings.features:
        session.dead_end("No feature is chosen yet.", "features", "Choose features")
    saved = list(records(state, "invited"))
    if state.settings.data.images or state.pending or saved:
        analysis.show(state, "invited", None, {}, "Find out" if state.pending else "Look at the images too")
    if not (state.pending or any(record.result for record in saved)):
        blocks.result(state, at_once(state, "invited", images=0), "invited")


def _ready(results: Results) -> bool:
    state = results.state
    if not state.pending and results.missing and results.quick:
        current_results(state)
    if state.pending or results.missing:
        if job.active(state.study):
            st.info(
                "The results will appear here when all is done. You can leave this page or close the tab meanwhile."
            )
        elif st.button("Run the tests", type="primary", icon=":material/play_arrow:"):
            session.compute_and_redraw(state.study)
    if state.pending:
        blocks.show(state, first_look(results), "first look")
        precision.offer(state)
    return not state.pending and "verdicts" not in results.missing


def _evidence(results: Results, model: str) -> None:
    matrix.show(results, model)
    st.caption(plain(f"{findings.gaps(results.audit.verdicts)} {findings.circumstances(results)}"))
    with st.container(horizontal=True, vertical_alignment="center"):
        download("Download the results", results.audit.verdicts, "verdicts", type="primary")
        download("Download the drivers", lambda: drivers_table(results), "drivers")
        save_button(
            "Download every table",
            partial(tables_archive, results.state),
            "tables.zip",
            help="With the rates, the gaps and the shares of the answer.",
        )
        download("Download each sample's values", results.samples, "samples")
        session.link("report", "Make a report")
    if len(problems := results.state.problems):
        title = f"Left out of some cells, for lack of a value: {counted(problems['id'].nunique(), 'sample')}"
        with st.expander(title, icon=":material/warning:"):
            show_table(problems, "problems")
