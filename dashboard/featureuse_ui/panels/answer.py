"""The first screen of Results: what drives a model, what that costs patients, and what to do next."""

import streamlit as st

from featureuse.answer.follow_ups import follow_ups
from featureuse.answer.summary import Concern, Summary, summary_of
from featureuse.data.names import ESTIMATED
from featureuse.figures.drivers import driver_bars
from featureuse.storage.settings import Feature
from featureuse.study.changes.features import set_roles, tick_features
from featureuse.study.changes.models import set_conclusion
from featureuse.study.results import Results
from featureuse.usage import gate
from featureuse_ui import session
from featureuse_ui.panels import decision, scan
from featureuse_ui.widgets import chart, plain

OUTCOMES = {
    gate.BEYOND: ":orange[:material/error: **Fails the gate**]",
    gate.UNDECIDED: ":gray[:material/help: **Undecided**]",
    gate.BELOW: ":blue[:material/check_circle: **Passes the gate**]",
}
STEPS = {
    "evidence": ("See why", "Evidence"),
    "images": ("See images", "Images and saliency"),
    "confirm": ("Confirm it", "Confirm"),
    "fix": ("Fix it", "Fix"),
    "fixing": ("See the fix", "Fix"),
}
SHOWN = 6  # what a window of 800 pixels has room for
WIDTHS = [1.7, 7.4, 1.4]


def heading(results: Results) -> Summary:
    """The page's title, with the choice of model and of decision beside it."""
    names = list(results.audit.verdicts["model"].unique())
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Results", anchor=False, width="content")
        name = session.remembered("model", names, "Model", pills=len(names) <= 4) if len(names) > 1 else names[0]
        summary = summary_of(results, name)
        st.space("stretch")
        decision.popover(summary)
        _conclusion(summary)
    return summary


def _conclusion(summary: Summary) -> None:
    study, model = summary.results.state.study, summary.model
    with st.popover("Your conclusion", icon=":material/edit_note:"):
        text = st.text_area(f"What do you conclude about {plain(model.name)}?", model.conclusion or "", width=420)
        st.button("Save it", help="It is printed on the report's first page.")  # any click outside the text saves it
        if text.strip() != (model.conclusion or ""):
            set_conclusion(study, model.name, text)
            st.rerun()


def show(summary: Summary) -> None:
    state = summary.results.state
    words, picture = st.columns([1.35, 1])
    with words, st.container(gap="xsmall"):
        omitted = summary.omitted()
        told = " ".join([summary.reliance(), summary.rest(), *(text for _, text in omitted)])
        st.markdown(f"**What does it rely on?** {plain(told)}")
        with st.container(horizontal=True, vertical_alignment="center"):
            for column, _ in omitted:
                if st.button("Test that column", key=f"add {column}", icon=":material/add:"):
                    tick_features(state.study, [Feature(name=column)])
                    session.compute_if_slow(state.study)
                    st.rerun()
            if state.settings.data.images:
                scan.button(state, summary.model)
        st.markdown(f"**Does it hurt patients?** {plain(summary.operating_point())} {plain(summary.verdict())}")
        if summary.model.conclusion:
            st.markdown(f"**Your conclusion.** {plain(summary.model.conclusion)}")
    with picture, st.container(gap=None):
        figure = driver_bars(
            summary.drivers, summary.names, summary.score, {concern.feature for concern in summary.concerns}
        )
        chart(figure, key="drivers", alt=f"The drivers of {summary.model.name}")
    _concerns(summary)
    for title, finding in follow_ups(state, summary.model):
        st.markdown(f"**{plain(title)}** {plain(finding)}")


def _concerns(summary: Summary) -> None:
    concerns = summary.concerns
    with st.container(gap="xxsmall"):
        for concern in concerns[:SHOWN]:
            _concern(summary, concern)
        if rest := concerns[SHOWN:]:
            with st.expander(
                plain(f"{len(rest)} more: {', '.join(summary.names.within(concern.feature) for concern in rest)}"),
                type="compact",
            ):
                for concern in rest:
                    _concern(summary, concern)
        with st.container(horizontal=True, vertical_alignment="center"):
            if proposed := [concern.feature for concern in concerns if concern.proposed]:
                st.caption("\\* Proposed as unwanted. That is your judgement.", width="content")
                if st.button("Accept these", type="tertiary", icon=":material/check:"):
                    set_roles(summary.results.state.study, dict.fromkeys(proposed, "unwanted"))
                    st.rerun()
            if st.button("Choose the unwanted features", type="tertiary", icon=":material/checklist:"):
                st.session_state["features tab"] = "Roles and kinds"
                session.go("features")
            if summary.results.audit.verdicts["model"].nunique() > 1:
                session.link("side by side", "Which model relies more?", ":material/compare:")


def _concern(summary: Summary, concern: Concern) -> None:
    name, cost, step = st.columns(WIDTHS, vertical_alignment="center")
    title = plain(summary.names.feature(concern.feature).removesuffix(ESTIMATED) + (" *" if concern.proposed else ""))
    about = f"{summary.names.score(concern.prediction)}. {concern.gate_note}"
    name.markdown(f":small[**{title}**]  \n:small[{OUTCOMES[concern.outcome]}]", help=plain(about))
    cost.markdown(f":small[{plain(' '.join([concern.link, concern.cost, concern.settling]).strip() or about)}]")
    if action := summary.next_step(concern):
        label, tab = STEPS[action]
        if step.button(label, key=f"step {concern.feature}", width="stretch"):
            session.open_cell(concern.prediction, concern.feature, tab)
