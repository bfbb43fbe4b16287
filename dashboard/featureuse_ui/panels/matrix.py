"""The matrix with its controls, and which cell is open."""

from typing import Any

import pandas as pd
import streamlit as st

from featureuse._base.files import value_hash
from featureuse.figures.matrix import matrix
from featureuse.independence.methods import TESTS
from featureuse.study.findings import by_prominence
from featureuse.study.results import Results
from featureuse.usage.verdicts import USED
from featureuse_ui import session
from featureuse_ui.widgets import chart, choose, download

Cell = tuple[str, str]
LEGEND = (
    ":orange[**▲**] used: a higher score where the feature is higher · :blue[**▼**] used: a lower score · "
    ":violet[**◆**] used, by category or in no one direction · **–** no evidence · **n/a** not testable. "
    "The number is the strength, from 0 to 1. **Click a cell for its evidence.**"
)
BESIDE = {"unfiltered": "Without the filter", "unconditional": "Without conditioning on the label"}
MOST_SCORES = 32


def show(results: Results) -> Cell:
    verdicts = results.audit.verdicts
    st.header("Verdicts", anchor=False)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        by_strength = st.toggle("Strongest first", key="sort")
        _unconditional_toggle(results)
        least = st.slider("Colour only from strength", 0.0, 0.6, 0.0, 0.05, key="least", width=220)
    shown = _shown(verdicts, by_strength)
    selected = _selected(verdicts)
    ticks = _ticks(results) if results.rules.rule == "majority" else None
    beside = {name: table for name in BESIDE if (table := results.table(name)) is not None}
    side_by_side = len(beside) == 1 and shown["prediction"].nunique() <= 8
    width = 470 if side_by_side else 960
    places = st.columns(2) if side_by_side else [st.container() for _ in range(1 + len(beside))]
    with places[0]:
        if beside:
            st.markdown("**The verdicts**")
        _clickable(shown, selected, least_strength=least, ticks=ticks, width=width)
    for place, (name, table) in zip(places[1:], beside.items(), strict=True):
        with place:
            st.markdown(f"**{BESIDE[name]}**")
            aligned = shown[["prediction", "feature", "title"]].merge(table, on=["prediction", "feature"])
            chart(matrix(aligned, least_strength=least, width=width), key=name, width="content", alt=BESIDE[name])
            download("CSV", table, name, type="tertiary", key=f"download {name}")
    if ticks:
        order = ", ".join(TESTS[name].title for name in results.rules.tests)
        st.caption(
            f"A mark per test, in the order {order}: ✓ finds a dependence, ✗ does not. Coloured cells have a majority."
        )
    else:
        st.caption(LEGEND)
    if "unconditional" in beside:
        st.caption(
            "A feature that is flagged only without conditioning differs between the labels. That is no sign of use."
        )
    return selected


def compact(verdicts: pd.DataFrame) -> Cell:
    """The matrix alone, at half a page's width."""
    shown, selected = _shown(verdicts, False), _selected(verdicts)
    _clickable(shown, selected, width=560)
    st.caption(LEGEND.partition(" The number")[0] + " Click a cell.")
    return selected


def _clickable(shown: pd.DataFrame, selected: Cell, **drawing: Any) -> None:
    cells = list(zip(shown["prediction"], shown["feature"], strict=True))
    key = f"matrix {value_hash(cells, selected)}"

    def open_cell() -> None:
        points: list[dict[str, Any]] = st.session_state[key]["selection"]["points"]
        if points:
            st.session_state["cell"] = cells[points[0]["point_index"]]

    figure = matrix(shown, selected=selected, **drawing)
    chart(figure, key=key, on_select=open_cell, selection_mode="points", width="content", alt="The matrix of verdicts")


def _unconditional_toggle(results: Results) -> None:
    current = results.state.settings.audit.unconditional
    help = "Shows what a plain test would claim, which ignores the true label."
    if st.toggle("Compare with a plain test", current, help=help) != current:
        with session.changing(results.state.study, compute=True) as settings:
            settings.audit.unconditional = not current


def _shown(verdicts: pd.DataFrame, by_strength: bool) -> pd.DataFrame:
    strength = verdicts["strength"].where(verdicts["verdict"] == USED, 0)
    scores = list(verdicts["prediction"].unique())
    if len(scores) > MOST_SCORES:
        strongest = strength.groupby(verdicts["prediction"]).max().nlargest(MOST_SCORES // 2).index
        chosen = st.multiselect("Scores to draw (at first, the strongest)", scores, strongest) or strongest
        verdicts = verdicts[verdicts["prediction"].isin(chosen)]
    if not by_strength:
        return verdicts
    peaks = {name: strength.groupby(verdicts[name]).transform("max") for name in ("feature", "model", "prediction")}
    keys = pd.DataFrame({f"{name} peak": peak for name, peak in peaks.items()}).join(verdicts[list(peaks)], how="inner")
    order = [column for name in peaks for column in (f"{name} peak", name)]
    return verdicts.loc[keys.sort_values(order, ascending=[False, True] * len(peaks)).index]


def _selected(verdicts: pd.DataFrame) -> Cell:
    """The cell that was clicked; at first, the strongest unwanted use."""
    cell: Cell | None = st.session_state.get("cell")
    if cell and cell[0] in set(verdicts["prediction"]) and cell[1] in set(verdicts["feature"]):
        return cell
    ranked = by_prominence(verdicts).assign(
        used=verdicts["verdict"] == USED, unwanted=verdicts["role"].isin(["unwanted", ""])
    )
    first = ranked.sort_values(["used", "unwanted"], ascending=False, kind="stable").iloc[0]
    return first["prediction"], first["feature"]


def selectors(results: Results, selected: Cell) -> None:
    """The same choice as a click, for the keyboard."""
    verdicts = results.audit.verdicts
    titles = dict(zip(verdicts["feature"], verdicts["title"], strict=True))
    with st.container(horizontal=True):
        prediction = choose("Score", list(verdicts["prediction"].unique()), selected[0], width=320)
        feature = choose("Feature", list(titles), selected[1], format_func=titles.get, width=320)
    if (prediction, feature) != selected:
        st.session_state["cell"] = prediction, feature
        st.rerun()


def _ticks(results: Results) -> dict[Cell, str]:
    tests = results.audit.tests.dropna(subset="p_value")
    marks = (tests["p_value"] <= results.rules.alpha).map({True: "✓", False: "✗"})
    return dict(marks.groupby([tests["prediction"], tests["feature"]]).agg("".join))
