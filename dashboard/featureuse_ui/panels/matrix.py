"""The matrix with its controls, and which cell is open."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from featureuse.api import LEGEND, Results, findings, matrix, pages, value_hash
from featureuse_ui import session
from featureuse_ui.widgets import chart, choose, download

Key = tuple[str, str]  # a prediction and a feature
BESIDE = {"unfiltered": "Without the filter", "unconditional": "Without conditioning on the label"}
MOST_SCORES, WIDTH = 32, 960


def show(results: Results) -> Key:
    st.header("Verdicts", anchor=False)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        by_strength = st.toggle("Strongest first", key="sort")
        _unconditional_toggle(results)
        least = st.slider("Colour only from strength", 0.0, 0.6, 0.0, 0.05, key="least", width=220)
        shown = _chosen(results, results.audit.verdicts)
    shown = findings.strongest_first(shown) if by_strength else shown
    votes = findings.votes(results.audit) if results.rules.rule == "majority" else None
    selected = clickable(results, shown, least_strength=least, votes=votes)
    st.caption(f"{findings.about_votes(results.rules) if votes else LEGEND} **Click a cell for its evidence.**")
    for name, title in BESIDE.items():
        if (table := results.table(name)) is not None:
            st.markdown(f"**{title}**")
            aligned = shown[["prediction", "feature"]].merge(table, on=["prediction", "feature"])
            for number, part in enumerate(pages(aligned, results.audit.names, WIDTH)):
                figure = matrix(part, results.audit.names, least_strength=least, width=WIDTH)
                chart(figure, key=f"{name} {number}", width="content", alt=title)
            download("CSV", table, name, type="tertiary", key=f"download {name}")
    if results.table("unconditional") is not None:
        st.caption(
            "A feature that is flagged only without conditioning differs between the labels. That is no sign of use."
        )
    return selected


def clickable(results: Results, shown: pd.DataFrame, **drawing: Any) -> Key:
    """Returns the cell that was clicked; at first, the strongest unwanted use."""
    selected: Key | None = st.session_state.get("cell")
    if selected not in set(zip(shown["prediction"], shown["feature"], strict=True)):
        selected = findings.first_cell(shown)
    assert selected

    def open_cell(key: str, cells: list[Key]) -> None:
        if points := st.session_state[key]["selection"]["points"]:
            st.session_state["cell"] = cells[points[0]["point_index"]]

    for part in pages(shown, results.audit.names, WIDTH):
        cells = list(zip(part["prediction"], part["feature"], strict=True))
        key = f"matrix {value_hash(cells, selected)}"
        figure = matrix(part, results.audit.names, selected=selected, width=WIDTH, **drawing)
        clicked = partial(open_cell, key, cells)
        chart(
            figure, key=key, on_select=clicked, selection_mode="points", width="content", alt="The matrix of verdicts"
        )
    return selected


def _unconditional_toggle(results: Results) -> None:
    current = results.state.settings.audit.unconditional
    help = "Shows what a plain test would claim, which ignores the true label."
    if st.toggle("Compare with a plain test", current, help=help) != current:
        session.configure(results.state.study, compute=True, unconditional=not current)


def _chosen(results: Results, verdicts: pd.DataFrame) -> pd.DataFrame:
    names = results.audit.names
    scores, features = (list(verdicts[column].unique()) for column in ("prediction", "feature"))
    with st.popover("Rows and columns", icon=":material/filter_list:"):
        rows = st.multiselect("Features", features, format_func=names.feature, placeholder="All", key="matrix rows")
        usual = "All" if len(scores) <= MOST_SCORES else "The strongest"
        columns = st.multiselect("Scores", scores, format_func=names.score, placeholder=usual, key="matrix columns")
    columns = columns or findings.strongest_scores(verdicts, MOST_SCORES)
    return verdicts[verdicts["prediction"].isin(columns) & verdicts["feature"].isin(rows or features)]


def selectors(results: Results, selected: Key) -> None:
    """The same choice as a click, for the keyboard."""
    question, names = results.question, results.audit.names
    with st.container(horizontal=True):
        prediction = choose("Score", list(question.predictions), selected[0], format_func=names.score, width=320)
        feature = choose("Feature", list(question.features), selected[1], format_func=names.feature, width=320)
    if (prediction, feature) != selected:
        st.session_state["cell"] = prediction, feature
        st.rerun()
