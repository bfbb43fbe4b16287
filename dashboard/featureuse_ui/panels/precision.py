"""The offer of bfloat16, while a long run is still ahead."""

import streamlit as st

from featureuse._base.files import value_hash
from featureuse.study import precision
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.widgets import plain

WORTHWHILE = 0.1  # of the time


def offer(state: Snapshot) -> None:
    trials: dict[str, precision.PrecisionTrial] = st.session_state.setdefault("precision trials", {})
    models = {
        value_hash(str(state.study.folder), one.model_dump_json()): one for one in precision.in_full_precision(state)
    }
    untried = [
        key
        for key, model in models.items()
        if key not in trials and precision.worth_it(state, model, precision.MOST_SAVING)
    ]
    if (
        untried
        and precision.processor_has_bfloat16()
        and st.button("This processor can run faster, with rounded scores. Try that on a few images")
    ):
        with st.spinner("Scoring them both ways. The run goes on meanwhile."):
            trials |= {key: precision.trial(state, models[key]) for key in untried}
        st.rerun()  # to see how far the run has come
    faster = []
    for model, tried in ((model, trials[key]) for key, model in models.items() if key in trials):
        if tried.saving < WORTHWHILE:
            st.markdown(plain(f"“{model.name}” is no faster with rounded scores."))
        elif not precision.worth_it(state, model, tried.saving):
            st.markdown(plain(f"“{model.name}” is now too near its end to gain from rounded scores."))
        else:
            faster.append(model)
            st.markdown(
                plain(
                    f"“{model.name}” scores an image in {tried.saving:.0%} less time with rounded scores (bfloat16). "
                    f"The top class or a decision changes for {tried.changed:,} of {tried.images:,} images, and may "
                    f"for up to {tried.changed_at_most:.0%} of all."
                )
            )
    if not faster:
        return
    st.caption(
        "In a small subgroup, one changed decision can move a rate far. For a page to sign, use the precision in "
        "which the model will run."
    )
    if st.button("Start again with rounded scores"):
        precision.adopt(state.study, faster)
        session.compute_and_redraw(state.study)
