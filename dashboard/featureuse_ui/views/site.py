"""What the models will do at another site, and how much of their performance rests on each driver."""

import streamlit as st

from featureuse.runner.records import at_once
from featureuse.study.results import results_of
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import analysis, blocks
from featureuse_ui.widgets import kept


def show() -> None:
    st.title("At another site")
    state = session.required()
    if not state.testable or state.pending or "verdicts" in results_of(state).missing:
        session.dead_end("This page needs up-to-date results. A forecast is kept until then.", "results", "Results")
    session.tabs("site tab", {"Forecast": _forecast, "What rests on a shortcut?": _what_if}, state)


def _forecast(state: Snapshot) -> None:
    folders = ["new_images"] if state.settings.data.images else []
    masks = ["new_masks"] if state.settings.data.masks else []
    analysis.show(state, "forecast", None, {}, "Forecast", asked=[*folders, "new_table", "date"], advanced=masks)


def _what_if(state: Snapshot) -> None:
    with st.container(horizontal=True):
        model = session.remembered("model", list(state.decisions), "Model")
        label = f"What if each driver below is on this share of our {state.names.samples}, whatever their label?"
        share = st.slider(label, 0, 100, 50, 5, format="%d%%", width=480, **kept("what if"))
    if not blocks.result(state, at_once(state, "what_if", model, share=share / 100), "what if"):
        st.info("No tested feature drives its decision, or it takes none. Something that was not tested may.")
