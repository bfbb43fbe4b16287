"""The gate: whether each model's reliance on the unwanted features is shown to be small."""

import streamlit as st

from featureuse.answer.assembly import ConcernLine, gate_answer
from featureuse.answer.summary import Summary
from featureuse.study.changes.features import set_roles
from featureuse.usage import gate
from featureuse_ui import session
from featureuse_ui.widgets import plain

MARKS = {
    gate.BEYOND: ("orange", ":material/error:"),
    gate.UNDECIDED: ("gray", ":material/help:"),
    gate.BELOW: ("blue", ":material/check_circle:"),
}
WIDTHS = [1.7, 7.4, 1.4]


def show(models: list[Summary]) -> None:
    section = st.expander(
        "The gate: is its reliance on unwanted features small?", key="section gate", on_change="rerun"
    )
    if not section.open:
        return
    with section, st.container(gap="xsmall"):
        named = {summary.model.name: summary for summary in models}
        name = session.remembered("model", list(named), "Model", pills=True) if len(named) > 1 else next(iter(named))
        answer = gate_answer(named[name])
        st.markdown(
            plain(
                f"{answer.verdict} A good model fails it too on whatever goes with the look of a case, and one "
                "that guesses passes."
            )
        )
        for line in answer.concerns:
            _concern(line)
        _choices(named[name], answer.role_note)


def _choices(summary: Summary, role_note: str | None) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if role_note:
            st.caption(plain(role_note), width="content")
            if st.button("Accept these", type="tertiary", icon=":material/check:"):
                set_roles(summary.results.state.study, {concern.feature: "unwanted" for concern in summary.concerns})
                st.rerun()
        if st.button("Choose the unwanted features", type="tertiary", icon=":material/checklist:"):
            st.session_state["features tab"] = "Roles and kinds"
            session.go("features")


def _concern(line: ConcernLine) -> None:
    name, cost, action = st.columns(WIDTHS, vertical_alignment="center")
    concern, (colour, icon) = line.concern, MARKS[line.concern.outcome]
    outcome = f":{colour}[{icon} **{line.outcome}**]"
    name.markdown(f":small[**{plain(line.title)}**]  \n:small[{outcome}]", help=plain(line.reason))
    cost.markdown(f":small[{plain(' '.join([line.link, line.cost, line.settling]).strip() or line.reason)}]")
    if (step := line.step) and action.button(step.label, f"step {concern.feature}", step.advice, width="stretch"):
        session.open_cell(concern.prediction, concern.feature, step.tab)
