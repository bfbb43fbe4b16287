"""Adding a model, or changing one."""

import streamlit as st

from featureuse.storage.settings import Model
from featureuse.study.dataset import Dataset
from featureuse.study.model_proposals import propose_scores
from featureuse_ui.panels.model_form import ensemble, network, scores
from featureuse_ui.widgets import explained_errors, kept

SOURCES = {
    "network": "The model itself",
    "table": "A table of its scores",
    "data": "Score columns in my data",
    "ensemble": "An ensemble of the models above",
}


def show(dataset: Dataset, key: str, model: Model | None, others: list[Model]) -> None:
    """`model` is the one to change, and `others` are those before it. A new one starts from the last of them."""
    previous = others[-1] if others and not model else None
    if model:
        own_scores = "table" if model.scores and model.scores.table else "data"
        source = "network" if model.network else "ensemble" if model.ensemble else own_scores
    else:
        first = "network" if dataset.data.images else "data" if propose_scores(dataset, None)[2] else "table"
        offered = [name for name in SOURCES if name != "ensemble" or len(others) > 1]
        source = st.radio(
            "What do you have of the model?",
            offered,
            offered.index(first),
            SOURCES.__getitem__,
            horizontal=True,
            **kept(f"{key} source {first}"),
        )
    with explained_errors():
        if source == "network":
            network.show(dataset, key, model, previous)
        elif source == "ensemble":
            ensemble.show(dataset, f"{key} ensemble", model, others)
        else:
            scores.show(dataset, f"{key} {source}", model, previous, own_table=source == "table")
