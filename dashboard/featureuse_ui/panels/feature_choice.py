"""Ticking columns and built-in scorers, and saying what each feature is."""

import streamlit as st

from featureuse.data.kinds import infer_kind
from featureuse.features.scorers import SCORERS, Scorer
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Feature
from featureuse.study.changes.features import (
    misfit,
    put_feature,
    remove_features,
    scorer_feature,
    set_roles,
    tick_features,
)
from featureuse.study.dataset import Dataset
from featureuse.study.features import kind_of
from featureuse.study.questions import about_images
from featureuse.study.snapshot import Snapshot
from featureuse_ui.panels import questions
from featureuse_ui.panels.columns import KINDS
from featureuse_ui.picker import path_field
from featureuse_ui.widgets import choose, plain, tick_box

ROLES = {"neutral": "No view on it", "wanted": "Should be used", "unwanted": "Should not be used", "control": "Control"}
MOST_TICK_BOXES = 24
FOLDERS = {
    "patch_area": ("Folder of patch masks (optional)", "White patch on black, named like the image."),
    "structures": ("Folder of annotations", "ID_attribute_NAME.png, as in ISIC 2018 task 2."),
}


def show(state: Snapshot) -> None:
    questions.ask(state.study, about_images(state.dataset), compute=False)
    left, right = st.columns(2)
    with left.container(border=True):
        st.subheader("From your tables", anchor=False)
        _columns(state)
    if state.dataset.has_outlines and list(state.dataset.listings) == ["image"]:
        text = (
            "There are no masks, so ${region}s are outlined automatically. What rests on that is marked as estimated."
        )
        left.caption(state.names.nouns.fill(text))
    if state.settings.data.images:
        left.caption("Not listed, as hair or a ruler? Say it in words, under **Define your own**.")
    chosen = {feature.scorer for feature in state.settings.features}
    offered = [scorer for scorer in SCORERS.values() if scorer.name in chosen or not misfit(state.dataset, scorer)]
    for column, family in (
        (left, "Clinical"),
        (right, "Bias"),
        (right, "Any image"),
        (right, "Control"),
        (right, "Colour variants"),
        (left, "Your own"),
    ):
        if scorers := [one for one in offered if one.family == family]:
            with column.container(border=True):
                _family(state, family, scorers)


def _columns(state: Snapshot) -> None:
    data, frame = state.settings.data, state.dataset.frame
    chosen = [one.name for one in state.settings.features if one.scorer is None]
    scores = [
        name
        for one in state.settings.models
        if one.scores and not one.scores.table
        for name in one.scores.columns.values()
    ]
    taken = {*data.label, data.group, data.tables[0].id, *scores}
    offered = list(dict.fromkeys([*(name for name in frame if name not in taken), *chosen]))
    if not offered:
        st.caption("The tables have no other columns. Add a table with, say, age and sex under Data and models.")
    if len(offered) > MOST_TICK_BOXES:
        ticked = st.multiselect("Columns", offered, chosen)
    else:
        ticked = []
        for name in offered:
            if tick_box(plain(name), name in chosen, f"column {name}"):
                ticked.append(name)
    if set(ticked) != set(chosen):
        remove_features(state.study, set(chosen) - set(ticked))
        tick_features(state.study, [Feature(name=name) for name in ticked])
        st.rerun()


def _available(dataset: Dataset, scorer: Scorer) -> bool:
    files = dataset.listings
    return not scorer.needs or "image" in files or (scorer.needs == ("mask",) and "mask" in files)


def _family(state: Snapshot, family: str, scorers: list[Scorer]) -> None:
    chosen = {one.scorer: one for one in state.settings.features if one.scorer}
    with st.container(horizontal=True, vertical_alignment="center"):
        titles = {"Your own": "From installed packages", "Clinical": state.names.nouns.appearance.capitalize()}
        st.subheader(titles.get(family, family), anchor=False, width="stretch")
        if st.button("All", key=f"all {family}"):
            _tick(state, [one for one in scorers if _available(state.dataset, one) and one.name != "structures"], True)
        if st.button("None", key=f"none {family}"):
            _tick(state, scorers, False)
    for scorer in scorers:
        on, available = scorer.name in chosen, _available(state.dataset, scorer)
        about = scorer.description if available else "Needs a folder of images."
        title, about = (plain(state.names.nouns.fill(text)) for text in (scorer.title, about))
        with st.container(gap=None):
            ticked = tick_box(title, on, f"scorer {scorer.name}", disabled=not (on or available), wrap=True)
            st.caption(about)
        if ticked != on:
            _tick(state, [scorer], not on)
        if on and scorer.name in FOLDERS:
            _folder(state.study, chosen[scorer.name], *FOLDERS[scorer.name])


def _tick(state: Snapshot, scorers: list[Scorer], on: bool) -> None:
    present = {feature.scorer: feature.name for feature in state.settings.features}
    if on:
        new = [scorer_feature(state.dataset, scorer.name) for scorer in scorers if scorer.name not in present]
        tick_features(state.study, new)
    else:
        remove_features(state.study, [present[scorer.name] for scorer in scorers if scorer.name in present])
    st.rerun()


def _folder(study: StudyFolder, feature: Feature, label: str, help: str) -> None:
    study, stored = study, feature.options.get("folder")
    path = path_field(label, f"{feature.name} {stored}", current=study.path(str(stored)) if stored else None, help=help)
    if (path and study.stored(path)) != (stored and study.stored(study.path(str(stored)))):
        _change(study, feature, options={"folder": study.stored(path)} if path else {})


def _change(study: StudyFolder, feature: Feature, **fields: object) -> None:
    put_feature(study, feature.model_copy(update=fields), feature.name)
    st.rerun()


def roles(state: Snapshot) -> None:
    st.caption(
        "A feature that should not be used is proposed as a subgroup if it is there or not, and as the "
        "first to edit if "
        "it drives a score. The gate, below the matrix, says whether the reliance on it is small."
    )
    if proposed := {feature.name: feature.proposed_role for feature in state.settings.features if feature.role is None}:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown("Roles marked \\* are proposals. They are your judgement to make.", width="content")
            if st.button("Confirm the proposed roles", icon=":material/check:"):
                set_roles(state.study, proposed)
                st.rerun()
    for feature in state.settings.features:
        if feature.name not in state.errors:
            _role_and_kind(state, feature)


def _role_and_kind(state: Snapshot, feature: Feature) -> None:
    name, role_column, kind_column = st.columns(3, vertical_alignment="center")
    name.markdown(plain(state.names.feature(feature.name) + ("" if feature.role else " *")))
    kind = kind_of(state.dataset, feature) or infer_kind(state.table[feature.name])
    with role_column:
        role = choose(f"Role of {plain(feature.name)}", ROLES, feature.proposed_role, label_visibility="collapsed")
    with kind_column:
        new_kind = choose(
            f"Kind of {plain(feature.name)}",
            KINDS,
            kind,
            label_visibility="collapsed",
            disabled=feature.scorer not in (None, "formula"),
        )
    if role != feature.proposed_role:
        _change(state.study, feature, role=role)
    if new_kind != kind:
        _change(state.study, feature, kind=new_kind)
