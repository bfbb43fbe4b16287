"""Drawing an analysis's result, with the next steps that it offers."""

import io
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import plotly.graph_objects as go
import streamlit as st

from featureuse._base.errors import InputError, checked
from featureuse.figures.blocks import Block, Chart, Offer, Pictures, Table, Text
from featureuse.study import changes, models
from featureuse.study.settings import Model
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.widgets import chart, download, explained_errors, gallery, plain, warning


def show(state: Snapshot, blocks: Sequence[Block], key: str) -> None:
    buttons = None  # neighbouring ones share a row
    for number, block in enumerate(blocks):
        own = f"{key} {number}"
        match block:
            case Text(kind="finding"):
                st.markdown(plain(block.text))
            case Text(kind="heading"):
                st.subheader(plain(block.text), anchor=False)
            case Text(kind="note"):
                st.caption(plain(block.text))
            case Text():
                warning(block.text)
            case Chart():
                _chart(state, block, own)
            case Pictures():
                _pictures(block)
            case Table(shown=True):
                st.dataframe(block.frame.round(3), hide_index=True, placeholder="", alt=block.name)
        if not isinstance(block, Table | Offer):
            buttons = None
            continue
        if buttons is None or (isinstance(block, Table) and block.shown):
            buttons = st.container(horizontal=True, vertical_alignment="center")
        with buttons, explained_errors():
            if isinstance(block, Table):
                download(f"{block.name}.csv", block.frame, block.name, type="tertiary", key=own)
            else:
                _offer(state, block, own)


def _chart(state: Snapshot, block: Chart, key: str) -> None:
    if not any("customdata" in trace for trace in block.figure["data"]):
        chart(go.Figure(block.figure), key=key, alt=block.title)
        return
    event = chart(go.Figure(block.figure), key=key, alt=block.title, on_select="rerun", selection_mode="points")
    st.caption("Click a point to see its image.")
    files = state.dataset.files
    files = files[files["id"].isin([point.get("customdata") for point in event["selection"]["points"]])]
    gallery(files, files["id"].to_list())


def _pictures(block: Pictures) -> None:
    for start in range(0, len(block.files), block.across):
        for column, file, caption in zip(
            st.columns(block.across), block.files[start:], block.captions[start:], strict=False
        ):
            column.image(
                file, caption=plain(caption) or None, width="stretch", alt=caption or "A result of the analysis"
            )


def _offer(state: Snapshot, offer: Offer, key: str) -> None:
    study, details = state.study, offer.details
    if offer.action == "download":
        path = study.path(details["path"])
        if not path.resolve().is_relative_to(study.folder) or not path.exists():
            raise InputError("That file is no longer in the study. Run this again.")
        name = f"{path.name}.zip" if path.is_dir() else details.get("name", path.name)
        st.download_button(
            plain(offer.label), lambda: _content(path), name, on_click="ignore", icon=":material/download:", key=key
        )
    elif offer.action == "feature":
        if st.button(plain(offer.label), key=key, icon=":material/checklist:", type="primary"):
            name = changes.feature_from_examples(study, details["name"], details["positives"], details["negatives"])
            st.session_state.update({"defining": name, "features tab": "Define your own"})
            session.compute(study)
            session.go("features")
    else:
        _model(state, checked(Model, details, "The new model's settings"), offer, key)


def _model(state: Snapshot, model: Model, offer: Offer, key: str) -> None:
    added = next((one for one in state.settings.models if one.network == model.network), None)
    if added is None:
        if st.button(
            plain(offer.label), key=key, icon=":material/add:", type="primary" if offer.proposed else "secondary"
        ):
            models.add_derived(state.study, model, offer.comparison)
            session.compute(state.study)
            st.rerun()
        return
    st.success(plain(f"In the study as '{added.name}'. {state.before_and_after(added)}"), icon=":material/check:")
    weights_button(state, added, key)


def weights_button(state: Snapshot, model: Model, key: str) -> None:
    """Of a model that was trained here."""
    if model.trained_on.also and "layers" in model.abilities:
        content, name = partial(models.as_safetensors, state.study, model), f"{model.name}.safetensors"
        st.download_button(
            "Download its weights", content, name, on_click="ignore", icon=":material/download:", key=key
        )


def _content(path: Path) -> bytes:
    if path.is_file():
        return path.read_bytes()
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for file in sorted(path.iterdir()):
            if not file.is_symlink():
                archive.write(file, file.name)
    return content.getvalue()
