"""Several of the study's models as one."""

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.study.dataset import Dataset
from featureuse.study.settings import Model
from featureuse_ui.panels.model_form.common import AGGREGATES, last_questions, save
from featureuse_ui.widgets import choose, choose_many


def show(dataset: Dataset, key: str, model: Model | None, others: list[Model]) -> None:
    own = model.ensemble if model else None
    known = {one.name: one for one in others if not one.ensemble}
    members = choose_many("Members", list(known), own.members if own else list(known), key=f"{key} members")
    aggregate = choose(
        "Combine their scores by",
        list(AGGREGATES),
        own.aggregate if own else "mean",
        format_func=AGGREGATES.get,
        key=f"{key} how",
    )
    chosen = [known[name] for name in members if name in known]
    if len(chosen) < 2:
        raise InputError("Choose at least two members.")
    classes = [name for name in chosen[0].classes if all(name in one.classes for one in chosen)]
    if not classes:
        raise InputError("These models have no class in common. Give the same class the same name in each.")
    st.caption("A row that any member was trained on is left out.")
    if fields := last_questions(dataset, key, "ensemble", classes, model, None, trained=False):
        ensemble = {"members": [one.name for one in chosen], "classes": classes, "aggregate": aggregate}
        save(dataset, fields | {"ensemble": ensemble}, model)
