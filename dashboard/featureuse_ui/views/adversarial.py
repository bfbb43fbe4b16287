"""Attacks, τ⁰ and ℜ."""

import streamlit as st

from featureuse.adversarial.methods import ATTACKS
from featureuse.runner.records import at_once
from featureuse.storage import library
from featureuse.storage.settings import Model
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import analysis, blocks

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
        model = models[session.remembered("model", list(models), "Model")]

        fixed = {"finding": session.remembered("class", model.classes, "Finding") if model.has_findings else None}
    views = {"Attack": _attack, "τ⁰": _tau, "Compare": _compare, "Resemblance ℜ": _resemblance}
    session.tabs("adversarial tab", views, state, model, fixed)


def _attack(state: Snapshot, model: Model, fixed: dict[str, str | None]) -> None:
    offered = {name: one for name, one in ATTACKS.items() if one.needs in model.abilities}
    method = session.remembered(
        "attack", list(offered), "Attack", pills=True, format_func=lambda name: offered[name].title
    )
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
    chosen = (
        st.multiselect("Also from the studies", others, format_func=lambda other: other.folder.name) if others else []
    )
    found = at_once(state, "robustness", studies=[str(study.folder) for study in chosen])
    if not blocks.result(state, found, "robustness"):
        st.info("Run an attack first. Every attack on every model then shows here.")


def _resemblance(state: Snapshot, model: Model, fixed: dict[str, str | None]) -> None:
    can_merge = len(model.classes) > 2 and not fixed["finding"]
    offered = [name for name in SWEEPS if name != "modality" or can_merge]
    sweep = session.remembered("sweep", offered, "Plot against", format_func=SWEEPS.__getitem__)

    analysis.show(
        state,
        "resemblance",
        model,
        fixed | {"sweep": sweep},
        "Measure ℜ",
        asked=["images", "seeds"],
        advanced=["overshoot", "start", "epochs", "decay"],
        choices={"start": STARTS},
    )
