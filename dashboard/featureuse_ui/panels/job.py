"""The running job's progress, or how the last one ended."""

import streamlit as st

from featureuse.api import Job, StudyFolder
from featureuse_ui import session
from featureuse_ui.widgets import error, plain


def active(study: StudyFolder) -> bool:
    status = Job(study.folder).status()
    return bool(status and status.active)


def show(study: StudyFolder) -> None:
    job = Job(study.folder)
    status = job.status()
    if status is None or status.state == "done":
        return
    if status.active:
        _progress(job)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if status.state == "cancelled":
            st.info("Cancelled. What was finished is kept.")
        else:
            error(status.message)
        if study.exists():
            st.button("Resume", on_click=session.compute, args=[study], icon=":material/play_arrow:")
        st.button("Dismiss", on_click=job.dismiss)


@st.fragment(run_every=1)
def _progress(job: Job) -> None:
    status = job.status()
    if status is None or not status.active:
        st.rerun()
    text = plain(status.step)
    if status.total > 1:
        text += f": {status.done:,} of {status.total:,}"
    if (left := status.seconds_left) is not None:
        text += f", about {left / 60:.0f} minutes left" if left > 100 else f", about {max(left, 1):.0f} seconds left"
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.progress(min(status.done / max(status.total, 1), 1.0), text)
        st.button("Cancel", on_click=job.cancel, help="What is finished is kept.")
