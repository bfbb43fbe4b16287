"""Data and models."""

import streamlit as st

from featureuse._base.errors import InputError
from featureuse_ui import session
from featureuse_ui.panels import columns, images, models, questions, scan, tables
from featureuse_ui.widgets import error, explained_errors, warning


def show() -> None:
    st.title("Data and models")
    state = session.required()
    dataset = state.dataset
    st.header("1. Tables", anchor=False)
    st.caption("A row per image, with its true label and whatever else you know: age, sex, the training split.")
    tables.files(dataset)
    if not dataset.data.tables:
        return
    try:
        tables.conflicts(dataset)
    except InputError as mistake:
        error(mistake)
        if dataset.data.columns:
            columns.show(dataset)
        return
    if any(name in dataset.joined.conflicts and name not in dataset.frame for name in dataset.data.label):
        st.info("Answer the question above to go on.")
        return
    with explained_errors():
        tables.label_and_group(dataset)
        if dataset.data.label:
            if dataset.label_warning:
                warning(dataset.label_warning)
            questions.labels(state.dataset)
    columns.show(dataset)
    if dataset.data.label:
        with explained_errors():
            columns.class_names(state)

    st.header("2. Images", anchor=False)
    st.caption("Optional if you have a table of scores. Masks let FeatureUse measure shapes and their colours.")
    images.folders(dataset)
    images.reading(state.dataset)
    images.preview(dataset)
    if not dataset.data.label:
        st.info("Choose the true label above to go on.")
        return
    tables.matches(dataset)
    images.identical(state)
    st.header("3. Models", anchor=False)
    models.show(state)
    if state.settings.models:
        with st.container(horizontal=True):
            if st.button("Next: choose features", type="primary", icon=":material/arrow_forward:"):
                session.go("features")
            if dataset.data.images:
                scan.button(state, state.settings.models[-1])
