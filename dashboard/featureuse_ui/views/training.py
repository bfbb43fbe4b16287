"""A baseline, and feature use during training."""

import streamlit as st

from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import analysis, fix


def show() -> None:
    st.title("Training")
    state = session.required()
    if not (state.settings.data.images and state.settings.data.label):
        session.dead_end("This page needs labelled images.", "data", "Choose them")
    session.tabs("training tab", {"A baseline": _baseline, "During training": _checkpoints}, state)
    st.caption("To reduce a model's reliance on a feature, open that cell under Results, and then its tab Fix.")


def _baseline(state: Snapshot) -> None:
    fix.baseline(state)
    if state.settings.models:
        session.link("features", "Choose the features to test")


def _checkpoints(state: Snapshot) -> None:
    if not (any(model.network for model in state.settings.models) and state.settings.features):
        st.info("Add one of the checkpoints as a model, and choose some features. The others are run the same way.")
        return
    model, target = analysis.pick_model(state)
    analysis.show(state, "checkpoints", model, {"target": target}, "Audit the checkpoints", asked=["folder"])
