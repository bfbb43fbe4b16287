"""Galleries in which the user marks examples of a concept, or rates images. Neither shows a label or a score."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd
import streamlit as st

from featureuse._base.errors import InputError
from featureuse._base.files import value_hash
from featureuse.data.images import Unreadable, thumbnail
from featureuse.features.options import Examples, Rating
from featureuse.features.ratings import answers
from featureuse.storage.settings import Feature
from featureuse.study.by_example import random_check, teaching_most
from featureuse.study.changes.features import mark_examples, rate, read_as_presence
from featureuse.study.dataset import Dataset
from featureuse.study.features import recipe_of
from featureuse.study.previews import browsing_order
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import job
from featureuse_ui.pointer import scroll_here
from featureuse_ui.widgets import kept, places, plain, warning

PAGE, ACROSS = 12, 4
MARKS = {"Yes": True, "No": False}
UNSURE = "Cannot tell"
CHECK, MARKED = "A random check", "The marked ones"
ENOUGH_RATINGS = 200


def _gallery(
    dataset: Dataset,
    key: str,
    rows: Sequence[int],
    offered: Sequence[str],
    given: Mapping[str, str],
    save: Callable[[str, str | None], None],
) -> None:
    files = dataset.files
    for row, column in zip(rows, places(ACROSS), strict=False):
        name = files["id"][row]
        try:
            column.image(thumbnail(files["image"][row], 400), width="stretch", alt="An image to judge")
        except Unreadable as problem:
            column.caption(plain(problem))
            continue
        image_key = f"{key} {name} {session.undos()}"
        column.pills(
            "Your answer",
            offered,
            default=given.get(name) if given.get(name) in offered else None,
            format_func=plain,
            key=image_key,
            label_visibility="collapsed",
            wrap=True,
            on_change=lambda name=name, image_key=image_key: save(name, st.session_state[image_key]),
        )


def examples(state: Snapshot, feature: Feature) -> None:
    options = recipe_of(state.dataset, feature).options
    assert isinstance(options, Examples)
    given = dict.fromkeys(options.positives, "Yes") | dict.fromkeys(options.negatives, "No")
    part, key = state.features[feature.name], f"examples {feature.name}"
    concept = state.feature_columns.concepts.get(feature.name)
    st.markdown(
        f"Does the image show **{plain(feature.name)}**? So far: {len(options.positives)} yes, "
        f"{len(options.negatives)} no."
    )
    if options.found:
        st.caption("The first marks are the clearest cases of the search that found it. Correct any that are wrong.")
    with st.container():
        if isinstance(part, InputError):
            st.info(plain(part))
        elif concept:
            (warning if concept.poor else st.info)(concept.summary())
        elif job.active(state.study):
            st.info("The images are being described. You can mark some meanwhile.")
        elif st.button("Describe the images", help="The first time, this downloads a pretrained network of 47 MB."):
            session.compute_and_redraw(state.study)
        if options.reading == "chance":
            st.caption("It is read as a graded chance, whose small errors can make a fair model look as if it used it.")
            if st.button("Read it as present or absent", type="primary"):
                read_as_presence(state.study, feature.name)
                session.compute_and_redraw(state.study)
    ids, order = state.dataset.joined.ids, browsing_order(state)
    seen: list[int] = st.session_state.setdefault(f"{key} seen", [])
    fresh = ids[order][~ids[order].isin(given)].index.difference(seen, sort=False)
    choices: dict[str, pd.Index] = {}
    if concept and not isinstance(part, InputError):
        chances = state.feature_columns.chances[feature.name].reindex(fresh).dropna()
        choices["Those that teach it most"] = teaching_most(chances)
        if options.reading == "presence":
            choices[CHECK] = random_check(part.values[feature.name][fresh], ids)
        choices["The most likely"] = chances.sort_values(ascending=False, kind="stable").index
    choices["Other images"] = fresh
    choices[MARKED] = ids.index[ids.isin(given) & state.dataset.files["image"].notna()]

    def turn(title: str) -> None:
        rows = choices[title][: None if title == MARKED else PAGE].to_list()
        st.session_state[f"{key} page"] = title, rows
        seen[:] = [*seen, *rows] if len(fresh) > 2 * PAGE else []

    asked = st.session_state.pop("marking", None)
    if asked in choices or f"{key} page" not in st.session_state:
        turn(asked if asked in choices else next(iter(choices)))
    showing, rows = st.session_state[f"{key} page"]
    with st.container(horizontal=True):
        for title, offered in choices.items():
            st.button(title, on_click=turn, args=[title], disabled=offered.empty)
    st.markdown(
        f"**{showing}.** "
        + ("Answer for every one of them." if showing == CHECK else "Skip any that you cannot judge.")
    )

    def save(name: str, answer: str | None) -> None:
        mark_examples(state.study, feature.name, {name: MARKS.get(answer or "")}, check=showing == CHECK)

    _gallery(state.dataset, key, rows, list(MARKS), given, save)


def ratings(state: Snapshot, feature: Feature) -> None:
    options = recipe_of(state.dataset, feature).options
    assert isinstance(options, Rating)
    given, order = answers(options, state.study.path(options.file)), browsing_order(state)
    given = {name: answer for name, answer in given.items() if answer in (*options.levels, UNSURE)}
    rated = state.dataset.joined.ids[order].isin(given).to_numpy()
    key = f"ratings {feature.name}"
    st.session_state.setdefault(f"{key} page", int(rated.argmin()) // PAGE + 1)
    st.markdown(
        f"Rate **{plain(feature.name)}**. {rated.sum():,} of {len(order):,} images are rated, and only those are "
        f"tested. About {ENOUGH_RATINGS} can reveal a strong reliance. The images come evenly from all labels."
    )
    page = st.number_input("Page", 1, max(-(-len(order) // PAGE), 1), width=150, **kept(f"{key} page"))
    scroll_here(f"top of {value_hash(key)}", page)

    def save(name: str, answer: str | None) -> None:
        rate(state.study, feature.name, {name: answer})

    _gallery(
        state.dataset,
        key,
        order[(page - 1) * PAGE : page * PAGE],
        list(dict.fromkeys([*options.levels, UNSURE])),
        given,
        save,
    )
    st.button(
        "Next page",
        disabled=page * PAGE >= len(order),
        on_click=st.session_state.update,
        args=[{f"{key} page": page + 1}],
    )
