"""Second opinions on one cell."""

import streamlit as st

from featureuse.api import EDITS, Cell
from featureuse_ui.panels import analysis
from featureuse_ui.widgets import choose, plain

OWN_PAIRS = {"pairs": "My own edited images"}


def show(cell: Cell) -> None:
    results = cell.results
    state = results.state
    if not state.settings.data.images:
        st.caption("Confirming a verdict needs the images. Choose their folder under Data and models.")
        return
    model, feature, target, likely = cell.model, cell.feature, cell.target, cell.likely_edit
    st.subheader("Change the image, and watch the score", anchor=False)
    titles = {name: one.title for name, one in EDITS.items()} | OWN_PAIRS

    if not likely:
        st.markdown(
            plain(f"No edit here is made for “{cell.title}”. Only one that changes it can confirm this verdict.")
        )
    edit = choose(
        "Edit", list(titles), likely or "hide_lesion", format_func=titles.get, key=f"edit {feature}", width=300
    )
    about = EDITS[edit].description if edit in EDITS else ""
    closed = not state.runs(model)
    asked = ["folder"] * (edit in OWN_PAIRS) + ["scores"] * closed + ["images"]
    button = "Export the images, or use their scores" if closed else "Measure the effect"
    analysis.show(state, "intervention", model, {"target": target, "edit": edit}, button, asked=asked, about=about)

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
