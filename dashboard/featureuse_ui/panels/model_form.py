"""Adding a model, or changing one."""

from pathlib import Path
from typing import get_args

import pandas as pd
import streamlit as st

from featureuse._base.errors import InputError
from featureuse.data.cells import as_text
from featureuse.data.proposals import is_discrete, matching_label
from featureuse.data.tables import TABLE_SUFFIXES
from featureuse.models.spec import WEIGHT_SUFFIXES, Activation, Preprocessing
from featureuse.study import changes
from featureuse.study.dataset import Dataset, table_of
from featureuse.study.settings import Model, NetworkFile, ScoreColumns, Training
from featureuse_ui import session
from featureuse_ui.panels.tables import with_header_settled
from featureuse_ui.picker import file_field
from featureuse_ui.widgets import choose, choose_many, explained_errors, plain

SOURCES = {"network": "A weights file", "table": "A table of its scores", "data": "Score columns in my data"}
TRAINING = {"none": "None of these rows", "column": "The rows that a column marks", "unknown": "I don't know"}
ACTIVATIONS = {
    "softmax": "One class per image (softmax)",
    "sigmoid": "Several findings (sigmoid)",
    "none": "Raw outputs",
}
MOST_SPLIT_VALUES = 30
MOST_NAMED_SCORES = 12


def show(dataset: Dataset, key: str, model: Model | None, previous: Model | None) -> None:
    """`model` is the one to change. A new one starts from the settings of `previous`."""
    if model:
        source = "network" if model.network else "table" if model.scores and model.scores.table else "data"
    else:
        first = "network" if dataset.data.images else "data" if changes.propose_scores(dataset, None)[1] else "table"
        source = st.radio(
            "What do you have of the model?",
            SOURCES,
            list(SOURCES).index(first),
            SOURCES.__getitem__,
            horizontal=True,
            key=f"{key} source {first}",
        )
    with explained_errors():
        if source == "network":
            _network(dataset, key, model, previous)
        else:
            _scores(dataset, f"{key} {source}", model, previous, own_table=source == "table")


def _network(dataset: Dataset, key: str, model: Model | None, previous: Model | None) -> None:
    study = dataset.study
    if not dataset.data.images:
        raise InputError("A weights file needs images to run on. Choose the image folder above.")
    own = model.network if model else None
    weights = file_field(
        study, "Weights file", f"{key} weights", WEIGHT_SUFFIXES, study.path(own.weights) if own else None
    )
    if weights is None:
        return
    like: NetworkFile | None = own or (previous.network if previous else None)
    recipe = like.preprocessing if like else Preprocessing()
    with st.spinner("Loading the list of architectures"):
        architectures = changes.architecture_names()
    left, right = st.columns(2)
    with left:
        architecture = choose(
            "Architecture",
            [None, *architectures],
            own and own.architecture,
            format_func=lambda name: name or "Find it from the weights",
            key=f"{key} architecture",
        )
    size = right.text_input(
        "Input size", _size(recipe.size), key=f"{key} size", help="As in training: 224, or height x width."
    )
    classes = st.text_input(
        "Class names, in the order of the model's outputs",
        ", ".join(like.classes if like else dataset.labels.names),
        key=f"{key} classes",
        help="Most training tools sort them alphabetically. A wrong order shows in the accuracy.",
    )
    with st.expander("Normalisation, crop and outputs"):
        left, right = st.columns(2)
        mean = left.text_input(
            "Mean", ", ".join(map(str, recipe.mean)), key=f"{key} mean", help="Most models use ImageNet's."
        )
        std = right.text_input("Standard deviation", ", ".join(map(str, recipe.std)), key=f"{key} std")
        crop = left.text_input("Centre crop", _size(recipe.crop), key=f"{key} crop", placeholder="None")
        with right:
            activation = choose(
                "Outputs",
                get_args(Activation),
                like.activation if like else "softmax",
                format_func=ACTIVATIONS.get,
                key=f"{key} activation",
            )
    if named := _name_and_training(dataset, key, weights, model, previous):
        preprocessing = Preprocessing.parse(size, crop, mean, std)
        with st.spinner("Checking that the weights fit"):
            names = classes.split(",") if classes.strip() else []
            network = changes.network_file(study, weights, architecture, names, preprocessing, activation)
        changes.put_model(
            study, Model(name=named[0], trained_on=named[1], network=network), model.name if model else None
        )
        session.compute(study)
        _close()


def _size(size: tuple[int, int] | None) -> str:
    return "x".join(map(str, dict.fromkeys(size or ())))


