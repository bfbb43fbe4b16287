"""The first screen of Results: what drives a model, what that costs, and what to do next."""

import streamlit as st

from featureuse.answer.assembly import ConcernLine, ModelAnswer, Paragraph, model_answer
from featureuse.answer.summary import Summary, summaries_of
from featureuse.storage.settings import Feature
from featureuse.study.changes.features import set_roles, tick_features
from featureuse.study.changes.models import set_conclusion
from featureuse.study.results import Results
from featureuse.usage import gate
from featureuse_ui import session
from featureuse_ui.panels import decision, scan
from featureuse_ui.widgets import chart, plain, warning

MARKS = {
    gate.BEYOND: ("orange", ":material/error:"),
    gate.UNDECIDED: ("gray", ":material/help:"),
    gate.BELOW: ("blue", ":material/check_circle:"),
}
SHOWN = 6  # what a window of 800 pixels has room for
WIDTHS = [1.7, 7.4, 1.4]


def choose_summary(results: Results) -> Summary:
    """The choice of model and of decision, beside the page's title."""
    names = list(results.audit.verdicts["model"].unique())
    name = session.remembered("model", names, "Model", pills=len(names) <= 4) if len(names) > 1 else names[0]
    offered = summaries_of(results, name)
    summary = offered[0]
    if len(offered) > 1:
        conditions = [other.decided.condition for other in offered if other.decided]
        chosen = session.remembered("decision", conditions, "Decision", pills=len(offered) <= 3)
        summary = offered[conditions.index(chosen)]
    st.space("stretch")
    decision.popover(summary)
    _conclusion(summary)
    return summary


def _basis(summary: Summary, answer: ModelAnswer) -> None:
    # A filter or an adjustment changes what everything below means.
    narrowed = summary.results.filters or summary.results.adjusted_for
    st.info(plain(answer.basis), icon=":material/filter_alt:") if narrowed else st.caption(plain(answer.basis))
    for caution in [*answer.cautions, *summary.results.warnings]:
        warning(caution)


def _conclusion(summary: Summary) -> None:
    study, model = summary.results.state.study, summary.model
    with st.popover("Your conclusion", icon=":material/edit_note:"):
        text = st.text_area(f"What do you conclude about {plain(model.name)}?", model.conclusion or "", width=420)
        st.button("Save it", help="It is printed on the report's first page.")  # any click outside the text saves it
        if text.strip() != (model.conclusion or ""):
            set_conclusion(study, model.name, text)
            st.rerun()


def show(summary: Summary) -> None:
    state, answer = summary.results.state, model_answer(summary)
    _basis(summary, answer)
    words, picture = st.columns([1.35, 1])
    with words, st.container(gap="xsmall"):
        reliance, harm, *rest = answer.paragraphs
        _paragraph(reliance)
        with st.container(horizontal=True, vertical_alignment="center"):
            if answer.untested and st.button("Test that column", key=f"add {answer.untested}", icon=":material/add:"):
                tick_features(state.study, [Feature(name=answer.untested)])
                session.compute_if_slow(state.study)
                st.rerun()
            if state.settings.data.images:
                scan.button(state, summary.model)
        _paragraph(harm)
        st.caption(plain(answer.reading))
        for paragraph in rest:
            _paragraph(paragraph)
    with picture, st.container(gap=None):
        chart(answer.drivers.figure, key="drivers", alt=answer.drivers.title)
    with st.container(gap="xxsmall"):
        for line in answer.concerns[:SHOWN]:
            _concern(line)
        if more := answer.concerns[SHOWN:]:
            named = ", ".join(summary.names.within(line.concern.feature) for line in more)
            with st.expander(plain(f"{len(more)} more: {named}"), type="compact"):
                for line in more:
                    _concern(line)
        _choices(summary, answer.role_note)
    for paragraph in answer.follow_ups:
        _paragraph(paragraph)


def _paragraph(paragraph: Paragraph) -> None:
    st.markdown("**{}** {}".format(*map(plain, paragraph)))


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
        if summary.results.audit.verdicts["model"].nunique() > 1:
            session.link("side by side", "Which model relies more?", ":material/compare:")


def _concern(line: ConcernLine) -> None:
    name, cost, action = st.columns(WIDTHS, vertical_alignment="center")
    concern, (colour, icon) = line.concern, MARKS[line.concern.outcome]
    outcome = f":{colour}[{icon} **{line.outcome}**]"
    name.markdown(f":small[**{plain(line.title)}**]  \n:small[{outcome}]", help=plain(line.reason))
    cost.markdown(f":small[{plain(' '.join([line.link, line.cost, line.settling]).strip() or line.reason)}]")
    if (step := line.step) and action.button(step.label, f"step {concern.feature}", step.advice, width="stretch"):
        session.open_cell(concern.prediction, concern.feature, step.tab)
