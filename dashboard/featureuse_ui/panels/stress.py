"""The stress test on Results: its button, its matrix, and what a closed model needs."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from featureuse.analyses.confirming import stress_wording
from featureuse.analyses.confirming.stress_test import models_of, settled_for
from featureuse.answer.assembly import worst_edits
from featureuse.answer.stress import stress_of, stress_records
from featureuse.answer.summary import Summary
from featureuse.runner.records import Record, put_analysis
from featureuse.storage.settings import Analysis
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import analysis, job
from featureuse_ui.widgets import chart, choose_many, download, error, plain, warning


def _whole(state: Snapshot) -> Record | None:
    """That of all models and all edits."""
    own = (
        record
        for record in stress_records(state)
        if not (record.analysis.model or record.analysis.options.get("feature"))
    )
    return next(own, None)


def button(state: Snapshot) -> None:
    if not (state.settings.data.images and models_of(state, None)):
        return
    record, options = _whole(state), {"settled_for": settled_for(state.settings)}
    if record and job.state_of(record) in job.UNDER_WAY:
        st.caption("The stress test is running. More will appear here.")
    elif not (record and record.result and record.analysis.options.get("settled_for") == options["settled_for"]):
        label = "Bring the stress test up to date" if record else "Run the stress test"
        help = "Edits the images in many ways, for all models. It takes a few minutes for each."
        if st.button(label, icon=":material/play_arrow:", help=help):
            saved = record.analysis.options if record else {}
            put_analysis(state.study, Analysis(kind="stress_test", options=saved | options))
            session.compute_and_redraw(state.study)
    if record and record.failure:
        error(record.failure)


def open_clicked(event: Any) -> None:
    for point in event["selection"]["points"]:
        model, edit, how = session.point_data(point["customdata"])
        st.session_state.update(model=model, edit=f"{how} {edit}")
        session.go("edit")


def show(models: Sequence[Summary]) -> None:
    state = models[0].results.state
    closed = [summary.model for summary in models if not state.settings.can_run(summary.model)]
    picture = worst_edits(models, unfinished=True)
    if not (state.settings.data.images and (picture or closed)):
        return
    st.header("The edits", anchor=False)
    if picture:
        stress, use = stress_of(state, unfinished=True), state.settings.use
        for message in dict.fromkeys(message for result in stress.results for message in result.warnings):
            warning(message)
        st.caption(f"**Click a cell to open it.** {plain(stress_wording.legend(use.margin))}")
        open_clicked(
            chart(
                picture.figure,
                key="edits",
                on_select="rerun",
                selection_mode="points",
                width="content",
                alt=picture.title,
            )
        )
        titles = dict(
            stress.rates[~stress.rates["role"].isin(["harmless", "wanted"])][["edit", "title"]].to_numpy()[::-1]
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            excused = choose_many(
                "Edits that cannot occur with us, and do not count",
                sorted(titles),
                use.excused,
                format_func=lambda name: str(titles.get(name, name)).partition(",")[0],
                width=380,
                placeholder="All count",
            )
            download("Download the edits' rates", stress.rates.drop(columns="source"), "stress-test")
            session.link("edit", "Open an edit by name", ":material/keyboard:")
        if excused != use.excused:
            session.configure(state.study, excused=excused)
    for model in closed:
        with st.expander(plain(f"Stress test of {model.name}, through its maker")):
            about = "The edited images go out as one ZIP file, and one table of scores comes back."
            analysis.show(
                state,
                "stress_test",
                model,
                {},
                "Export the images, or use their scores",
                asked=["scores"],
                advanced=["images"],
                about=about,
            )
