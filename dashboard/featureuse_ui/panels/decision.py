"""Saying which decisions count, and how good a model must be at each."""

from typing import Any

import streamlit as st

from featureuse.answer.summary import Summary
from featureuse.data.scores import Score
from featureuse.evaluation.scales import SCALES
from featureuse.storage.settings import Decision
from featureuse.study import subgroups
from featureuse.study.decision import Decided
from featureuse_ui import session
from featureuse_ui.widgets import choose_many, explained_errors, places, plain

POINTS = {"threshold": "From a score of", "sensitivity": "At a sensitivity of", "specificity": "At a specificity of"}
USUAL_TARGET = 90.0
FLOORS = {
    "sensitivity": "Cases found (sensitivity)",
    "specificity": "Others cleared (specificity)",
    "ppv": "Right in its alerts (PPV)",
    "npv": "Right when it clears (NPV)",
}


def button(summary: Summary, label: str | None = None, **style: Any) -> None:
    if taken := summary.decided:
        usual = plain(f"Decision and criteria: {taken.condition}" + (" (proposed)" if taken.proposed else ""))
        if st.button(label or usual, icon=":material/rule:", **style):
            _dialog(summary, taken)


@st.dialog("Decision and criteria", width="large")
def _dialog(summary: Summary, taken: Decided) -> None:
    state, current = summary.results.state, taken.decision
    key = f"decision {summary.model.name} {current} {len(state.settings.decision)}"
    left, right = st.columns(2, gap="large")
    with left:
        st.markdown("**What would be acted on?**", help="It holds for every model, page and report of this study.")
        offered = [Score.of(column).target for column, labels in summary.scores.stands_for.items() if labels]
        offered += summary.scores.unscored if len(summary.scores.labels.names) == 2 else []
        separate = summary.scores.findings
        title = "Findings to decide, each on its own" if separate else "These count as positive"
        classes = choose_many(title, offered, current.classes, format_func=state.names.label, key=key)
        name = current.name if classes == current.classes else None
        if len(classes) > 1 and not separate:
            name = st.text_input("Together, they are called", name or "", key=f"{key} {classes}").strip() or None
        chosen = [[finding] for finding in classes] if separate and classes != current.classes else [classes]
        point = _point(summary, taken, key, can_type=len(chosen) == 1)
    with right:
        criteria, by = _criteria(summary, current, key)
        use: dict[str, Any] = {"by": by, "margin": margin_input(state.settings.use.margin, key)}
    new = [{"classes": positive, "name": name, **point, **criteria} for positive in chosen]
    others = [saved for saved in state.settings.decision if sorted(saved.classes) not in map(sorted, chosen)]
    # An edited decision keeps its place among the others.
    place = 0 if taken.proposed else state.settings.decision.index(current)
    remaining = [saved for saved in others if saved != current and not taken.proposed]
    with explained_errors(), st.container(horizontal=True):
        if st.button("Use this decision", type="primary", disabled=not classes):
            session.configure(state.study, decision=[*remaining[:place], *new, *remaining[place:]], **use)
        if current in others and classes and st.button("Add it as another"):
            session.configure(state.study, decision=[*others, *new], **use)
        if not taken.proposed and st.button("Remove it", type="tertiary", help="Undo brings it back."):
            session.configure(state.study, decision=[saved for saved in state.settings.decision if saved != current])


def margin_input(margin: float, key: str, **style: Any) -> float:
    label, points = "Accepted loss under an edit or in a new version, in points", round(100 * margin, 6)
    given = st.number_input(label, 0.1, 99.0, points, 1.0, format="%g", key=f"{key} {margin}", **style)
    return margin if given == points else round(given / 100, 10)


def _criteria(summary: Summary, current: Decision, key: str) -> tuple[dict[str, Any], list[str] | None]:
    """The decision's floors and prevalence, and the study's subgroups."""
    state, floors = summary.results.state, {}
    st.markdown("**How good must it be, at least?** In per cent. There is no standard: fill in what your use needs.")
    for (measure, label), column in zip(FLOORS.items(), places(2), strict=False):
        with column:
            floors[measure] = _percent(label, current.require.get(measure), f"{key} floor {measure}", "No floor")
    left, right = st.columns(2)
    with left:
        floors["auc"] = _percent("AUC, times 100", current.require.get("auc"), f"{key} floor auc", "No floor")
    with right:
        prevalence = _percent(
            "Prevalence where it is used", current.prevalence, f"{key} prevalence", "As in these data"
        )
    in_force = subgroups.in_force(state)
    by = choose_many(
        "Over all rows, and in each subgroup by",
        subgroups.offered(state),
        in_force,
        format_func=state.names.feature,
        key=f"{key} by {in_force}",
        help="Numbers are cut into thirds. For other bands, edit the column under Data and models.",
    )
    require = {measure: floor for measure, floor in floors.items() if floor is not None}
    # Criteria are set for these subgroups, so a later proposal must not change them.
    return {"require": require, "prevalence": prevalence}, by if require or by != in_force else state.settings.use.by


def _percent(label: str, share: float | None, key: str, placeholder: str) -> float | None:
    given = st.number_input(
        label, 0.001, 99.999, share and round(100 * share, 8), 5.0, format="%g", key=key, placeholder=placeholder
    )
    return None if given is None else round(given / 100, 10)


def _point(summary: Summary, taken: Decided, key: str, *, can_type: bool) -> dict[str, Any]:
    """A target, or a threshold for each model that takes this decision."""
    points = [point for point in POINTS if can_type or point != "threshold"]
    if not can_type:
        st.caption("To type in a threshold for one of these findings, save them, and then open its decision.")
    start = points.index(taken.rule.source) if taken.rule.source in points else 0
    point = st.radio("Call a case positive", points, start, POINTS.__getitem__, key=f"{key} point {can_type}")
    if point != "threshold":
        share = 100 * (getattr(taken.decision, point) or 0) or USUAL_TARGET
        st.caption("Each model's threshold is fitted once, on all of its rows. No filter moves it.")
        return {point: st.number_input("Per cent", 1.0, 100.0, share, 1.0, format="%g", key=f"{key} {point}") / 100}
    thresholds = {}
    for name, decisions in summary.results.state.decisions.items():
        for rule in (other.rule for other in decisions.taken if other.decision.classes == taken.decision.classes):
            label = plain(f"Score of {name}, in {SCALES[rule.model.scale].plural}")
            thresholds[name] = st.number_input(
                label, value=rule.threshold, step=0.05, format="%.10g", key=f"{key} of {name}"
            )
    return {"thresholds": thresholds}
