"""The report and the tables, to hand over."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.answer import wording
from featureuse.answer.summary import summaries
from featureuse.report.content import finished
from featureuse.report.files import report_bytes, sheets_bytes, tables_archive
from featureuse.runner.records import records
from featureuse.storage.folder import StudyFolder
from featureuse.study.changes.configuring import configure
from featureuse.study.changes.models import set_conclusion
from featureuse.study.results import Results
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.widgets import places, plain, save_button

WORDS = {
    "intended_use": ("Intended use", "For whom, by whom, at which step, and what it is not for"),
    "reference_standard": ("Reference standard", "How the true labels were established"),
    "data_source": ("Where the data come from", "Sites, dates, and who was included"),
}


def show() -> None:
    st.title("Report")
    state = session.required()
    try:
        results = finished(state)
    except InputError as reason:
        session.dead_end(plain(reason), "results", "Go to the results")
    if results:
        _to_sign(state, results)
    st.subheader("The whole report", anchor=False)
    st.markdown(
        "One file that opens in any browser, offline, and prints well. It loads nothing and sends nothing. It holds:"
    )
    parts = (
        [
            "The pages to sign, and every subgroup's rates",
            "The matrix, the gate and the strongest cells in detail",
            "The limits of the method, and a methods paragraph",
        ]
        if results
        else []
    )
    parts += [record.heading + " (not computed)" * (record.result is None) for record in records(state)]
    st.markdown("\n".join(f"- {plain(part)}" for part in [*parts, "Versions, settings and file hashes, to repeat it"]))
    images = bool(state.settings.data.images) and st.checkbox(
        "Include images of the samples", help="They may be confidential."
    )
    with st.container(horizontal=True):
        save_button("Download the report", partial(report_bytes, state, images), "report.html", mime="text/html")
        save_button("Download every table", partial(tables_archive, state), "tables.zip")
    st.caption("The tables include a row for each sample, with its id.")


def _to_sign(state: Snapshot, results: Results) -> None:
    st.subheader("The page to sign", anchor=False)
    st.markdown(
        "One A4 page for each model and decision, with its outcome, its worst subgroups and your own words. "
        "Open it, and print it or save it as PDF."
    )
    if not any(decision.require for decision in state.settings.decision):
        session.link("results", "It has no outcome until you set the criteria, on Results")
    for (key, (label, hint)), column in zip(WORDS.items(), st.columns(3), strict=True):
        with column:
            _text(label, getattr(state.settings.use, key), partial(_describe, state.study, key), placeholder=hint)
    pages = summaries(results)
    for summary, column in zip(pages, places(min(len(pages), 3)), strict=False):
        model, saved = summary.model, summary.model.conclusions.get(summary.score)
        save = partial(set_conclusion, state.study, model.name, summary.score, outcome=summary.outcome)
        label = f"What do you conclude about {model.name}, for {summary.score}? ({wording.criteria(summary)[0]})"
        with column:
            _text(plain(label), saved.text if saved else None, save, placeholder=model.conclusion)
    # In two steps, since a download that starts while a text is still being typed would lack it.
    if st.button("Make the pages", type="primary"):
        _download(state)


def _describe(study: StudyFolder, key: str, text: str) -> None:
    configure(study, **{key: text.strip() or None})


def _text(label: str, saved: str | None, save: Callable[[str], None], placeholder: str | None) -> None:
    key = f"{label} {saved}"
    st.text_area(label, saved or "", key=key, placeholder=placeholder, on_change=lambda: save(st.session_state[key]))


@st.dialog("The pages to sign")
def _download(state: Snapshot) -> None:
    st.markdown("Open the file in your browser, and print it or save it as PDF.")
    save_button("Download the pages", partial(sheets_bytes, state), "to-sign.html", mime="text/html", type="primary")
