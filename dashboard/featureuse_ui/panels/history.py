"""The open study in the sidebar, with Undo and its earlier changes."""

from datetime import datetime

import streamlit as st

from featureuse.storage.folder import StudyFolder
from featureuse.storage.history import Step
from featureuse_ui import session
from featureuse_ui.widgets import plain

LISTED = 15


def show(study: StudyFolder) -> None:
    st.caption("Open study. Every change is saved.")
    st.markdown(f"**{plain(study.settings().name)}**")
    if (undone := st.session_state.get("undone")) and study.can_redo(undone):
        st.caption(plain(f"Undone: {undone.description}"))
        st.button("Redo", icon=":material/redo:", on_click=_redo, args=[study])
    if not (steps := study.history()):
        return
    # Keyed by the step, so that a double click undoes one change and not two.
    st.button("Undo", key=f"undo {steps[0].file.stem}", icon=":material/undo:", on_click=_undo, args=[study, steps[0]])
    st.caption(plain(steps[0].description))
    if len(steps) > 1:
        with st.popover("Earlier changes", type="tertiary"):
            st.caption("Click one to undo it, and all that came after it.")
            for step in steps[1:LISTED]:
                st.button(
                    plain(f"{datetime.fromtimestamp(step.time):%d %b %H:%M}: {step.description}"),
                    key=f"undo to {step.file.stem}",
                    type="tertiary",
                    on_click=_undo,
                    args=[study, step],
                )


def _undo(study: StudyFolder, step: Step) -> None:
    undone = study.undo(step) or st.session_state.get("undone")
    session.forget_widgets()
    st.session_state["undone"] = undone


def _redo(study: StudyFolder) -> None:
    if undone := st.session_state.get("undone"):
        study.redo(undone)
    session.forget_widgets()
