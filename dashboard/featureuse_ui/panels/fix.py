"""Retraining: against one cell's feature, or a first model."""

from typing import Any

import streamlit as st

from featureuse.answer.cell import Cell
from featureuse.data.proposals import split_columns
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
    method = choose("How", offered, last, format_func=METHODS.get, key=f"method {cell.key} {last}", width=480)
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
    splits, column = split_columns(state.dataset.frame), None
    if model is None or "layers" in model.abilities:
        ways = {
            name: f"By {name}" for name in splits if name not in state.settings.data.label and len(splits[name]) > 1
        }
        saved = (record.analysis.options.get("column") for record in records(state, kind) if record.model == model)
        column = choose("Split the rows", {None: "At random", **ways}, next(saved, None), width=260)
    asked = ["training", "validation", "test"] if column else []
    advanced = [
        *(["part"] if more else []),
        *([] if column else ["validation_share", "test_share"]),
        *more,
        "epochs",
        "rate",
    ]
    choices: analysis.Choices = {
        "part": PARTS,
        "penalty": PENALTIES,
        **dict.fromkeys(asked, splits.get(str(column), [])),
    }
    analysis.show(
        state, kind, model, fixed | {"column": column}, button, asked=asked, advanced=advanced, choices=choices
    )
