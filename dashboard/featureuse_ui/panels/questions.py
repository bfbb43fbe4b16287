"""What only the user can tell."""

import streamlit as st

from featureuse.api import Snapshot, open_questions
from featureuse_ui import session
from featureuse_ui.widgets import plain


def show(state: Snapshot) -> None:
    """One at a time."""
    for question in open_questions(state)[:1]:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.markdown(f":material/help: :small[{plain(question.text)}]", width="stretch")
            for answer, apply in question.answers.items():
                if st.button(plain(answer), key=f"{question.text} {answer}"):
                    apply()
                    session.compute_if_slow(state.study)
                    st.rerun()
