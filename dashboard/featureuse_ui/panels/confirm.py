"""Second opinions on one cell."""

from functools import partial

import streamlit as st

from featureuse.analyses.confirming.edit_choice import OWN_PAIRS, edit_title
from featureuse.answer.cell import Cell
from featureuse.explain.edits import EDITS
from featureuse.runner.records import records
from featureuse_ui import session
from featureuse_ui.panels import analysis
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
    if not cell.edits:
        st.markdown(plain(f"No edit here changes “{cell.title}”. You can supply images that you have edited yourself."))
    offered = [*(edit.name for edit in cell.edits), OWN_PAIRS]
    edit = session.remembered("edit", offered, "Edit", format_func=partial(edit_title, nouns=nouns))
    closed = not state.settings.can_run(model)
    asked = [name for name, needed in {"folder": edit == OWN_PAIRS, "scores": closed, "images": True}.items() if needed]
    button = "Export the images, or use their scores" if closed else "Measure the effect"
    fixed = {"target": target, "edit": edit, "feature": None if edit == OWN_PAIRS else feature}
    analysis.show(
        state, "intervention", model, fixed, button, asked=asked, about=EDITS[edit].description if edit in EDITS else ""
    )
    confirmed = any(
        one.result and one.model == model and one.analysis.options.get("feature") == feature
        for one in records(state, "intervention")
    )
    if confirmed and "layers" in model.abilities and st.button("Next: fix it", type="primary"):
        session.open_cell(*cell.key, "Fix")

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
