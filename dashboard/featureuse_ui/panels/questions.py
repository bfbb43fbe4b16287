"""What only the user can tell."""

import streamlit as st

from featureuse.storage.folder import StudyFolder
from featureuse.study.dataset import Dataset
from featureuse.study.questions import LABEL_QUESTIONS, OpenQuestion, about_labels, unsettled_labels
from featureuse_ui import session
from featureuse_ui.widgets import choose, plain


def labels(dataset: Dataset) -> None:
    """What empty labels and -1 mean. An answer stays in sight, so that it can be changed."""
    ask(dataset.study, about_labels(dataset), compute=False)
    for column, key in zip(st.columns(2), unsettled_labels(dataset), strict=False):
        if saved := getattr(dataset.data, key):
            question, _, answers = LABEL_QUESTIONS[key]
            titles = {value: title for title, value in answers.items()}
            with column:
                chosen = choose(question, titles, saved)
            if chosen != saved:
                session.configure(dataset.study, compute=False, **{key: chosen})


def ask(study: StudyFolder, questions: list[OpenQuestion], *, compute: bool = True) -> None:
    for question in questions:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.markdown(f":material/help: :small[{plain(question.text)}]", width="stretch")
            buttons = st.container(horizontal=True, width="content")
            for answer, apply in question.answers.items():
                if buttons.button(plain(answer), key=f"{question.text} {answer}"):
                    apply()
                    if compute:
                        session.compute_if_slow(study)
                    st.rerun()
