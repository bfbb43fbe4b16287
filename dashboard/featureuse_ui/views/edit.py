"""One edit in detail: its curve, and the images whose decision it changed."""

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.analyses.confirming.stress_test import in_detail
from featureuse.answer.stress import stress_of
from featureuse.study.results import current_results
from featureuse_ui import session
from featureuse_ui.panels import answer, blocks, fix
from featureuse_ui.widgets import download


def show() -> None:
    state = session.required()
    try:
        results = current_results(state)
    except InputError:
        session.dead_end("This page needs results.", "results", "Go to the results")
    stress = stress_of(state, unfinished=True)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        session.link("results", "All results", ":material/arrow_back:")
        tested = {
            summary.model.name: (summary, stress.of(summary.model.name, summary.score))
            for summary in answer.choose_decision(results)
        }
        if not (names := [name for name, (_, rates) in tested.items() if len(rates)]):
            session.dead_end("No edit has been tried yet.", "results", "Run the stress test on Results")
        summary, rates = tested[session.remembered("model", names, "Model", width=220)]
        keys = rates["how"] + " " + rates["edit"]
        titles = dict(zip(keys, rates["title"], strict=True))
        chosen = rates[keys == session.remembered("edit", list(titles), "Edit", format_func=titles.get)]
    blocks.show(state, list(in_detail(stress.results[chosen["source"].iloc[0]], chosen, summary.names)), "edit")
    download("CSV", chosen.drop(columns="source"), "edit", type="tertiary")
    fix.of_edits(summary)
