"""The questions that end every model's form."""

from typing import Any, NoReturn

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.data.proposals import split_columns
from featureuse.evaluation.meaning import partners
from featureuse.evaluation.scales import SCALES
from featureuse.storage.settings import Model, Training
from featureuse.study.changes.models import add_model, change_model
from featureuse.study.dataset import Dataset
from featureuse_ui import session
from featureuse_ui.widgets import choose, choose_many, kept, plain

TRAINING = {"none": "None of these rows", "column": "The rows that a column marks", "unknown": "I don't know"}
AGGREGATES = {"mean": "Their mean", "max": "Their maximum"}
MOST_NAMED_SCORES = 12


def last_questions(
    dataset: Dataset,
    key: str,
    name: str,
    classes: list[str],
    model: Model | None,
    previous: Model | None,
    *,
    trained: bool = True,
) -> dict[str, Any] | None:
    """Fields of the model. None until the form's button is pressed."""
    meanings = _meanings(dataset, key, list(dict.fromkeys(classes)), model)  # saving refuses a repeated one
    name = st.text_input("Name of the model", model.name if model else name, **kept(f"{key} name {name}")).strip()
    training: Training | None = Training()
    if trained:
        training = _training(dataset, key, *(one.trained_on if one else None for one in (model, previous)))
    if not st.button("Save the changes" if model else "Add this model", type="primary", key=f"{key} save"):
        return None
    if not name or ":" in name:
        raise InputError("Give the model a name, without a colon.")
    if training is None:
        raise InputError('Say which rows the model was trained on. "I don\'t know" is a valid answer.')
    return {"name": name, "trained_on": training, **meanings}


def _meanings(dataset: Dataset, key: str, classes: list[str], model: Model | None) -> dict[str, Any]:
    """Which scores are tested, and which labels each stands for. Open only where their names do not tell."""
    labels = dataset.labels.names if dataset.labels.discrete else []
    meant = partners(classes, labels, {})
    unclear = bool(labels and classes) and not all(meant.values())
    with st.expander("What each score stands for, and its scale", expanded=unclear):
        scales: dict[Any, str] = {
            None: "As their values suggest",
            **{name: extent.plural.capitalize() for name, extent in SCALES.items()},
        }
        scale = choose("The scores are", scales, model and model.scale, width=260, **kept(f"{key} scale"))
        tested = [name for name in (model.tested if model else []) if name in classes]
        if len(classes) > 1:
            tested = choose_many(
                "Scores to test", classes, tested, placeholder="All", **kept(f"{key} tested {classes[:20]}")
            )
        open_ones = [
            name for name in classes if not meant[name] or name in tested or (model and name in model.stands_for)
        ]
        shown = classes if len(classes) <= MOST_NAMED_SCORES else open_ones[:MOST_NAMED_SCORES]
        stands_for = {
            name: saved
            for name, saved in (model.stands_for if model else {}).items()
            if name in set(classes) - set(shown)
        }
        with st.container(horizontal=True):
            for name in shown if labels else []:
                chosen = choose_many(
                    f"{plain(name)} is the score for",
                    labels,
                    (model and model.stands_for.get(name)) or meant[name],
                    **kept(f"{key} meaning {name}"),
                    placeholder="One or several labels",
                    width=260,
                )
                if chosen and chosen != meant[name]:
                    stands_for[name] = chosen
    return {"tested": tested, "stands_for": stands_for, "scale": scale}


def _training(dataset: Dataset, key: str, own: Training | None, previous: Training | None) -> Training | None:
    rows = st.radio(
        "Which rows was the model trained on?",
        TRAINING,
        list(TRAINING).index(own.rows) if own else None,
        TRAINING.__getitem__,
        horizontal=True,
        **kept(f"{key} training"),
        help="They are left out: a model treats images that it has seen differently from new ones.",
    )
    if rows != "column":
        return Training.model_validate({"rows": rows}) if rows else None
    values = split_columns(dataset.frame)
    trains = {name: [value for value in values[name] if value.casefold().startswith("train")] for name in values}
    like = next((one for one in (own, previous) if one and one.column in values), None)
    left, right = st.columns(2)
    with left:
        column = choose(
            "Column",
            list(values),
            like.column if like else next((name for name in trains if trains[name]), None),
            **kept(f"{key} split"),
        )
    if column is None:
        st.caption("If another file marks the training rows, add it under Tables first.")
        return None
    with right:
        start = like.values if like and like.column == column else trains[column]
        marked = choose_many("Values that mark training rows", values[column], start, **kept(f"{key} split {column}"))
    return Training(rows="column", column=column, values=marked) if marked else None


def save(dataset: Dataset, fields: dict[str, Any], old: Model | None) -> NoReturn:
    if old:
        change_model(dataset.study, old, fields)
    else:
        add_model(dataset.study, fields)
    if "network" in fields:
        session.compute(dataset.study)
    st.session_state["models saved"] = st.session_state.get("models saved", 0) + 1
    st.rerun()
