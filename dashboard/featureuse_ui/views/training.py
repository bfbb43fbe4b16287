"""A baseline, and feature use during training."""

from pathlib import Path

import pandas as pd
import streamlit as st

from featureuse._base.errors import InputError
from featureuse.analyses.fixing.checkpoints import checkpoints_in
from featureuse.runner.records import records
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import analysis, fix
from featureuse_ui.picker import path_field


def show() -> None:
    st.title("Training")
    state = session.required()
    if not (state.settings.data.images and state.settings.data.label):
        session.dead_end("This page needs labelled images.", "data", "Choose them")
    session.tabs("training tab", {"A baseline": _baseline, "During training": _checkpoints}, state)
    st.caption("To reduce a model's reliance on a feature, open that cell under Results, and then its tab Fix.")


def _baseline(state: Snapshot) -> None:
    fix.baseline(state)
    if state.settings.models:
        session.link("features", "Choose the features to test")


def _checkpoints(state: Snapshot) -> None:
    if not (any(model.network for model in state.settings.models) and state.settings.features):
        st.info("Add one of the checkpoints as a model, and choose some features. The others are run the same way.")
        return
    model, target = analysis.pick_model(state)
    earlier = (record.analysis.options for record in records(state, "checkpoints") if record.model == model)
    saved = next((options for options in earlier if options["target"] == target), {})
    current = state.study.path(saved["folder"]) if saved else None
    if (folder := path_field("Folder of checkpoints", f"checkpoints {current}", current=current)) is None:
        st.caption("Each feature's strength in each checkpoint of one training run, of this model's architecture.")
        return
    epochs = _epochs(folder, saved.get("epochs") if folder == current else None)
    fixed = {"target": target, "folder": state.study.stored(folder), "epochs": epochs or None}
    analysis.show(state, "checkpoints", model, fixed, "Audit the checkpoints")


def _epochs(folder: Path, saved: dict[str, int] | None) -> dict[str, int]:
    """Those that the user has corrected."""
    read = {file.name: epoch for file, epoch in checkpoints_in(folder, None).items()}
    if not read:
        raise InputError(f"There is no checkpoint in '{folder}'. Check the path.")
    st.caption("The epochs, as read from the names. Double-click one to correct it.")
    table = pd.DataFrame(
        {"File": list(read), "Epoch": pd.array(list((read | (saved or {})).values())[: len(read)], "Int64")}
    )
    edited = st.data_editor(table, hide_index=True, disabled=["File"], width=520, alt="Each checkpoint's epoch")
    return {name: int(epoch) for name, epoch in edited.dropna().to_numpy() if epoch != read[name]}
