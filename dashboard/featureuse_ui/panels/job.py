"""What runs, what waits and what has failed, each with what can be done about it."""

import streamlit as st

from featureuse._base.errors import counted
from featureuse.figures import charts
from featureuse.runner.records import CANCELLED, Record, put_analysis, records
from featureuse.storage import cache
from featureuse.storage.folder import StudyFolder
from featureuse.storage.jobs import Job
from featureuse.study.compute import MEASURING, PREDICTING
from featureuse.study.snapshot import snapshot
from featureuse.study.work_order import WORTH_IT, looks_passed
from featureuse_ui import session
from featureuse_ui.widgets import chart, error, plain

UNDER_WAY = ("Running", "Waiting")


def active(study: StudyFolder) -> bool:
    status = Job(study.folder).status()
    return bool(status and status.active)


def show(study: StudyFolder, provisional: bool) -> None:
    """`provisional`: the page below shows answers from the rows that are done."""
    job = Job(study.folder)
    status = job.status()
    if status is None or status.state == "done":
        if cache.failures(study.folder) and snapshot(study).errors:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.caption("A network could not be loaded on the last run. The cause may have passed.", width="content")
                st.button("Try again", on_click=session.compute, args=[study], icon=":material/refresh:")
        return
    if status.active:
        _progress(study, job, provisional)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if status.state != "cancelled":
            error(status.message)
        elif study.exists():
            st.info("Cancelled. What was finished is kept.")
        else:
            st.info("The example was cancelled before it was ready.")
        if study.exists():
            st.button("Resume", on_click=session.compute, args=[study], icon=":material/play_arrow:")
            st.button("Dismiss", on_click=job.dismiss)
        else:
            st.button("Start it again", on_click=job.start_again, icon=":material/play_arrow:")


@st.fragment(run_every=1)
def _progress(study: StudyFolder, job: Job, provisional: bool) -> None:
    status = job.status()
    if status is None or not status.active:
        st.rerun()
    looking = provisional and status.step in (PREDICTING, MEASURING) and status.total >= WORTH_IT
    at = job.current or (looking and looks_passed(status.done))
    if st.session_state.setdefault("job at", at) != at:  # a result has come in
        st.session_state["job at"] = at
        st.rerun()
    analysing = job.current and study.exists()
    running = next((one for one in records(snapshot(study)) if one.name == job.current), None) if analysing else None
    if running and st.session_state.setdefault("known so far", known := running.progress_stamp) != known:
        st.session_state["known so far"] = known
        st.rerun()
    text = plain(f"{running.heading}. {status.step}" if running else status.step)
    if status.total > 1:
        text += f": {status.done:,} of {status.total:,}"
    if (left := status.seconds_left) is not None:
        time = counted(round(left / 60), "minute") if left > 100 else counted(round(max(left, 1)), "second")
        text += f", about {time} left"
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.progress(min(status.done / max(status.total, 1), 1.0), text)
        if running and (curves := running.curves) is not None and "Loss" in curves:
            with (opened := st.popover("Loss so far", key="live curves", on_change="rerun")):
                if opened.open:
                    chart(charts.curves(curves, "Epoch", "Loss", "Method"), alt="Training curves", width=560)
        cancel, arguments = (running.hold, [CANCELLED]) if running else (job.cancel, [])
        st.button("Cancel", on_click=cancel, args=arguments, help="What is finished is kept.")


def state_of(record: Record) -> str:
    if record.result:
        return "Finished"
    if failure := record.failure:
        return "Cancelled" if failure == CANCELLED else "Failed"
    study = record.state.study
    if not active(study):
        return "Not computed for the current inputs"
    return "Running" if Job(study.folder).current == record.name else "Waiting"


def buttons(record: Record, key: str) -> None:
    """Those that fit its state. Discard comes last."""
    study, state = record.state.study, state_of(record)
    if state in UNDER_WAY:
        st.button("Cancel", key=f"{key} cancel", type="tertiary", on_click=record.hold, args=[CANCELLED])
    elif state != "Finished" and st.button("Retry" if record.failure else "Compute it", key=f"{key} retry"):
        Job(study.folder).release(record.name)
        session.compute_and_redraw(study)
    if st.button(
        "Discard", key=f"{key} discard", type="tertiary", icon=":material/close:", help="Undo brings it back."
    ):
        put_analysis(study, record.analysis, remove=True)
        st.rerun()