def _scores(dataset: Dataset, key: str, model: Model | None, previous: Model | None, own_table: bool) -> None:
    study, own = dataset.study, model.scores if model else None
    file, table, path = None, None, Path("model")
    if own_table:
        saved = own.table if own else None
        picked = file_field(
            study, "Table of scores", f"{key} file", TABLE_SUFFIXES, study.path(saved.path) if saved else None
        )
        if picked is None:
            return
        path = picked
        file = saved.model_copy() if saved and saved.path == study.stored(path) else with_header_settled(study, path)
        if file is None:
            return
        table = table_of(study, file)
        st.dataframe(table.frame.head(3), hide_index=True, placeholder="", alt="The first rows of the scores")
    frame = table.frame if table else dataset.frame
    proposed_id, proposed = changes.propose_scores(dataset, table)
    key = f"{key} {path}"
    if file:
        file.id = choose("Id column", list(frame.columns), file.id or proposed_id, key=f"{key} id")
    numeric = [name for name in frame if pd.api.types.is_numeric_dtype(frame[name])]
    chosen = choose_many(
        "Score columns", numeric, list(own.columns.values()) if own else proposed, key=f"{key} columns"
    )
    classes = _classes(dataset, key, chosen, {column: name for name, column in own.columns.items()} if own else {})
    if named := _name_and_training(dataset, key, path, model, previous):
        if not chosen or (file and file.id is None):
            raise InputError("Choose the id column and at least one score column.")
        if len(set(classes)) < len(classes):
            raise InputError(
                "Two score columns stand for the same class. Add each model's columns as a model of its own."
            )
        scores = ScoreColumns(columns=dict(zip(classes, chosen, strict=True)), table=file)
        changes.put_model(
            study, Model(name=named[0], trained_on=named[1], scores=scores), model.name if model else None
        )
        _close()


def _classes(dataset: Dataset, key: str, columns: list[str], saved: dict[str, str]) -> list[str]:
    """The class that each score stands for. Asks only where the names do not tell."""
    labels = dataset.labels.names
    matched = [matching_label(column, labels) for column in columns]
    names = [
        saved.get(column) or label or column.rpartition(":")[2] for column, label in zip(columns, matched, strict=True)
    ]
    if all(matched) or len(columns) > MOST_NAMED_SCORES or not dataset.labels.discrete:
        return names
    with st.container(horizontal=True):
        return [
            choose(
                f"{plain(column)} is the score for",
                labels,
                name if name in labels else None,
                key=f"{key} class {column}",
                placeholder="Choose a label",
                width=220,
            )
            or name
            for column, name in zip(columns, names, strict=True)
        ]


def _name_and_training(
    dataset: Dataset, key: str, path: Path, model: Model | None, previous: Model | None
) -> tuple[str, Training] | None:
    """The form's last questions and its button. None until that is pressed."""
    name = st.text_input("Name of the model", model.name if model else path.stem, key=f"{key} name {path}").strip()
    training = _training(dataset, key, model.trained_on if model else None, previous.trained_on if previous else None)
    if not st.button("Save the changes" if model else "Add this model", type="primary", key=f"{key} save"):
        return None
    if not name or ":" in name:
        raise InputError("Give the model a name, without a colon.")
    if training is None:
        raise InputError('Say which rows the model was trained on. "I don\'t know" is a valid answer.')
    return name, training


def _training(dataset: Dataset, key: str, own: Training | None, previous: Training | None) -> Training | None:
    rows = st.radio(
        "Which rows was the model trained on?",
        TRAINING,
        list(TRAINING).index(own.rows) if own else None,
        TRAINING.__getitem__,
        horizontal=True,
        key=f"{key} training",
        help="They are left out: a model treats images that it has seen differently from new ones.",
    )
    if rows != "column":
        return Training.model_validate({"rows": rows}) if rows else None
    frame = dataset.frame
    values = {
        name: sorted(as_text(frame[name]).dropna().unique())
        for name in frame
        if is_discrete(frame[name]) and frame[name].nunique() <= MOST_SPLIT_VALUES
    }
    trains = {
        name: [value for value in own_values if value.casefold().startswith("train")]
        for name, own_values in values.items()
    }
    like = next((one for one in (own, previous) if one and one.column in values), None)
    left, right = st.columns(2)
    with left:
        column = choose(
            "Column",
            list(values),
            like.column if like else next((name for name in trains if trains[name]), None),
            key=f"{key} split",
        )
    if column is None:
        st.caption("If another file marks the training rows, add it under Tables first.")
        return None
    with right:
        start = like.values if like and like.column == column else trains[column]
        marked = choose_many("Values that mark training rows", values[column], start, key=f"{key} split {column}")
    return Training(rows="column", column=column, values=marked) if marked else None


def _close() -> None:
    st.session_state["models saved"] = st.session_state.get("models saved", 0) + 1
    st.rerun()
