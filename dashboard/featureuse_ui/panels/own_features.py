"""The features that the user defined, and the frame around each way to define one."""

from functools import partial

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.features.scorers import DEFINABLE
from featureuse.storage.settings import Feature
from featureuse.study import dependencies
from featureuse.study.changes.features import add_feature, defined, remove_features
from featureuse.study.features import recipe_of
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import definitions, marking, measured, words
from featureuse_ui.widgets import explained_errors, kept, plain, removal

FORMS = {
    "color": definitions.color,
    "region": definitions.region,
    "object": definitions.coco_object,
    "examples": lambda state, saved, key: saved or words.form(state, saved, key),
    "rating": definitions.rating,
    "formula": definitions.formula,
}
GALLERIES = {"examples": marking.examples, "rating": marking.ratings}


def show(state: Snapshot) -> None:
    own = [one for one in state.settings.features if one.scorer in DEFINABLE]
    for feature in own:
        with st.container(border=True):
            _saved(state, feature)
    if any(one.name == st.session_state.get("defining") for one in own):
        return
    key = f"new feature {_version()}"
    way = st.segmented_control(
        "A new feature from", DEFINABLE, format_func=lambda one: DEFINABLE[one].title, **kept(key)
    )
    if way is None:
        st.markdown("\n".join(f"- **{one.title}.** {one.description}" for one in DEFINABLE.values()))
        return
    st.caption(DEFINABLE[way].description)
    _form(state, Feature(name="", scorer=way), f"{key} {way}")


def unsaved() -> bool:
    """Whether a new feature has been started, or a saved one changed in its form."""
    way = st.session_state.get(key := f"new feature {_version()}")
    typed = any(st.session_state.get(f"{key} {way} {part}") for part in ("name", "words"))
    started = typed or way not in (None, *GALLERIES)
    return started or st.session_state.get("changed draft") == _version()


def _version() -> str:
    """Part of each form's key, so that it starts afresh after a save or an Undo."""
    return f"{st.session_state.get('features saved', 0)} {session.undos()}"


def _saved(state: Snapshot, feature: Feature) -> None:
    way, is_open = str(feature.scorer), st.session_state.get("defining") == feature.name
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{plain(feature.name)}** :gray[{DEFINABLE[way].title}]", width="stretch")
        if st.button("Close" if is_open else "Go on" if way in GALLERIES else "Change", key=f"open {feature.name}"):
            _open(None if is_open else feature.name)
        if removal(
            f"feature {feature.name}",
            partial(dependencies.of_removing_feature, state.settings, state.names, feature.name),
        ):
            remove_features(state.study, [feature.name])
            st.rerun()
    if is_open and way in GALLERIES:
        with st.expander("Change its name" + (" or its answers" if way == "rating" else ""), type="compact"):
            _form(state, feature, f"feature {feature.name} {_version()}")
        GALLERIES[way](state, feature)
    elif is_open:
        _form(state, feature, f"feature {feature.name} {_version()}")


def _open(name: str | None) -> None:
    st.session_state.update({"defining": name, "features saved": st.session_state.get("features saved", 0) + 1})
    st.rerun()


def _differs(state: Snapshot, draft: Feature, saved: Feature) -> bool:
    """A form spells out the settings that a saved feature leaves at their defaults."""
    first, second = (recipe_of(state.dataset, feature).options for feature in (draft, saved))
    return draft.name != saved.name or first != second


def _form(state: Snapshot, feature: Feature, key: str) -> None:
    way = str(feature.scorer)
    if way != "formula":
        state.dataset.require("image", DEFINABLE[way].title)
    top, messages = st.container(horizontal=True, vertical_alignment="bottom"), st.container()
    name = top.text_input("Name of the feature", feature.name, width=420, **kept(f"{key} name")).strip()
    options = FORMS[way](state, feature.options, key)
    if options is None:
        return
    name = name or st.session_state.get(f"{key} words", "").strip()
    draft = defined(state.dataset, feature.model_copy(update={"name": name, "options": options}))
    if (
        feature.name
        and name != feature.name
        and (resting := dependencies.resting_on(state.settings, state.names, [feature.name]))
    ):
        messages.caption(plain(f"These will follow the new name: {', '.join(resting)}."))
    if feature.name:
        st.session_state["changed draft"] = _differs(state, draft, feature) and _version()
    if way == "formula":
        measured.formula_preview(state, draft)
    elif way not in GALLERIES:
        measured.sample_preview(state, draft, key)
    if options.get("positives") and not feature.name:  # the button follows the images that are to be ticked
        top, messages = st.container(), st.container()
    label = "Start" if way in GALLERIES and not feature.name else "Save the feature"
    if not top.button(label, type="primary", key=f"{key} save"):
        return
    with messages, explained_errors():
        if ":" in name:
            raise InputError("A colon marks a model's score. Give the feature a name without one.")
        with state.study.editing():
            add_feature(state.study, draft, feature.name or None)
            words.stop(state)
        if way == "examples":
            session.compute(state.study)
        _open(name if way in GALLERIES else None)
