"""A baseline, and feature use during training."""

import streamlit as st

from featureuse_ui import session
from featureuse_ui.panels import analysis, fix
from featureuse_ui.widgets import explained_errors


def show() -> None:
    st.title("Training")
    state = session.required()
    if not (state.settings.data.images and state.settings.data.label):
        session.dead_end("This page needs labelled images.", "data", "Choose them")
    first, second = st.tabs(["A baseline", "During training"], key="training tab", on_change="rerun")
    if first.open:
        with first, explained_errors():
            fix.baseline(state)
            if state.settings.models:
                session.link("features", "Choose the features to test")
    elif not (state.settings.models and state.settings.features):
        second.info("Add one of the checkpoints as a model, and choose some features. The others are run the same way.")
    else:
        with second, explained_errors():
            model, target = analysis.pick_model(state, "checkpoints")
            analysis.show(state, "checkpoints", model, {"target": target}, "Audit the checkpoints", asked=["folder"])
    st.caption("To reduce a model's reliance on a feature, open that cell under Results, and then its tab Fix.")
