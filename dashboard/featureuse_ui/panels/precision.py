"""The offer of bfloat16, while a long run is still ahead."""

import streamlit as st

from featureuse._base.files import value_hash
from featureuse.study import precision
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.widgets import plain

WORTHWHILE = 0.1  # of the time


def offer(state: Snapshot) -> None:
    if not (models := precision.could_be_faster(state)):
        return
    kept = f"precision {value_hash(str(state.study.folder), [model.model_dump_json() for model in models])}"
    if kept not in st.session_state:
        if not st.button("This processor can run faster, with rounded scores. Try that on a few images"):
            return
        with st.spinner("Scoring them both ways"):
            st.session_state[kept] = [precision.trial(state, model) for model in models]
    faster = []
    for model, tried in zip(models, st.session_state[kept], strict=True):
        if tried.saving < WORTHWHILE:
            st.markdown(plain(f"“{model.name}” is no faster in bfloat16."))
            continue
        faster.append(model)
        st.markdown(
            plain(
                f"“{model.name}” takes {tried.saving:.0%} less time in bfloat16. The top class or a decision changes "
                f"for {tried.changed:,} of {tried.images:,} images."
            )
        )
    if faster and st.button("Use bfloat16", help="For a page to sign, use the precision in which the model will run."):
        for model in faster:
            precision.adopt(state.study, model)
        session.compute_and_redraw(state.study)
