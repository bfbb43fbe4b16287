"""Saying which decisions count."""

from typing import Any

import streamlit as st

from featureuse.answer.summary import Summary
from featureuse.data.scores import Score
from featureuse.evaluation.scales import SCALES
from featureuse.study.decision import Decided
from featureuse_ui import session
from featureuse_ui.widgets import choose_many, explained_errors, plain

POINTS = {"threshold": "From a score of", "sensitivity": "At a sensitivity of", "specificity": "At a specificity of"}
USUAL_TARGET = 90.0


def popover(summary: Summary) -> None:
    if (taken := summary.decided) is None:
        return
    state, current = summary.results.state, taken.decision
    label = plain(f"Decision: find {taken.condition} cases" + (" (proposed)" if taken.proposed else ""))
    key = f"decision {summary.model.name} {current} {len(state.settings.decision)}"
    with st.popover(label, icon=":material/rule:"), st.container(width=420), explained_errors():
        st.caption("What would be acted on in practice. It holds for every model, page and report of this study.")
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
        new = [{"classes": positive, "name": name, **point} for positive in chosen]
        others = [saved for saved in state.settings.decision if sorted(saved.classes) not in map(sorted, chosen)]
        # An edited decision keeps its place among the others.
        place = 0 if taken.proposed else state.settings.decision.index(current)
        remaining = [saved for saved in others if saved != current and not taken.proposed]
        with st.container(horizontal=True):
            if st.button("Use this decision", type="primary", disabled=not classes):
                session.configure(state.study, decision=[*remaining[:place], *new, *remaining[place:]])
            if current in others and classes and st.button("Add it as another"):
                session.configure(state.study, decision=[*others, *new])
            if not taken.proposed and st.button("Remove it", type="tertiary", help="Undo brings it back."):
                session.configure(
                    state.study, decision=[saved for saved in state.settings.decision if saved != current]
                )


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
