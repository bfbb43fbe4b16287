"""Choosing the features to test."""

import streamlit as st

from featureuse.data.kinds import infer_kind
from featureuse.features.scorers import SCORERS
from featureuse.study import changes
from featureuse.study.dataset import FILE_KINDS
from featureuse.study.settings import Feature
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.widgets import choose, error, plain

ROLES = {None: "No view on it", "wanted": "Should be used", "unwanted": "Should not be used", "control": "Control"}
KINDS = {
    "numeric": "A number",
    "ordinal": "Ordered levels",
    "category": "Categories",
    "angle": "An angle, 0 to 360°",
    "angle:180": "A direction, 0 to 180°",
}
MOST_TICK_BOXES = 24


def show() -> None:
    st.title("Features")
    state = session.required()
    if not (state.settings.data.tables and state.settings.data.label):
        session.dead_end("The study has no labelled data yet.", "data", "Choose data and models")
    st.markdown("Tick everything that the model might rely on, rightly or wrongly.")
    left, right = st.columns(2, border=True)
    with left:
        st.subheader("From your tables", anchor=False)
        _columns(state)
    with right:
        st.subheader("Measured for you", anchor=False)
        _scorers(state)
    if not state.settings.features:
        return
    if not state.settings.models:
        session.dead_end("The study has no model yet.", "data", "Add a model")
    for feature in state.settings.features:
        if message := state.errors.get(feature.name):
            error(f"{feature.name}: {message}")
    with st.expander("Say which features should not be used, or change how one is read"):
        st.caption(
            "Results list unwanted use first. Numbers that only name something, such as a clinic, are categories."
        )
        for feature in state.settings.features:
            if feature.name not in state.errors:
                _role_and_kind(state, feature)
    if st.button("Run the tests", type="primary", icon=":material/play_arrow:"):
        session.compute_if_slow(state.study)
        session.go("results")


def _toggle(state: Snapshot, feature: Feature, on: bool) -> None:
    with session.changing(state.study) as settings:
        others = [one for one in settings.features if one.name != feature.name]
        changes.keep_features(settings, [*others, feature] if on else others)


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
            if st.checkbox(plain(name), name in chosen):
                ticked.append(name)
    if set(ticked) != set(chosen):
        with session.changing(state.study) as settings:
            kept = [one for one in settings.features if one.scorer or one.name in ticked]
            names = {one.name for one in kept}
            changes.keep_features(settings, [*kept, *(Feature(name=name) for name in ticked if name not in names)])


def _scorers(state: Snapshot) -> None:
    chosen = {one.scorer: one for one in state.settings.features if one.scorer}
    for scorer in SCORERS.values():
        lacking = [FILE_KINDS[kind] for kind in scorer.needs if kind not in state.dataset.listings]
        on = scorer.name in chosen
        about = f"Needs a folder of {' and '.join(lacking)}." if lacking else scorer.description
        if (
            st.checkbox(f"{scorer.title}  \n:gray[:small[{about}]]", on, disabled=bool(lacking) and not on, wrap=True)
            != on
        ):
            _toggle(state, chosen.get(scorer.name) or changes.scorer_feature(state.dataset, scorer.name), not on)


def _role_and_kind(state: Snapshot, feature: Feature) -> None:
    name, role_column, kind_column = st.columns(3, vertical_alignment="center")
    scorer = SCORERS.get(feature.scorer or "")
    name.markdown(plain(scorer.title if scorer else feature.name))
    kind = feature.kind or (scorer.kind if scorer else infer_kind(state.dataset.column(feature.name)))
    with role_column:
        role = choose(
            f"Role of {plain(feature.name)}",
            list(ROLES),
            feature.role,
            format_func=ROLES.get,
            label_visibility="collapsed",
        )
    with kind_column:
        new_kind = choose(
            f"Kind of {plain(feature.name)}",
            list(KINDS),
            kind,
            format_func=lambda one: KINDS.get(one, one),
            label_visibility="collapsed",
            disabled=scorer is not None,
        )
    if (role, new_kind) != (feature.role, kind):
        changed = feature.model_copy(update={"role": role, "kind": feature.kind if new_kind == kind else new_kind})
        with session.changing(state.study) as settings:
            settings.features = [changed if one.name == feature.name else one for one in settings.features]
