"""Several of the study's models as one."""

import streamlit as st

from featureuse.storage.settings import Model
from featureuse.study.changes.models import ensemble_of
from featureuse.study.dataset import Dataset
from featureuse_ui.panels.model_form.common import AGGREGATES, last_questions, save
from featureuse_ui.widgets import choose, choose_many, kept


def show(dataset: Dataset, key: str, model: Model | None, others: list[Model]) -> None:
    own = model.ensemble if model else None
    known = {one.name: one for one in others if not one.ensemble}
    members = choose_many("Members", list(known), own.members if own else list(known), **kept(f"{key} members"))
    aggregate = choose("Combine their scores by", AGGREGATES, own.aggregate if own else "mean", **kept(f"{key} how"))
    ensemble = ensemble_of(dataset.study.settings(), members, aggregate)
    st.caption("A row that any member was trained on is left out.")
    if fields := last_questions(dataset, key, "ensemble", ensemble.classes, model, None, trained=False):
        save(dataset, fields | {"ensemble": ensemble}, model)
