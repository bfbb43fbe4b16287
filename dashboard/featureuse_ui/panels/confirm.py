"""Second opinions on one cell."""

from typing import Any

import streamlit as st

from featureuse.explain.edits import EDITS
from featureuse.study.results import Results
from featureuse_ui.panels import analysis
from featureuse_ui.widgets import choose, plain

OWN_PAIRS = {"pairs": "My own edited images"}
LIKELY_EDITS = {"patch": "paste_patch", "symmetr": "symmetry", "hue": "hue", "colo": "hue", "bright": "brightness"}


def show(results: Results, cell: dict[Any, Any]) -> None:
    state = results.state
    if not state.settings.data.images:
        st.caption("Confirming a verdict needs the images. Choose their folder under Data and models.")
        return
    model, feature = state.model(cell["model"]), cell["feature"]
    target = cell["prediction"].removeprefix(f"{model.name}:")
    st.subheader("Change the image, and watch the score", anchor=False)
    titles = {name: one.title for name, one in EDITS.items()} | OWN_PAIRS
    likely = next((edit for word, edit in LIKELY_EDITS.items() if word in feature.lower()), None)
    if not likely:
        st.markdown(
            plain(f"No edit here is made for “{cell['title']}”. Only one that changes it can confirm this verdict.")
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
        st.markdown(plain(f"Our verdict on “{cell['title']}”: {cell['verdict']}, strength {cell['strength']:.2f}."))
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
