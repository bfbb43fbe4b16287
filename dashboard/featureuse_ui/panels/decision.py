"""Saying which decision counts."""

import streamlit as st

from featureuse.answer.summary import Summary
from featureuse.study.decision import decidable
from featureuse_ui import session
from featureuse_ui.widgets import choose_many, explained_errors, plain

POINTS = {"threshold": "From a score of", "sensitivity": "At a sensitivity of", "specificity": "At a specificity of"}
USUAL_TARGET = 90.0


def popover(summary: Summary) -> None:
    if (taken := summary.decided) is None:
        return
    state, current = summary.results.state, taken.decision
    label = plain(f"Decision: find {taken.condition} cases" + " (proposed)" * taken.proposed)
    key = f"decision {summary.model.name} {current}"
    with st.popover(label, icon=":material/rule:"), st.container(width=420), explained_errors():
        st.caption("What would be acted on in practice. It holds for every model, page and report of this study.")
        offered = decidable(summary.model, state.dataset.labels)
        classes = choose_many(
            "These count as positive", offered, current.classes, format_func=state.names.label, key=key
        )
        name = current.name if classes == current.classes else None
        if len(classes) > 1:
            name = st.text_input("Together, they are called", name or "", key=f"{key} {classes}")
        given = next((point for point in POINTS if getattr(current, point) is not None), "threshold")
        point = st.radio(
            "Call a case positive", POINTS, list(POINTS).index(given), POINTS.__getitem__, key=f"{key} point"
        )
        if point == "threshold":
            value = st.number_input(
                "Score", value=float(f"{taken.point.threshold:.4g}"), step=0.05, format="%g", key=f"{key} score"
            )
        else:
            start = 100 * (getattr(current, point) or 0) or USUAL_TARGET
            value = st.number_input("Per cent", 1.0, 100.0, start, 1.0, format="%g", key=f"{key} {point}") / 100
        if st.button("Use this decision", type="primary", disabled=not classes):
            session.configure(
                state.study, decision={"classes": classes, "name": (name or "").strip() or None, point: value}
            )
