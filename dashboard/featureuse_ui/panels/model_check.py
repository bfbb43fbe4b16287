"""Checking a model's size and normalisation, against the labels or against scores that the user has."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from featureuse._base.files import value_hash
from featureuse.data.tables import TABLE_SUFFIXES
from featureuse.storage.settings import Model
from featureuse.study import preprocessing_search
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.picker import file_field
from featureuse_ui.widgets import explained_errors, plain, show_table


def show(state: Snapshot, model: Model) -> None:
    key = f"check {model.name}"
    # What was found holds for these settings only.
    kept = f"{key} found {value_hash(str(state.study.folder), model.model_dump_json())}"
    with st.expander("Is it set up as in training?", icon=":material/fact_check:"), explained_errors():
        if st.button("Try the usual sizes and normalisations", key=f"{key} labels"):
            with _progress(key) as progress:
                st.session_state[kept] = preprocessing_search.against_labels(
                    state.dataset, model, state.settings.seed, progress
                )
        file = file_field(state.study, "Or a table with a few scores from your own code", f"{key} own", TABLE_SUFFIXES)
        if file and st.button("Compare with my scores", key=f"{key} compare"):
            with _progress(key) as progress:
                st.session_state[kept] = preprocessing_search.against_own_scores(state.dataset, model, file, progress)
        if (found := st.session_state.get(kept)) is None:
            return
        st.markdown(plain(found.finding))
        if found.better and st.button("Use these settings", type="primary", key=f"{key} adopt"):
            preprocessing_search.adopt(state.study, model, found.better)
            session.compute_and_redraw(state.study)
        show_table(found.tried, f"settings-{model.name}", found.tried.round(4))


@contextmanager
def _progress(key: str) -> Iterator[Callable[[str, int, int], None]]:
    place, started = st.empty(), time.monotonic()
    with place.container():
        bar = st.progress(0, "Loading the model")
        st.button("Cancel", key=f"{key} cancel")  # any click ends this run of the page

    def report(step: str, done: int, total: int) -> None:
        left = (time.monotonic() - started) * (total - done + 1) / done
        bar.progress((done - 1) / total, f"{step}: about {left:.0f} s left")

    try:
        yield report
    finally:
        place.empty()
