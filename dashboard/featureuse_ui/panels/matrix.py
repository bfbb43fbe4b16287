"""The matrix with its controls, and which cell is open."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from featureuse._base.files import value_hash
from featureuse.answer import findings
from featureuse.answer.assembly import with_edits
from featureuse.figures.matrix import EDITED_LEGEND, LEGEND, matrix, pages
from featureuse.study.results import Results
from featureuse.usage.ranking import strongest_first, strongest_scores
from featureuse_ui import session
from featureuse_ui.widgets import chart, download

CLICKED = "clicked cell"
MOST_SCORES, WIDTH = 28, 890  # the width is what a window of 1280 pixels leaves


def show(results: Results, model: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header("The evidence", anchor=False, width="stretch")
        session.link("cell", "Open a cell by name", ":material/keyboard:")
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        shown = with_edits(results, results.with_drivers(_chosen(results, model)))
        by_strength = st.toggle("Strongest first", key="sort")
        _unconditional_toggle(results)
        least = st.slider("Colour only from strength", 0.0, 0.6, 0.0, 0.05, key="least", width=200)
    shown = strongest_first(shown) if by_strength else shown
    votes = findings.votes(results.audit) if results.rules.rule == "majority" else None
    legend = findings.about_votes(results.rules) if votes else LEGEND
    st.caption(f"**Click a cell to open it.** {legend} {EDITED_LEGEND if shown['edited'].any() else ''}")
    clickable(results, shown, lambda *cell: st.session_state.update({CLICKED: cell}), least_strength=least, votes=votes)
    for name, title in findings.BESIDE.items():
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


def clickable(results: Results, shown: pd.DataFrame, on_click: Callable[[str, str], None], **drawing: Any) -> None:
    """`on_click` gets the prediction and the feature."""

    def clicked(key: str, cells: list[tuple[str, str]]) -> None:
        for point in st.session_state[key]["selection"]["points"][:1]:
            on_click(*cells[point["point_index"]])

    for part in pages(shown, results.audit.names, WIDTH):
        cells = list(zip(part["prediction"], part["feature"], strict=True))
        key = f"matrix {value_hash(cells, drawing.get('selected'))}"
        figure = matrix(part, results.audit.names, width=WIDTH, **drawing)
        events = {"on_select": partial(clicked, key, cells), "selection_mode": "points"}
        chart(figure, key=key, width="content", alt="The matrix of verdicts", **events)


def follow_click() -> None:
    """Before the page is drawn again for nothing."""
    if clicked := st.session_state.pop(CLICKED, None):
        session.open_cell(*clicked)


def _unconditional_toggle(results: Results) -> None:
    current = results.state.settings.audit.unconditional
    help = "Shows what a plain test would claim, which ignores the true label."
    if st.toggle("Compare with a plain test", current, help=help) != current:
        session.configure(results.state.study, compute=True, unconditional=not current)


def _chosen(results: Results, model: str) -> pd.DataFrame:
    names, verdicts = results.audit.names, results.audit.verdicts
    scores, features = (list(verdicts[column].unique()) for column in ("prediction", "feature"))
    with st.popover("Rows and columns", icon=":material/filter_list:"):
        rows = st.multiselect("Features", features, format_func=names.feature, placeholder="All", key="matrix rows")
        usual = "All" if len(scores) <= MOST_SCORES else f"Those of {model}"
        columns = st.multiselect("Scores", scores, format_func=names.score, placeholder=usual, key="matrix columns")
    columns = columns or strongest_scores(
        verdicts[(verdicts["model"] == model) | (len(scores) <= MOST_SCORES)], MOST_SCORES
    )
    return verdicts[verdicts["prediction"].isin(columns) & verdicts["feature"].isin(rows or features)]
