"""Starting a feature by example from a phrase: the images that match it, to be ticked and unticked."""

from typing import Any

import streamlit as st

from featureuse.analyses.discovering.search import matches
from featureuse.data.images import thumbnail
from featureuse.models import words_files
from featureuse.runner.records import Record, put_analysis, records
from featureuse.storage.settings import Analysis
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import job
from featureuse_ui.widgets import error, kept, places, plain

A_SIDE, ACROSS = 18, 6


def form(state: Snapshot, saved: dict[str, Any], key: str) -> dict[str, Any]:
    """Without a search, the user marks images one page at a time."""
    if not words_files.is_installed():
        st.caption(plain(words_files.NOT_INSTALLED))
        return {}
    record, row = next(iter(records(state, "search")), None), st.container(horizontal=True, vertical_alignment="bottom")
    text = row.text_input("Say it in words", placeholder="a ruler", width=420, **kept(f"{key} words")).strip()
    text = text or st.session_state.get(f"{key} name", "").strip()
    if record is None or job.state_of(record) not in (*job.UNDER_WAY, "Finished"):
        _start(state, record, text, row)
    if not (text and words_files.is_ready()):
        return {}
    with st.spinner("Reading your words"):
        found = matches(state, text).index
    if not (count := min(A_SIDE, len(found) // 4)):
        if record and job.state_of(record) in job.UNDER_WAY:
            st.info("The first matches will appear here in about half a minute.")
        return {}
    # Better matches replace these until the user begins to tick, so that nothing unseen is ever saved.
    earlier, held = st.session_state.get(f"{key} shown"), st.session_state.get(f"{key} ticked") == text
    if not (earlier and earlier[0] == text and (held or st.session_state.get(f"{key} save"))):
        unlike = found[len(found) // 2 :]
        st.session_state[f"{key} shown"] = text, len(found), found[:count], unlike[:: len(unlike) // count][:count]
    _, searched, best, others = st.session_state[f"{key} shown"]
    st.markdown(f"**The best matches among {searched:,} images.** Untick those that do not show it.")
    if len(found) > searched:
        st.button(f"Show the best among {len(found):,}", on_click=st.session_state.pop, args=[f"{key} ticked", None])
    ticks = _ticked(state, list(best), True, key, text)
    st.markdown("**These probably lack it.** Tick any that show it, and then press Start.")
    ticks |= _ticked(state, list(others), False, key, text)
    return {
        side: [name for name, ticked in ticks.items() if ticked == (side == "positives")]
        for side in ("positives", "negatives")
    }


def _start(state: Snapshot, record: Record | None, text: str, row: Any) -> None:
    failure = record and record.failure
    label = "Try again" if failure else "Find matching images"
    if row.button(
        label + ("" if words_files.is_ready() else f" ({words_files.SIZE} download)"), icon=":material/search:"
    ):
        if text:
            put_analysis(state.study, Analysis(kind="search", options={"text": text}))
            session.compute_and_redraw(state.study)
        error("Say first what to look for.")
    if failure:
        error(failure)
    st.caption("No image leaves this computer. Or give it a name, press Start, and look for examples yourself.")


def _ticked(state: Snapshot, rows: list[int], proposed: bool, key: str, text: str) -> dict[str, bool]:
    files, ticks = state.dataset.files, {}
    for row, column in zip(rows, places(ACROSS), strict=False):
        column.image(thumbnail(files["image"][row], 400), width="stretch", alt="An image to judge")
        ticks[files["id"][row]] = column.checkbox(
            "Shows it",
            proposed,
            on_change=st.session_state.update,
            args=[{f"{key} ticked": text}],
            **kept(f"{key} {text} {proposed} {row}"),
        )
    return ticks


def stop(state: Snapshot) -> None:
    """The examples are found. What was described is kept for the next search."""
    for record in records(state, "search"):
        put_analysis(state.study, record.analysis, remove=True)
