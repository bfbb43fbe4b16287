"""Retraining: against one cell's feature, or a first model."""

from typing import Any

import streamlit as st

from featureuse.answer.cell import Cell
from featureuse.data.cells import as_text
from featureuse.data.proposals import is_discrete
from featureuse.runner.records import records
from featureuse.storage.settings import Model
from featureuse.study.snapshot import Snapshot
from featureuse.usage.ties import hopeless
from featureuse_ui import session
from featureuse_ui.panels import analysis, blocks
from featureuse_ui.widgets import choose, plain, warning

METHODS = {
    "pairs": "Teach it to answer alike with and without the feature",
    "penalties": "Retrain it with a penalty on the feature",
}
PARTS = {"head": "The last layer (quick)", "network": "The whole network (slow)"}
PENALTIES = {"hsic": "Conditional HSIC", "cmi": "Conditional mutual information", "mpcc": "Maximum partial correlation"}
MOST_SPLIT_VALUES = 30


def show(cell: Cell) -> None:
    state, model = cell.results.state, cell.model
    if "layers" not in model.abilities:
        st.markdown(
            "Fixing a model needs its weights, in a form that can be trained. Ask its maker for them, or send the "
            "maker this finding in a report. Scores from a new version can be added here as another model."
        )
        session.link("report", "Make a report")
        return
    offered = list(METHODS) if cell.edits else ["penalties"]
    for record in records(state, "comparison"):
        fixed_model = state.settings.model(str(record.analysis.model))
        if (
            model.name in (fixed_model.name, fixed_model.derived_from)
            and record.analysis.options.get("feature") == cell.feature
        ):
            with st.container(border=True):
                with st.container(horizontal=True, vertical_alignment="center"):
                    st.subheader(plain(fixed_model.name), anchor=False, width="stretch")
                    blocks.weights_button(state.study, fixed_model, f"fixed {fixed_model.name}")
                    session.link("report", "Make a report")
                analysis.result(record)
    saved = [one.analysis.options for one in records(state, "debias") if one.model == model]
    last = next((one.get("method", "penalties") for one in saved if one.get("feature") == cell.feature), offered[0])
    method = choose("How", offered, last, format_func=METHODS.get, key=f"method {cell.key}", width=480)
    if method == "penalties" and (obstacle := hopeless(state.column(cell.feature), state.dataset.labels.codes)):
        warning(obstacle)
        return
    fixed = {"target": cell.target, "feature": cell.feature, "method": method, "add_best": True}
    more = ["penalty", "weights"] if method == "penalties" else []
    _retrain(state, "debias", model, fixed, "Reduce reliance on this feature", more)


def baseline(state: Snapshot) -> None:
    state.dataset.require("image", "Training")
    _retrain(state, "baseline", None, {}, "Train a baseline", ["backbone", "size"])


def _retrain(
    state: Snapshot, kind: str, model: Model | None, fixed: dict[str, Any], button: str, more: list[str]
) -> None:
    frame, choices = state.dataset.frame, {"part": PARTS, "penalty": PENALTIES}
    asked, column = ["part", "validation_share", "test_share"], None
    if model is None or "layers" in model.abilities:
        splits = [
            name
            for name in frame
            if name not in state.settings.data.label
            and is_discrete(frame[name])
            and 1 < frame[name].nunique() <= MOST_SPLIT_VALUES
        ]
        saved = [one.analysis.options.get("column") for one in records(state, kind) if one.model == model]
        column = choose(
            "Split the rows",
            [None, *splits],
            next(iter(saved), None),
            format_func=lambda one: f"By {one}" if one else "At random",
            key=f"{kind} split",
            width=260,
        )
    if column:
        asked = ["part", "training", "validation", "test"]
        choices |= {part: {one: one for one in sorted(as_text(frame[column]).dropna().unique())} for part in asked[1:]}
    analysis.show(
        state,
        kind,
        model,
        fixed | {"column": column},
        button,
        asked=asked[1:] if column else [],
        advanced=[*(["part"] if more else []), *([] if column else asked[1:]), *more, "epochs", "rate"],
        choices=choices,
    )
