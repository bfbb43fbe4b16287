"""A closed model, known by its scores."""

import pandas as pd
import streamlit as st

from featureuse.data.proposals import propose_id
from featureuse.data.tables import TABLE_SUFFIXES
from featureuse.storage.settings import Model
from featureuse.study.changes.models import score_source
from featureuse.study.dataset import Dataset, table_of
from featureuse.study.model_proposals import class_of, propose_scores, score_sets
from featureuse_ui.panels.model_form.common import last_questions, save
from featureuse_ui.panels.tables import with_header_settled
from featureuse_ui.picker import file_field
from featureuse_ui.widgets import choose, choose_many, kept, plain


def show(dataset: Dataset, key: str, model: Model | None, previous: Model | None, own_table: bool) -> None:
    study, own = dataset.study, model.scores if model else None
    file, table, name = None, None, "model"
    if own_table:
        saved = own.table if own else None
        current = study.path(saved.path) if saved else None
        path = file_field(study, "Table of scores", suffixes=TABLE_SUFFIXES, current=current, **kept(f"{key} file"))
        if path is None:
            return
        file = saved.model_copy() if saved and saved.path == study.stored(path) else with_header_settled(study, path)
        if file is None:
            return
        table, name, key = table_of(study, file), path.stem, f"{key} {path}"
        st.dataframe(table.frame.head(3), hide_index=True, placeholder="", alt="The first rows of the scores")
        start = file.id or propose_id(table.frame, dataset.joined.ids)[0]
        file.id = choose("Id column", list(table.frame.columns), start, **kept(f"{key} id"))
        key = f"{key} {file.id}"
    _, frame, proposed = propose_scores(dataset, table, file.id if file else None)
    if not own and len(sets := score_sets(dataset, proposed)) > 1:
        added = {one.name for one in study.settings().models}
        first = next((place for place, one in enumerate(sets) if one not in added), 0)
        name = st.radio(
            "These are the scores of several models. Add them one by one",
            list(sets),
            first,
            plain,
            horizontal=True,
            **kept(f"{key} set"),
        )
        proposed, key = sets[name], f"{key} {name}"
    numeric = [column for column in frame if pd.api.types.is_numeric_dtype(frame[column])]
    chosen = choose_many(
        "Score columns", numeric, list(own.columns.values()) if own else proposed, **kept(f"{key} columns")
    )
    saved_names = {column: one for one, column in own.columns.items()} if own else {}
    classes = [saved_names.get(column) or class_of(dataset, column) for column in chosen]
    if fields := last_questions(dataset, key, name, classes, model, previous):
        # 'column_2' says nothing in a finding, so a score for one label takes that label's name.
        meant = {one: own[0] for one, own in fields["stands_for"].items() if len(own) == 1}
        if len({meant.get(one, one) for one in classes}) == len(classes):
            classes, fields["tested"] = (
                [meant.get(one, one) for one in names] for names in (classes, fields["tested"])
            )
            fields["stands_for"] = {one: own for one, own in fields["stands_for"].items() if one not in meant}
        save(
            dataset,
            fields | {"scores": score_source(dataset, chosen, classes, file)},
            model,
        )
