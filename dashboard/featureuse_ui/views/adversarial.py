"""Attacks, τ⁰ and ℜ."""

from contextlib import suppress

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.adversarial.methods import ATTACKS
from featureuse.study import contrasts, library
from featureuse.study.analyses.estimates import resemblance_seconds
from featureuse.study.settings import Model
from featureuse.study.snapshot import Snapshot, snapshot
from featureuse_ui import session
from featureuse_ui.panels import analysis, blocks
from featureuse_ui.widgets import choose, explained_errors

SWEEPS = {"seeds": "Seeds", "regularisation": "Regularisation", "size": "Attack size", "modality": "Modality"}
STARTS = {"scratch": "Scratch", "pretrained": "A pretrained ResNet-18"}


def show() -> None:
    st.title("Adversarial examples")
    state = session.required()
    models = {one.name: one for one in state.settings.models if one.network}
    if not (models and state.settings.data.images):
        session.dead_end("This page needs images and a model's own file, not only its scores.", "data", "Add them")
    st.markdown("How small a change turns the model's decision, and does that change look like the other class?")
    with st.container(horizontal=True):
        model = models[choose("Model", list(models), next(iter(models)), width=300)]
        assert model.network
        several = model.network.activation == "sigmoid" and len(model.classes) > 1
        fixed = {"finding": choose("Finding", model.classes, model.classes[0], width=240) if several else None}
    views = {"Attack": _attack, "τ⁰": _tau, "Compare": _compare, "Resemblance ℜ": _resemblance}
    for tab, view in zip(st.tabs(list(views), key="adversarial tab", on_change="rerun"), views.values(), strict=True):
        if tab.open:
            with tab, explained_errors():
                view(state, model, fixed)


def _attack(state: Snapshot, model: Model, fixed: dict[str, str | None]) -> None:
    offered = {name: one for name, one in ATTACKS.items() if one.needs in model.abilities}
    method = st.radio("Attack", offered, format_func=lambda name: offered[name].title, horizontal=True)
    usual = f" Its usual size is {offered[method].size:g}." if offered[method].size else ""
    asked = ["size", "images"] + ["towards"] * (len(model.classes) > 1 and not fixed["finding"])
    analysis.show(
        state,
        "attack",
        model,
        fixed | {"method": method},
        "Attack",
        asked=asked,
        choices={"towards": model.classes},
        about=offered[method].description + usual,
    )


def _tau(state: Snapshot, model: Model, fixed: dict[str, str | None]) -> None:
    analysis.show(state, "tau0", model, fixed, "Measure τ⁰", asked=["pairs"])


def _compare(state: Snapshot, model: Model, fixed: dict[str, str | None]) -> None:
    others = [study for study in library.recent() if study != state.study and study.exists()]
    states = [state]
    for study in (
        st.multiselect("Also from the studies", others, format_func=lambda one: one.folder.name) if others else []
    ):
        with suppress(InputError):
            states.append(snapshot(study))
    if found := contrasts.robustness(states):
        blocks.show(state, found, "robustness")
    else:
        st.info("Run an attack first. Every attack on every model then shows here.")


def _resemblance(state: Snapshot, model: Model, fixed: dict[str, str | None]) -> None:
    sweep = st.radio("Plot against", SWEEPS, format_func=SWEEPS.__getitem__, horizontal=True)

    def estimate(options: object) -> str:
        seconds = resemblance_seconds(state, model.name, options)
        return (
            f"This will take about {seconds / 60:.0f} minutes." if seconds > 100 else "This will take a minute or two."
        )

    analysis.show(
        state,
        "resemblance",
        model,
        fixed | {"sweep": sweep},
        "Measure ℜ",
        asked=["images", "seeds"],
        advanced=["overshoot", "start", "epochs", "decay"],
        choices={"start": STARTS},
        remark=estimate,
    )
