"""The first screen: the example, a new study, or an earlier one."""

import streamlit as st

from featureuse.examples import EXAMPLES
from featureuse.storage import library
from featureuse.storage.folder import StudyFolder
from featureuse.storage.jobs import Job
from featureuse_ui import session
from featureuse_ui.panels import studies
from featureuse_ui.picker import path_field
from featureuse_ui.widgets import explained_errors


def show() -> None:
    st.title("Does this model use this feature?")
    st.markdown(
        "FeatureUse compares samples that have the same true diagnosis. If a model's score still changes with a "
        "feature, such as the lesion's border, the patient's age or a coloured patch, the model uses it. "
        "It also shows for whom the model works and what breaks it, on a page to sign. "
        "Your data stays on this computer."
    )
    example, new = st.columns(2, border=True)
    with example:
        st.subheader("See an example", anchor=False)
        one = EXAMPLES[
            st.selectbox(
                "Example", EXAMPLES, format_func=lambda name: EXAMPLES[name].title, label_visibility="collapsed"
            )
        ]
        st.markdown(f"{one.description} Ready in under a minute, with no download.")
        if st.button("Run the example", type="primary", icon=":material/play_arrow:"):
            folder = library.example_folder(one.name)
            Job(folder).start("example", one.name, f"--out={folder}")
            session.open_study(StudyFolder(folder), "results")
    with new:
        st.subheader("Audit your own model", anchor=False)
        st.markdown(
            "You need a table of true labels, and either the model's weights with images or a table of its scores."
        )
        with st.form("new study", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Name of the study", placeholder="My study").strip() or "My study"
            if st.form_submit_button("Start a study", icon=":material/add:"):
                session.open_study(library.started(name), "data")

    st.subheader("Continue a study", anchor=False)
    studies.show()
    with explained_errors():
        if chosen := path_field("Open another study's folder", "open"):
            study = StudyFolder.open(chosen)
            session.open_study(study, studies.next_page(study.settings()))
