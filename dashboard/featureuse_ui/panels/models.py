"""The study's models, each with how well it does."""

from contextlib import suppress
from functools import partial

import pandas as pd
import streamlit as st

from featureuse._base.errors import InputError
from featureuse.data.join import unmatched
from featureuse.evaluation.performance import Performance, ScoreByScore, with_decisions
from featureuse.figures.performance import confusion
from featureuse.models.formats import FORMATS
from featureuse.storage.settings import Model
from featureuse.study import dependencies
from featureuse.study.changes.models import put_model, remove_model
from featureuse.study.columns import Computed
from featureuse.study.dataset import Dataset
from featureuse.study.performance import model_doubts, model_notes, reading_of
from featureuse.study.questions import about_scales
from featureuse.study.snapshot import Snapshot
from featureuse.study.training_rows import held_out, training_note
from featureuse_ui import session
from featureuse_ui.panels import blocks, job, model_check, model_form, questions
from featureuse_ui.panels.model_form.network import show_assumptions, trusted
from featureuse_ui.widgets import chart, download, error, plain, removal, show_table, warning


def show(state: Snapshot) -> None:
    models = state.settings.models
    saved = st.session_state.get("models saved", 0), session.undos()
    for position, model in enumerate(models):
        with st.container(border=True):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**{plain(model.name)}**", width="stretch")
                editing = st.toggle("Change", key=f"change {model.name} {saved}")
                if removal(
                    f"model {model.name}",
                    partial(dependencies.of_removing_model, state.settings, state.names, model.name),
                ):
                    remove_model(state.study, model.name)
                    st.rerun()
            if editing:
                model_form.show(state.dataset, f"model {model.name} {saved}", model, models[:position])
            else:
                _summary(state, model)
    with (
        st.expander("Add another model", icon=":material/add:", key=f"add model {saved}")
        if models
        else st.container(border=True)
    ):
        model_form.show(state.dataset, f"new model {saved}", None, models)
    if state.settings.data.images and not models:
        session.link("training", "No model yet? Train a baseline on these images")


def _summary(state: Snapshot, model: Model) -> None:
    computed = state.models[model.name]
    may_run = True
    if model.network:
        with suppress(InputError):  # a missing file is the model's error too
            may_run = trusted(model.network.with_paths(state.study.path), f"model {model.name}")
    if isinstance(computed, InputError):
        if may_run:
            error(computed)
            if model.network and not job.active(state.study) and st.button("Try again", key=f"retry {model.name}"):
                session.compute_and_redraw(state.study)
        return
    st.caption(plain(f"{_about(model)} {training_note(state.dataset, state.settings, state.groups, model)}"))
    if model.network:
        show_assumptions(model.network)
    if computed.pending.any():
        if job.active(state.study):
            st.info("Its accuracy will show here once it has run. You can go on meanwhile.")
        elif may_run and st.button(f"Run it on {computed.pending.sum():,} images", key=f"run {model.name}"):
            session.compute_and_redraw(state.study)
        return
    blocks.weights_button(state.study, model, f"weights {model.name}")
    for note in model_notes(state, model.name):
        warning(note)
    performance, scores = state.performance[model.name], state.scores[model.name]
    if scores.labels.discrete:
        st.caption(plain(reading_of(model, scores, state.names)))
    for message in model_doubts(state, model.name):
        warning(message)
    questions.ask(state.study, about_scales(state.study, model, scores), compute=False)
    if isinstance(performance, str):
        st.info(plain(performance))
    elif isinstance(performance, ScoreByScore):
        table = performance.table
        table = table if scores.labels.continuous else with_decisions(table, state.decisions[model.name].rules)
        show_table(
            table, f"performance-{model.name}", table.round(dict.fromkeys(table.columns.difference(["Threshold"]), 3))
        )
    else:
        _performance(state, model, performance)
    if model.network and not model.network.removed:
        model_check.show(state, model)
    _unscored(state.dataset, model, computed)


def _about(model: Model) -> str:
    if not (network := model.network):
        return "Its scores can be tested. Saliency maps, attacks and retraining need the model itself."
    name = network.architecture if network.architecture and not network.factory else FORMATS[network.format].title
    size = " x ".join(map(str, network.preprocessing.input_size))
    copies = f", the {network.aggregate} of {network.copies} copies" * (network.copies > 1)
    limit = " Its layers are closed, so it cannot be retrained here." * ("layers" not in model.abilities)
    return f"{name} at {size} pixels{copies}.{limit}"


def _performance(state: Snapshot, model: Model, performance: Performance) -> None:
    if performance.better_order and st.button("Use that order", key=f"reorder {model.name}"):
        put_model(state.study, model.with_classes(performance.better_order), model.name)
        st.rerun()
    numbers, picture = st.columns([2, 3])
    with numbers:
        with st.container(horizontal=True):
            st.metric(
                "Accuracy",
                f"{performance.accuracy:.1%}",
                help="By the highest score. Of a single score, at the decision.",
                width=170,
            )
            st.metric(
                "AUC",
                f"{performance.auc:.3f}",
                help="Averaged over the classes. 0.5 is chance, 1 is perfect.",
                width=170,
            )
        with st.container(horizontal=True):
            st.metric(
                "Balanced accuracy",
                f"{performance.balanced_accuracy:.1%}",
                help="Every label counts equally.",
                width=170,
            )
            st.metric("Samples", f"{performance.n:,}", width=170)
        aucs = pd.DataFrame(
            {"Class": performance.aucs.index.map(state.names.label), "AUC": performance.aucs.to_numpy()}
        )
        st.dataframe(aucs.round(3), hide_index=True, height="auto", alt="Each class's AUC against the rest")
        download(
            "Confusion matrix",
            performance.confusion.reset_index(),
            "confusion",
            type="tertiary",
            key=f"counts {model.name}",
        )
    with picture:
        chart(confusion(performance.confusion), key=f"confusion {model.name}", alt="Confusion matrix")


def _unscored(dataset: Dataset, model: Model, computed: Computed) -> None:
    rows, scored = held_out(dataset, model), computed.values.notna().all(axis=1).to_frame("the scores")
    counts = unmatched(scored[rows], dataset.label_text[rows])
    if total := counts.iloc[:, -1].sum():
        with st.expander(f"{total:,} rows have no score", icon=":material/warning:"):
            show_table(counts, f"unscored-{model.name}")
            if len(computed.problems):
                problems = computed.problems.to_frame("problem").assign(id=dataset.joined.ids)
                show_table(problems[["id", "problem"]], f"problems-{model.name}")
