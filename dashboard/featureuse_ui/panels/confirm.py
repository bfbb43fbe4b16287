"""Second opinions on one cell."""

import streamlit as st

from featureuse.analyses.confirming.edit_choice import OWN_PAIRS
from featureuse.analyses.confirming.stress_test import in_detail, settled_for
from featureuse.answer.cell import Cell
from featureuse.answer.stress import CONFIRMED, stress_of
from featureuse.answer.summary import Summary, summary_about
from featureuse_ui import session
from featureuse_ui.panels import analysis, blocks
from featureuse_ui.widgets import plain


def show(cell: Cell) -> None:
    results = cell.results
    state = results.state
    if not state.settings.data.images:
        st.caption("Confirming a verdict needs the images. Choose their folder under Data and models.")
        return
    model, feature, target = cell.model, cell.feature, cell.target
    nouns = state.names.nouns
    st.subheader(f"Change the image, and watch the {nouns.decision}", anchor=False)
    summary, closed = summary_about(results, cell.prediction), not state.settings.can_run(model)
    if cell.edits:
        _edited(cell, summary, closed)
    else:
        st.markdown(plain(f"No edit here changes “{cell.title}”. You can supply images that you have edited yourself."))
    with st.expander("With your own edited images", expanded=not cell.edits):
        fixed = {"target": target, "edit": OWN_PAIRS, "feature": None}
        asked = ["folder", *["scores"] * closed, "images"]
        analysis.show(
            state,
            "intervention",
            model,
            fixed,
            "Export the images, or use their scores" if closed else "Compare the pairs",
            asked=asked,
        )

    st.subheader("Ask the network's inner layers (TCAV)", anchor=False)
    if "layers" in model.abilities:
        st.markdown(
            plain(f"Our verdict on “{cell.title}”: {cell.verdict['verdict']}, strength {cell.verdict['strength']:.2f}.")
        )
    column = results.question.features[feature]
    analysis.show(
        state,
        "tcav",
        model,
        {"target": target, "feature": feature},
        "Run TCAV",
        asked=["level" if column.kind == "category" else "threshold"],
        advanced=["layer", "images"],
        choices={"level": column.levels},
    )


def _edited(cell: Cell, summary: Summary, closed: bool) -> None:
    """The stress test, for this feature alone, unless a wider one has already tried it."""
    state, stress = cell.results.state, stress_of(cell.results.state)
    rates = stress.of(cell.model.name, summary.score)
    own = rates[rates["edit"] == cell.feature]
    if (
        summary.shown_by_edits(cell.feature) == CONFIRMED
        and "layers" in cell.model.abilities
        and st.button("Next: fix it", type="primary")
    ):
        session.open_cell(*cell.key, "Fix")
    if len(own) and (result := stress.results[own["source"].iloc[0]]).options.feature != cell.feature:
        for how, edited in own.groupby("how", sort=False):
            blocks.show(state, list(in_detail(result, edited, summary.names)), f"confirm {how}")
        return
    fixed = {"feature": cell.feature, "settled_for": settled_for(state.settings)}
    button = "Export the images, or use their scores" if closed else "Measure the effect"
    about = " ".join(edit.description for edit in cell.edits)
    analysis.show(state, "stress_test", cell.model, fixed, button, asked=["scores"] * closed, about=about)
