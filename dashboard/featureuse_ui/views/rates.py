"""Does it work, and for whom? Every subgroup's rates, and the mistakes behind them."""

import streamlit as st

from featureuse._base.errors import InputError
from featureuse.answer import rates, wording
from featureuse.answer.assembly import MAIN, MOST_IN_PRINT, assessments, cautions
from featureuse.answer.summary import Summary
from featureuse.evaluation.assessment import Assessment
from featureuse.figures.forest import calibration, forest
from featureuse.study.results import current_results
from featureuse.study.tables import by_decision
from featureuse.usage import assessed
from featureuse_ui import session
from featureuse_ui.panels import answer, decision, mistakes
from featureuse_ui.widgets import chart, download, plain, warning

PANELS = {
    "Cases found, others cleared": MAIN,
    "Predictive values": ("ppv", "npv", "flagged"),
    "AUC": ("auc",),
    "Calibration": ("observed_over_expected", "calibration_slope"),
}
SIDES = {"sensitivity": "Missed cases", "specificity": "False alarms"}
SIDE_OF = {"ppv": "specificity", "flagged": "specificity"}


def show() -> None:
    top = st.container(horizontal=True, vertical_alignment="center")
    top.header(wording.WORKS, anchor=False, width="content")
    try:
        results = current_results(session.required())
    except InputError:
        session.dead_end("This page needs results.", "results", "Go to the results")
    with top:
        models = answer.choose_decision(results)
        st.space("stretch")
        decision.button(models[0])
    if not (found := assessments(models)):
        session.dead_end(plain(wording.operating_point(models[0])), "data", "Say what the scores stand for")
    answer.basis(models)
    for summary in models:
        for caution in cautions(summary):
            warning(f"{summary.model.name}: {caution}")
        if summary.outcome:
            lead, text = wording.criteria(summary, MOST_IN_PRINT)
            answer.outcome_line(summary.outcome, f"{summary.model.name}: {lead.lower()}", text)
    if (clicked := st.session_state.pop("mistakes", None)) is not None:
        st.session_state.update({"side": SIDE_OF.get(clicked, clicked), "subgroups tab": "Mistakes"})
    session.tabs("subgroups tab", {"Subgroups": _forest, "Mistakes": _mistakes, "Table": _table}, models, found)
    st.caption(plain(wording.small_print(models[0])))
    download("Download every subgroup's rates", lambda: by_decision(results, "assessment"), "assessment")


def _forest(models: list[Summary], found: dict[str, Assessment]) -> None:
    offered = [
        name for name, measures in PANELS.items() if any(measures[0] in part.measures for part in found.values())
    ]
    measures = PANELS[panel := session.remembered("measures", offered, "Measures", pills=True)]
    if panel == "Calibration" and (curve := calibration(found)):
        chart(curve, alt="Calibration")
        st.caption(f"{rates.CALIBRATION} Below, 1 is best for both: a slope under 1 means that it is too sure.")
    st.caption(
        f"**Click a point** to see that subgroup's mistakes. Lines: 95% intervals. Dashed: the floor. {rates.CROSSED}"
    )
    figure = forest(found, assessed.listed(list(found.values()), MAIN), measures)
    event = chart(
        figure, key=f"forest {panel}", on_select="rerun", selection_mode="points", alt="Rates in each subgroup"
    )
    for point in event["selection"]["points"]:
        session.open_subgroup(point["customdata"])


def _model(found: dict[str, Assessment]) -> Assessment:
    return found[session.remembered("model", list(found), "Model", width=200)]


def _mistakes(models: list[Summary], found: dict[str, Assessment]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = _model(found)
        titles = dict(chosen.subgroups[["subgroup", "title"]].to_numpy())
        subgroup = session.remembered("subgroup", list(titles), "Subgroup", format_func=titles.get, width=380)
        side = session.remembered("side", list(SIDES), "Mistakes", pills=True, format_func=SIDES.get)
    calls = chosen.calls
    counted = chosen.members(subgroup) & calls.counted(side)
    wrong, order = counted & ~calls.correct, calls.scores * (1 if side == "sensitivity" else -1)
    title = f"{SIDES[side]}: {wrong.sum():,} of {counted.sum():,}. {titles[subgroup]}."
    mistakes.show(models[0].results, title, wrong, {"score": calls.scores}, order, "mistakes")


def _table(models: list[Summary], found: dict[str, Assessment]) -> None:
    chosen = _model(found)
    measures = [measure for measure in chosen.measures if measure != "prevalence"]
    table = assessed.as_shown(chosen, assessed.listed([chosen], MAIN), measures)
    st.dataframe(table, hide_index=True, height="content", alt="Rates in each subgroup")
    st.caption(f"With 95% intervals. {rates.MARKS if chosen.floors else ''} {rates.CROSSED}")
