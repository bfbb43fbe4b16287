"""The first screen of Results: all models side by side, against the criteria and on the three questions."""

from collections.abc import Callable

import streamlit as st

from featureuse.analyses.confirming.stress_wording import fixable
from featureuse.answer import wording
from featureuse.answer.assembly import ModelAnswer, main_drivers, model_answer, worst_edits, worst_groups
from featureuse.answer.summary import Summary, by_decision
from featureuse.evaluation import criteria
from featureuse.evaluation.doubts import by_model
from featureuse.figures.blocks import Chart
from featureuse.figures.style import CONFIG
from featureuse.storage.settings import Feature
from featureuse.study.changes.features import tick_features
from featureuse.study.results import Results
from featureuse_ui import session
from featureuse_ui.panels import decision, scan, stress
from featureuse_ui.widgets import plain, warning

MARKS = {
    criteria.NOT_MET: ("red", ":material/cancel:"),
    criteria.UNDECIDED: ("gray", ":material/help:"),
    criteria.WITH_LIMITS: ("orange", ":material/rule:"),
    criteria.MET: ("blue", ":material/check_circle:"),
}
# What a window of 800 pixels has room for.
GROUPS, DRIVERS, EDITS, MOST_MODELS = 4, 3, 4, 4
WIDTHS = [1, 1.2]
Answers = list[tuple[Summary, ModelAnswer]]


def choose_decision(results: Results) -> list[Summary]:
    """The models that take it, the worst first."""
    offered = by_decision(results)
    if len(offered) == 1:
        return next(iter(offered.values()))
    return offered[session.remembered("decision", list(offered), "Decision", pills=len(offered) <= 3)]


def outcome_line(outcome: str | None, lead: str, text: str) -> None:
    colour, icon = MARKS[outcome or criteria.UNDECIDED]
    st.markdown(f":{colour}[{icon} **{plain(lead)}.**] {plain(text)}")


def _is_narrowed(results: Results) -> bool:
    """A filter or an adjustment changes what everything below it means."""
    return bool(results.filters or results.adjusted_for)


def beside_title(models: list[Summary]) -> None:
    st.space("stretch") if _is_narrowed(models[0].results) else basis(models)
    decision.button(models[0])


def basis(models: list[Summary]) -> None:
    results = models[0].results
    told = {summary.model.name: wording.basis(results, summary.model.name) for summary in models}
    text = (
        " ".join(f"{name}: {text}" for name, text in told.items()) if len({*told.values()}) > 1 else told.popitem()[1]
    )
    st.info(plain(text), icon=":material/filter_alt:") if _is_narrowed(results) else st.caption(plain(text))


def show(models: list[Summary]) -> None:
    results, answers = models[0].results, [(summary, model_answer(summary, unfinished=True)) for summary in models]
    with st.container(gap="xxsmall"):
        if _is_narrowed(results):
            basis(models)
        for caution in [
            *by_model({summary.model.name: answer.cautions for summary, answer in answers}),
            *results.warnings,
        ]:
            warning(caution)
        _criteria(answers)
    if len(models) > MOST_MODELS:
        names = [summary.model.name for summary in models]
        chosen = session.remembered_many("shown", names, "Models to show below", names[:MOST_MODELS])
        answers = [pair for pair in answers if pair[0].model.name in chosen]
    shown = [summary for summary, _ in answers]
    with st.container(gap="xsmall"):
        _question(wording.WORKS, answers, worst_groups(shown, GROUPS), _to_rates)
        _question(wording.RELIES, answers, main_drivers(shown, DRIVERS), _test_more)
        _question(wording.BREAKS, answers, worst_edits(shown, EDITS, unfinished=True), _edit)
        for text in by_model({summary.model.name: [answer.small_print] for summary, answer in answers}):
            st.caption(plain(text))


def _criteria(answers: Answers) -> None:
    first = answers[0][0]
    if first.decided and first.outcome is None:
        with st.container(horizontal=True, vertical_alignment="center"):
            question = "**May we use it?** That depends on how good it must be, which only you can say."
            st.markdown(f":material/help: {question}", width="content")
            decision.button(first, "Set the criteria", type="primary")
        return
    for summary, answer in answers if first.decided else ():
        outcome_line(summary.outcome, f"{summary.model.name}: {answer.outcome[0].lower()}", answer.outcome[1])


def _question(question: str, answers: Answers, picture: Chart | None, steps: Callable[[Answers], None]) -> None:
    with st.container(border=True):
        words, beside = st.columns(WIDTHS if picture else [2, 1])
    with words, st.container(gap=None):
        st.markdown(f"**{question}**")
        said: dict[str, list[str]] = {}
        for summary, answer in answers:
            said.setdefault(answer.questions[question], []).append(summary.model.name)
        for text, names in said.items():
            lead = f"**{plain(', '.join(names))}.** " if len(answers) > 1 else ""
            st.markdown(f":small[{lead}{plain(text)}]")
        with (st if picture else beside).container(horizontal=True, vertical_alignment="center"):
            steps(answers)
    if picture:
        event = beside.plotly_chart(
            picture.figure, config=CONFIG, alt=picture.title, key=question, on_select="rerun", selection_mode="points"
        )
        if question == wording.BREAKS:
            stress.open_clicked(event)
        for point in event["selection"]["points"]:
            if "customdata" in point:
                session.open_subgroup(point["customdata"])


def _to_rates(answers: Answers) -> None:
    if answers[0][0].decided:
        session.link("rates", ":small[Every subgroup]")
        if len(answers) > 1:
            session.link("side by side", ":small[Is one no worse?]", ":material/compare:")


def _test_more(answers: Answers) -> None:
    summary, state = answers[0][0], answers[0][0].results.state
    untested = next(filter(None, (answer.untested for _, answer in answers)), None)
    if untested and st.button(
        ":small[Test that column]", key=f"add {untested}", icon=":material/add:", type="tertiary"
    ):
        tick_features(state.study, [Feature(name=untested)])
        session.compute_if_slow(state.study)
        st.rerun()
    if state.settings.data.images:
        scan.button(state, summary.model, type="tertiary")
    if summary.decided:
        session.link("site", ":small[What rests on it, and what of another site?]")


def _edit(answers: Answers) -> None:
    stress.button(answers[0][0].results.state)
    for summary, _ in answers:
        name, broken = summary.model.name, fixable(summary.edited) if "layers" in summary.model.abilities else []
        if broken and st.button(
            f":small[Fix {plain(name)}]", key=f"fix {name}", icon=":material/build:", type="tertiary"
        ):
            st.session_state.update(model=name, edit=f"{broken[0][1]} {broken[0][0]}")
            session.go("edit")
