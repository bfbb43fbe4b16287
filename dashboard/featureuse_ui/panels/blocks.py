"""Drawing an analysis's result, with the next steps that it offers."""

import io
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from featureuse._base.errors import InputError
from featureuse.analyses.result import Result, drawn
from featureuse.evaluation.performance import before_and_after, performance_of
from featureuse.figures.blocks import Block, Chart, Grid, Offer, Pictures, Text, jpeg
from featureuse.models.described import loading_lines
from featureuse.storage import library
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Feature, Model
from featureuse.study.changes.configuring import set_groups
from featureuse.study.changes.features import add_found_feature, found_feature
from featureuse.study.changes.models import ProposedModel, add_proposed
from featureuse.study.dataset import Dataset
from featureuse.study.models import as_safetensors
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.widgets import chart, download, explained_errors, gallery, places, plain, save_button, warning


def result(state: Snapshot, found: Result[Any], key: str) -> bool:
    """Whether there was anything to show."""
    show(state, shown := drawn(found), key)
    return bool(shown)


def show(state: Snapshot, blocks: Sequence[Block], key: str) -> None:
    buttons = None  # neighbouring ones share a row
    for number, block in enumerate(blocks):
        block_key = f"{key} {number}"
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
                _chart(state.dataset, block, block_key)
            case Pictures():
                _pictures(block)
            case Grid(shown=True):
                st.dataframe(block.frame.round(3), hide_index=True, placeholder="", alt=block.name)
        if not isinstance(block, Grid | Offer):
            buttons = None
            continue
        if buttons is None or (isinstance(block, Grid) and block.shown):
            buttons = st.container(horizontal=True, vertical_alignment="center")
        with buttons, explained_errors():
            if isinstance(block, Grid):
                download(f"{block.name}.csv", block.frame, block.name, type="tertiary", key=block_key)
            else:
                _offer(state, block, block_key)


def _chart(dataset: Dataset, block: Chart, key: str) -> None:
    if not any(trace.customdata is not None for trace in block.figure.data):
        chart(block.figure, key=key, alt=block.title, width="content" if block.figure.layout.width else "stretch")
        return
    event = chart(block.figure, key=key, alt=block.title, on_select="rerun", selection_mode="points")
    st.caption("Click a point to see its image.")
    files = dataset.files
    files = files[files["id"].isin([point.get("customdata") for point in event["selection"]["points"]])]
    gallery(files, files["id"].to_list())


def _pictures(block: Pictures) -> None:
    for image, caption, column in zip(block.images, block.captions, places(block.across), strict=False):
        column.image(jpeg(image), plain(caption) or None, "stretch", alt=caption or "A result of the analysis")


def _offer(state: Snapshot, offer: Offer, key: str) -> None:
    study = state.study
    match offer.subject:
        case Path() as path:
            if not path.resolve().is_relative_to(study.folder) or not path.is_dir():
                raise InputError("Those files are no longer in the study. Run this again.")
            save_button(
                plain(offer.label), partial(_zipped, path), f"{library.file_stem(offer.file or path.name)}.zip", key=key
            )
        case Feature() as feature:
            _feature(state, feature, offer, key)
        case pd.DataFrame() as groups:
            if st.button(plain(offer.label), key=key, icon=":material/link:", type="primary"):
                set_groups(study, groups)
                session.compute_and_redraw(study)
        case ProposedModel() as proposed:
            _model(state, proposed, offer, key)


def _feature(state: Snapshot, proposed: Feature, offer: Offer, key: str) -> None:
    if (added := found_feature(state.settings, proposed)) is None:
        name = st.text_input(
            "Its name", key=f"{key} name", placeholder="What do you call it?", label_visibility="collapsed", width=260
        )
        if st.button(plain(offer.label), key=key, icon=":material/checklist:", type="primary"):
            name = name.replace(":", " ").strip() or proposed.name
            add_found_feature(state.study, proposed.model_copy(update={"name": name}))
            session.compute_and_redraw(state.study)
        return
    st.markdown(f":material/check: In the study as **{plain(added.name)}**.", width="content")
    if st.button("Next: see what it costs", key=f"{key} results", type="primary"):
        session.go("results")
    if st.button("Correct it with a few ticks", key=f"{key} correct"):
        st.session_state.update({"defining": added.name, "features tab": "Define your own"})
        session.go("features")


def _model(state: Snapshot, proposed: ProposedModel, offer: Offer, key: str) -> None:
    added = next((model for model in state.settings.models if model.network == proposed.model.network), None)
    if added is None:
        if st.button(
            plain(offer.label), key=key, icon=":material/add:", type="primary" if offer.primary else "secondary"
        ):
            add_proposed(state.study, proposed)
            session.compute_and_redraw(state.study)
        return
    scores, change = state.scores, ""
    if added.name in scores and added.derived_from in scores:
        before = scores[str(added.derived_from)].on(scores[added.name].values.notna().all(axis=1).to_numpy())
        change = before_and_after(performance_of(before), performance_of(scores[added.name]))
    st.success(plain(f"In the study as '{added.name}'. {change}"), icon=":material/check:")
    weights_button(state.study, added, key)


def weights_button(study: StudyFolder, model: Model, key: str) -> None:
    """Of a model that was trained here."""
    if model.trained_on.also and "layers" in model.abilities:
        name = f"{library.file_stem(model.name)}.safetensors"
        save_button("Download its weights", partial(as_safetensors, study, model), name, key=key)
        with st.popover("How to load them", type="tertiary", key=f"{key} lines"):
            assert model.network
            st.code(loading_lines(model.network, model.classes, name), "python")


def _zipped(path: Path) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for file in sorted(path.iterdir()):
            if not file.is_symlink():
                archive.write(file, file.name)
    return content.getvalue()
