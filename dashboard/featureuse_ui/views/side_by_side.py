"""The matrix, saliency maps and ℜ next to each other, and how the models differ."""

import numpy as np
import pandas as pd
import streamlit as st

from featureuse.figures.blocks import Chart
from featureuse.study import contrasts
from featureuse.study.analyses.records import records
from featureuse.study.results import Results, results_of
from featureuse.study.settings import Model
from featureuse.study.snapshot import Snapshot
from featureuse.usage import details
from featureuse_ui import session
from featureuse_ui.panels import blocks, matrix, saliency
from featureuse_ui.widgets import choose, choose_many, explained_errors, plain

TAGS = ("task", "backbone", "aggregation", "copies")
IMAGES, FIRST_MODELS = 3, 2


def show() -> None:
    st.title("Side by side")
    state = session.required()
    if not (state.predictions and state.feature_names) or state.pending or "verdicts" in results_of(state).missing:
        session.dead_end("This page needs verdicts.", "results", "Go to the results")
    results = results_of(state)
    names = list(results.audit.verdicts["model"].unique())
    chosen = choose_many("Models", names, names[:FIRST_MODELS], key=f"side by side {names}") or names
    models, verdicts = list(map(state.model, chosen)), results.audit.verdicts
    verdicts = verdicts[verdicts["model"].isin(chosen)]
    left, right = st.columns([3, 2], gap="medium")
    with left:
        prediction, feature = matrix.compact(verdicts)
        cell = verdicts[(verdicts["prediction"] == prediction) & (verdicts["feature"] == feature)].iloc[0]
        st.markdown(f"**{cell['verdict'].capitalize()}.** {plain(cell['finding'])}")
        _resemblance(state, models)
    with right, explained_errors():
        _maps(results, models, cell)
    views = {
        "Where two models differ": _differences,
        "Tags and agreement": _tags,
        "Classes that use each feature": _classes,
    }
    for tab, view in zip(st.tabs(list(views), key="side by side tab", on_change="rerun"), views.values(), strict=True):
        if tab.open:
            with tab, explained_errors():
                view(results, cell)


def _maps(results: Results, models: list[Model], cell: pd.Series) -> None:
    state, target = results.state, cell["prediction"].removeprefix(f"{cell['model']}:")
    _, column, chosen = details.cell(results.question, cell["prediction"], cell["feature"])
    values = pd.Series(column.values, results.question.table.index)[chosen]
    if not (rows := values[state.dataset.files["image"][values.index].notna()].nlargest(IMAGES).index.to_list()):
        st.caption("Saliency maps need images.")
        return
    st.markdown(plain(f"Images with the highest {cell['title']}"))
    saliency.originals(state, rows, IMAGES)
    grid = st.container()
    settings = saliency.controls(state, models, "side by side")
    with grid:
        for model in (one for one in models if target in one.classes):
            saliency.rows_of_maps(state, model, target, rows, *settings, IMAGES)


def _resemblance(state: Snapshot, models: list[Model]) -> None:
    done = [one for one in records(state, "resemblance") if one.model in models and one.blocks]
    for record in done:
        st.markdown(f"**{plain(record.title)}**")
        own = record.blocks or []
        blocks.show(state, own[: 1 + int(np.argmax([isinstance(one, Chart) for one in own]))], record.name)
    if not done and any("gradients" in one.abilities for one in models):
        session.link("adversarial", "Measure ℜ, and its plots will show here")


def _differences(results: Results, cell: pd.Series) -> None:
    first, scores = cell["prediction"], list(results.question.predictions)
    others = [name for name in scores if not name.startswith(f"{cell['model']}:")]
    if not others:
        st.caption("This needs a second model.")
        return
    alike = next((name for name in others if name.partition(":")[2] == first.partition(":")[2]), others[0])
    second = choose(f"Compare {plain(first)} with", others, alike, key=f"against {first}", width=320)
    with st.spinner("Comparing"):
        blocks.show(results.state, contrasts.differences(results, first, second), "differences")


def _tags(results: Results, _: pd.Series) -> None:
    models = results.state.settings.models
    st.caption("Describe the models, to see which choices decide what they use.")
    names = list(dict.fromkeys([*TAGS, *(name for model in models for name in model.tags)]))
    table = pd.DataFrame(
        [{name: model.tags.get(name, "") for name in names} for model in models], [one.name for one in models]
    )
    edited = st.data_editor(table, key=f"tags {table.to_json()}", alt="The models' tags").fillna("")
    if not edited.equals(table):
        with session.changing(results.state.study) as settings:
            for model in (one for one in settings.models if one.name in edited.index):
                model.tags = {name: value.strip() for name, value in edited.loc[model.name].items() if value.strip()}
    if found := contrasts.agreement(results):
        blocks.show(results.state, found, "agreement")
    else:
        st.info("Give at least two models the same value of a tag.")


def _classes(results: Results, _: pd.Series) -> None:
    with st.spinner("Testing every class"):
        found = contrasts.classes_using(results)
    if not found:
        st.caption(f"This is for models with {contrasts.MANY_CLASSES} classes or more.")
    blocks.show(results.state, found, "classes")
