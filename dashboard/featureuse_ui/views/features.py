"""Choosing the features to test, defining new ones, and seeing what they measure."""

import streamlit as st

from featureuse._base.errors import counted
from featureuse_ui import session
from featureuse_ui.panels import feature_choice, measured, own_features
from featureuse_ui.widgets import error

TABS = {
    "Choose": feature_choice.show,
    "Define your own": own_features.show,
    "See what was measured": measured.show,
    "Roles and kinds": feature_choice.roles,
}


def show() -> None:
    st.title("Features")
    state = session.required()
    if not (state.settings.data.tables and state.settings.data.label):
        session.dead_end("The study has no labelled data yet.", "data", "Choose data and models")
    st.markdown("Tick everything that the model might rely on, rightly or wrongly.")
    features = state.settings.features
    with st.container():
        for feature in features:
            if (message := state.errors.get(feature.name)) and feature.name != st.session_state.get("defining"):
                error(f"{state.names.feature(feature.name)}: {message}")
    session.tabs("features tab", TABS, state)
    with st.bottom, st.container(horizontal=True, vertical_alignment="center"):
        if not state.settings.models:
            session.link("data", "Add a model to test them on")
            session.link("results", "Which shortcuts does this data invite?")
        elif st.button("Run the tests", type="primary", icon=":material/play_arrow:", disabled=not features):
            session.compute_if_slow(state.study)
            session.go("results")
        st.caption(f"{counted(len(features), 'feature')} chosen", width="content")
        if own_features.unsaved():
            st.markdown(":material/warning: Your draft under “Define your own” is not saved, and will not be tested.")
