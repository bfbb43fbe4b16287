"""Retraining: against one cell's feature, or a first model."""

from contextlib import suppress
from typing import Any

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.analyses.confirming.stress_wording import fixable
from featureuse.answer import wording
from featureuse.answer.cell import Cell
from featureuse.answer.summary import Summary, summaries_of
from featureuse.data.proposals import split_columns
from featureuse.data.scores import Score
from featureuse.runner.records import records
from featureuse.storage.settings import Model
from featureuse.study.results import current_results
from featureuse.study.snapshot import Snapshot
from featureuse.usage.ties import hopeless
from featureuse_ui import session
from featureuse_ui.panels import analysis, blocks
from featureuse_ui.widgets import choose, choose_many, plain, warning

METHODS = {
    "pairs": "Teach it to answer alike with and without the feature",
    "penalties": "Retrain it with a penalty on the feature",
}
MOST_PROPOSED = 4  # edits in one run. More leave each too little of the training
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
    _outcomes(state, model, cell.feature)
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


def of_edits(summary: Summary) -> None:
    """Against all that the stress test found, in one run."""
    state, model = summary.results.state, summary.model
    if "layers" not in model.abilities or not (broken := [edit for edit, _ in fixable(summary.edited)]):
        return
    st.subheader("Fix what the stress test found", anchor=False)
    titles = {edit: title.partition(",")[0] for edit, title in summary.edited[["edit", "title"]].to_numpy()}
    saved = next(
        (
            record.analysis.options["edits"]
            for record in records(state, "debias")
            if record.model == model and not record.analysis.options.get("feature")
        ),
        None,
    )
    chosen = choose_many(
        "Its answers should not change with",
        list(titles),
        saved or broken[:MOST_PROPOSED],
        format_func=lambda edit: titles.get(edit, edit),
    )
    if len(broken) > MOST_PROPOSED and not saved:
        st.caption(f"The {MOST_PROPOSED} worst are proposed. Each further one leaves less training for the others.")
    assert summary.decided
    if chosen:
        fixed = {
            "target": Score.of(summary.decided.rule.columns[0]).target,
            "edits": chosen,
            "method": "pairs",
            "add_best": True,
        }
        _outcomes(state, model, None)
        _retrain(state, "debias", model, fixed, "Retrain it", [])


def _outcomes(state: Snapshot, model: Model, feature: str | None) -> None:
    for record in records(state, "comparison"):
        fixed_model = state.settings.model(str(record.analysis.model))
        if (
            model.name in (fixed_model.name, fixed_model.derived_from)
            and record.analysis.options.get("feature") == feature
        ):
            with st.container(border=True):
                with st.container(horizontal=True, vertical_alignment="center"):
                    st.subheader(plain(fixed_model.name), anchor=False, width="stretch")
                    blocks.weights_button(state.study, fixed_model, f"fixed {fixed_model.name}")
                    session.link("report", "Make a report")
                analysis.result(record)
                with suppress(InputError):  # the new model has yet to run
                    for summary in summaries_of(current_results(state), fixed_model.name):
                        st.markdown(plain(wording.since_fix(summary)))
