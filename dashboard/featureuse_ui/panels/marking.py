"""Galleries in which the user marks examples of a concept, or rates images. Neither shows a label or a score."""

from collections.abc import Callable, Mapping, Sequence

import streamlit as st

from featureuse._base.errors import InputError
from featureuse._base.files import value_hash
from featureuse.data.images import Unreadable, thumbnail
from featureuse.features.options import Examples, Rating
from featureuse.features.ratings import read_ratings
from featureuse.storage.settings import Feature
from featureuse.study.changes.features import mark_examples, rate
from featureuse.study.dataset import Dataset
from featureuse.study.features import recipe_of
from featureuse.study.previews import browsing_order
from featureuse.study.snapshot import Snapshot
from featureuse_ui import session
from featureuse_ui.panels import job
from featureuse_ui.pointer import scroll_here
from featureuse_ui.widgets import places, plain, warning

PAGE, ACROSS = 12, 4
MARKS = {"Yes": True, "No": False}
UNSURE = "Cannot tell"
ENOUGH_RATINGS = 200


def _gallery(
    dataset: Dataset,
    key: str,
    rows: Sequence[int],
    answers: Sequence[str],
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
            answers,
            default=given.get(name) if given.get(name) in answers else None,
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
        f"Does the image show **{plain(feature.name)}**? Mark the clear cases. So far: {len(options.positives)} yes, "
        f"{len(options.negatives)} no. Marked images, and others of their {state.names.nouns.subject}, stay out of "
        "this feature's test."
    )
    if options.found:
        st.caption("The first marks are the clearest cases of the search that found it. Correct any that are wrong.")
    with st.container():
        if isinstance(part, InputError):
            st.info(plain(part))
        elif concept:
            (warning if concept.poor else st.success)(concept.summary())
        elif job.active(state.study):
            st.info("The images are being described. You can mark some meanwhile.")
        elif st.button("Describe the images", help="The first time, this downloads a pretrained network of 47 MB."):
            session.compute_and_redraw(state.study)
    ids, order = state.dataset.joined.ids, browsing_order(state)
    seen: list[int] = st.session_state.setdefault(f"{key} seen", [])
    fresh = ids[order][~ids[order].isin(given)].index.difference(seen, sort=False)
    choices = {"Other images": fresh}
    if concept and not isinstance(part, InputError):
        chances = part.values[feature.name][fresh].dropna()
        choices["The least certain"] = (chances - 0.5).abs().sort_values(kind="stable").index
        choices["The most likely"] = chances.sort_values(ascending=False, kind="stable").index
    choices["The marked ones"] = ids.index[ids.isin(given) & state.dataset.files["image"].notna()]

    def turn(title: str) -> None:
        rows = choices[title][: None if title == "The marked ones" else PAGE].to_list()
        st.session_state[f"{key} rows"] = rows
        seen[:] = [*seen, *rows] if len(fresh) > 2 * PAGE else []

    if f"{key} rows" not in st.session_state:
        turn("Other images")
    with st.container(horizontal=True):
        for title, rows in choices.items():
            st.button(title, on_click=turn, args=[title], disabled=rows.empty)

    def save(name: str, answer: str | None) -> None:
        mark_examples(state.study, feature.name, {name: MARKS.get(answer or "")})

    _gallery(state.dataset, key, st.session_state[f"{key} rows"], list(MARKS), given, save)


def ratings(state: Snapshot, feature: Feature) -> None:
    options = recipe_of(state.dataset, feature).options
    assert isinstance(options, Rating)
    given, order = read_ratings(state.study.path(options.file)), browsing_order(state)
    given = {name: answer for name, answer in given.items() if answer in (*options.levels, UNSURE)}
    rated = state.dataset.joined.ids[order].isin(given).to_numpy()
    key = f"ratings {feature.name}"
    st.session_state.setdefault(f"{key} page", int(rated.argmin()) // PAGE + 1)
    st.markdown(
        f"Rate **{plain(feature.name)}**. {rated.sum():,} of {len(order):,} images are rated, and only those are "
        f"tested. About {ENOUGH_RATINGS} can reveal a strong reliance. The images come evenly from all labels."
    )
    page = st.number_input("Page", 1, max(-(-len(order) // PAGE), 1), key=f"{key} page", width=150)
    scroll_here(f"top of {value_hash(key)}", page)

    def save(name: str, answer: str | None) -> None:
        rate(state.study, options.file, {name: answer})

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
