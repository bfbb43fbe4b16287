"""A closed model, known by its scores."""

from collections import Counter

import pandas as pd
import streamlit as st

from featureuse._base.errors import InputError
from featureuse.data.proposals import matching_label
from featureuse.data.tables import TABLE_SUFFIXES
from featureuse.study import models
from featureuse.study.dataset import Dataset, table_of
from featureuse.study.settings import Model, ScoreColumns
from featureuse_ui.panels.model_form.common import last_questions, save
from featureuse_ui.panels.tables import with_header_settled
from featureuse_ui.picker import file_field
from featureuse_ui.widgets import choose, choose_many


def show(dataset: Dataset, key: str, model: Model | None, previous: Model | None, own_table: bool) -> None:
    study, own = dataset.study, model.scores if model else None
    file, table, name = None, None, "model"
    if own_table:
        saved = own.table if own else None
        path = file_field(
            study, "Table of scores", f"{key} file", TABLE_SUFFIXES, study.path(saved.path) if saved else None
        )
        if path is None:
            return
        file = saved.model_copy() if saved and saved.path == study.stored(path) else with_header_settled(study, path)
        if file is None:
            return
        table, name, key = table_of(study, file), path.stem, f"{key} {path}"
        st.dataframe(table.frame.head(3), hide_index=True, placeholder="", alt="The first rows of the scores")
    frame = table.frame if table else dataset.frame
    proposed_id, proposed = models.propose_scores(dataset, table)
    if file:
        file.id = choose("Id column", list(frame.columns), file.id or proposed_id, key=f"{key} id")
    numeric = [column for column in frame if pd.api.types.is_numeric_dtype(frame[column])]
    chosen = choose_many(
        "Score columns", numeric, list(own.columns.values()) if own else proposed, key=f"{key} columns"
    )
    saved_names = {column: one for one, column in own.columns.items()} if own else {}
    classes = [
        saved_names.get(column) or matching_label(column, dataset.labels.findings) or column.rpartition(":")[2]
        for column in chosen
    ]
    if repeated := [one for one, count in Counter(classes).items() if count > 1]:
        raise InputError(f"Two columns are scores for '{repeated[0]}'. Add each model's columns as a model of its own.")
    if fields := last_questions(dataset, key, name, classes, model, previous):
        if not chosen or (file and file.id is None):
            raise InputError("Choose the id column and at least one score column.")
        # 'column_2' says nothing in a finding, so a score for one label takes that label's name.
        meant = {one: own[0] for one, own in fields["stands_for"].items() if len(own) == 1}
        if len({meant.get(one, one) for one in classes}) == len(classes):
            classes, fields["tested"] = (
                [meant.get(one, one) for one in names] for names in (classes, fields["tested"])
            )
            fields["stands_for"] = {one: own for one, own in fields["stands_for"].items() if one not in meant}
        save(
            dataset,
            fields | {"scores": ScoreColumns(columns=dict(zip(classes, chosen, strict=True)), table=file)},
            model,
        )
