"""Where a model looks, and what else might be worth testing."""

import numpy as np
import streamlit as st

from featureuse.analyses.discovering.scan import asked_by
from featureuse.answer.wording import reliance
from featureuse.data.names import uncapitalised
from featureuse.data.scores import Score
from featureuse.models import words_files
from featureuse.storage.settings import Model
from featureuse.study.previews import browsing_order
from featureuse.study.results import results_of
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import analysis, saliency
from featureuse_ui.widgets import choose_many, plain


def show() -> None:
    st.title("Discover")
    state = session.required()
    if not (state.settings.data.images and state.settings.models):
        session.dead_end("This page needs images, and a model or its scores.", "data", "Add them")
    model = state.settings.model(session.remembered("model", [one.name for one in state.settings.models], "Model"))
    views = {"Scan": _scan, "Near-copies": _near_copies} | ({"Inside the model": _inside} if model.network else {})
    session.tabs("discover tab", views, state, model)


def _scan(state: Snapshot, model: Model) -> None:
    fixed = asked_by(state.settings)
    if words_files.is_installed() and not words_files.is_ready():
        fixed["names"] = st.checkbox(f"Suggest names of objects too ({words_files.SIZE} download)") or None
    analysis.show(state, "scan", model, fixed, "Look for what I have not tested")


def _near_copies(state: Snapshot, _: Model) -> None:
    analysis.show(state, "near_copies", None, {}, "Find near-copies")


def _inside(state: Snapshot, model: Model) -> None:
    views = {
        "Saliency": _saliency,
        "Concepts": _concepts,
        "Clusters": _clusters,
        "Nearest examples": _nearest,
        "Ideal image": _ideal,
    }
    with st.container(horizontal=True, vertical_alignment="bottom"):
        target = session.remembered("class", model.classes, "Class", format_func=state.names.label)
        view = session.remembered("view", list(views), "View", pills=True)
    views[view](state, model, target)


def _saliency(state: Snapshot, model: Model, target: str) -> None:
    others = [one.name for one in state.settings.models if one.network and one != model and target in one.classes]
    ids, order = state.dataset.joined.ids, np.array(browsing_order(state), int)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        beside = choose_many("Beside the models", others, [], key=f"beside {others}", width=300) if others else []
        typed = st.text_input("Ids of images", placeholder="A sample", width=300).replace(",", " ").split()
        page = st.number_input("Page", 1, max(len(order) // saliency.ACROSS, 1), width=130, disabled=bool(typed))
    with_image = ids.isin(typed) & state.dataset.files["image"].notna()
    rows = (np.flatnonzero(with_image) if typed else order[(page - 1) * saliency.ACROSS :])[: saliency.ACROSS].tolist()
    if not rows:
        st.info("No image has such an id. Separate several with commas.")
    models = [model, *map(state.settings.model, beside)]
    style = saliency.controls(state.dataset, models, "discover")
    saliency.originals(state.dataset, rows)
    for one in models:
        st.markdown(f"**{plain(one.name)}.** {plain(_uses(state, one, target))}")
        saliency.rows_of_maps(state, one, target, rows, style)
    saliency.panel_downloads(state, models, target, rows, style, "discover")
    with st.expander("Can these maps be believed?", key="saliency check"):
        choices = {"methods": saliency.methods_of([model])}
        analysis.show(
            state,
            "saliency_check",
            model,
            {"target": target},
            "Check",
            asked=["methods", "images"],
            advanced=["folder"],
            choices=choices,
        )


def _uses(state: Snapshot, model: Model, target: str) -> str:
    if state.pending or not state.testable or "verdicts" in results_of(state).missing:
        return "It has no verdicts yet."
    if (column := Score(model.name, target).column) not in state.predictions:
        return ""
    results = results_of(state)
    verdicts = results.audit.verdicts[results.audit.verdicts["prediction"] == column]
    return reliance(results.drivers((column,)).table, verdicts, uncapitalised(state.names.label(target)), state.names)


def _concepts(state: Snapshot, model: Model, target: str) -> None:
    analysis.show(
        state, "drsa", model, {"target": target}, "Find concepts", asked=["concepts", "images"], advanced=["layer"]
    )


def _clusters(state: Snapshot, model: Model, target: str) -> None:
    choices = {"method": saliency.methods_of([model])}
    analysis.show(
        state,
        "spray",
        model,
        {"target": target},
        "Find clusters",
        asked=["method", "clusters", "images"],
        choices=choices,
    )


def _nearest(state: Snapshot, model: Model, _: str) -> None:
    examples = state.dataset.joined.ids[browsing_order(state)[:3]]
    st.caption(plain(f"Ids stand under every image, for example {', '.join(examples)}."))
    analysis.show(state, "neighbours", model, {}, "Find them", asked=["image"])


def _ideal(state: Snapshot, model: Model, target: str) -> None:
    analysis.show(state, "maximise", model, {"target": target}, "Draw it", advanced=["channel", "layer"])
