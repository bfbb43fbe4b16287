"""Retraining: against one cell's feature, or a first model."""

from typing import Any

import streamlit as st

from featureuse.api import Cell, Model, Snapshot, as_text, hopeless, is_discrete, records
from featureuse_ui.panels import analysis
from featureuse_ui.widgets import choose, plain, warning

PARTS = {"head": "The last layer (quick)", "network": "The whole network (slow)"}
PENALTIES = {"hsic": "Conditional HSIC", "cmi": "Conditional mutual information", "mpcc": "Maximum partial correlation"}
MOST_SPLIT_VALUES = 30


def show(cell: Cell) -> None:
    state, model = cell.results.state, cell.model
    if obstacle := hopeless(state.column(cell.feature), state.dataset.labels.codes):
        warning(obstacle)
        return
    fixed = {"target": cell.target, "feature": cell.feature}
    _retrain(state, "debias", model, fixed, "Reduce reliance on this feature", ["penalty", "weights"])
    for record in records(state, "comparison"):
        own = state.model(str(record.analysis.model))
        if model.name in (own.name, own.derived_from) and record.analysis.options.get("feature") == cell.feature:
            st.subheader(plain(f"On the test rows: {own.name}"), anchor=False)
            analysis.result(record)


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
        asked=asked,
        advanced=[*more, "epochs", "rate"],
        choices=choices,
    )
