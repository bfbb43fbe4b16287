"""Whether one model is no worse than another, and their matrices, saliency maps and ℜ next to each other."""

import pandas as pd
import streamlit as st

from featureuse._base.errors import InputError
from featureuse.answer.cell import Cell
from featureuse.answer.summary import summaries
from featureuse.answer.wording import basis
from featureuse.data.scores import Score
from featureuse.figures.matrix import LEGEND
from featureuse.runner.kinds import KINDS
from featureuse.runner.records import at_once
from featureuse.study.changes.models import set_tags
from featureuse.study.results import current_results
from featureuse.study.snapshot import snapshot
from featureuse.usage.ranking import first_cell, strongest_scores
from featureuse_ui import session
from featureuse_ui.panels import blocks, matrix, saliency, versions
from featureuse_ui.widgets import choose, explained_errors, plain

TAGS = ("task", "backbone", "aggregation", "copies")
IMAGES, FIRST_MODELS = 6, 2


def show() -> None:
    st.title("Side by side")
    state = session.required()
    try:
        results = current_results(state)
    except InputError:
        session.dead_end("This page needs verdicts.", "results", "Go to the results")
    st.caption(plain(basis(results)))
    with explained_errors():
        versions.show(results)
    st.subheader("Which relies more on what?", anchor=False)
    verdicts = results.audit.verdicts
    names = list(verdicts["model"].unique())
    chosen = session.remembered_many("models", names, "Models", names[:FIRST_MODELS])
    verdicts = verdicts[verdicts["model"].isin(chosen)]
    verdicts = verdicts[verdicts["prediction"].isin(strongest_scores(verdicts, matrix.MOST_SCORES))]

    above = st.container()
    selected = st.session_state.get("score"), st.session_state.get("feature")
    if selected not in set(zip(verdicts["prediction"], verdicts["feature"], strict=True)):
        deciding = [
            column for summary in summaries(results) if summary.decided for column in summary.decided.rule.columns
        ]
        at_stake = verdicts[verdicts["prediction"].isin(deciding)]
        selected = first_cell(at_stake if len(at_stake) else verdicts)
    matrix.clickable(
        results,
        results.with_drivers(verdicts),
        lambda score, feature: st.session_state.update(score=score, feature=feature),
        selected=selected,
    )
    cell = Cell(results, *map(str, selected))
    st.caption(f"{LEGEND} **Click a cell** to choose the class and the images.")
    st.markdown(f"**{cell.verdict['verdict'].capitalize()}.** {plain(cell.verdict['finding'])}")
    with above, explained_errors():
        _differences(cell, chosen)
    views = {
        "Where they look": _maps,
        "Resemblance ℜ": _resemblance,
        "Tags and agreement": _tags,
        "Classes that use each feature": _classes,
    }
    session.tabs("side by side tab", views, cell, chosen)


def _differences(cell: Cell, chosen: list[str]) -> None:
    state, names = cell.results.state, cell.results.audit.names
    others = [score for score in map(Score.of, state.predictions) if score.model != cell.model.name]
    if not others:
        st.caption("Add a second model to see which relies more on each feature.")
        return
    alike = max(others, key=lambda score: (score.target == cell.target, score.model in chosen))
    label, columns = f"Compare {plain(names.score(cell.prediction))} with", [score.column for score in others]
    other = choose(
        label, columns, alike.column, format_func=names.score, key=f"against {cell.prediction} {chosen}", width=420
    )
    with st.spinner("Comparing"):
        blocks.result(
            state, at_once(state, "differences", cell.model.name, target=cell.target, other=other), "differences"
        )


def _maps(cell: Cell, chosen: list[str]) -> None:
    state = cell.results.state
    if not (ends := cell.ends(IMAGES)) or cell.samples.empty:
        st.caption("Saliency maps need images.")
        return
    heading, rows = ends.popitem()
    models = [model for model in map(state.settings.model, chosen) if cell.target in model.classes]
    style = saliency.controls(state.dataset, models, "side by side")
    st.markdown(f"**{plain(heading)}**")
    saliency.originals(state.dataset, rows.tolist())
    for model in models:
        saliency.rows_of_maps(state, model, cell.target, rows.tolist(), style)
    saliency.panel_downloads(state, models, cell.target, rows.tolist(), style, "side by side")


def _resemblance(cell: Cell, chosen: list[str]) -> None:
    state = cell.results.state
    if not blocks.result(state, at_once(state, "robustness", models=chosen), "robustness"):
        session.link("adversarial", "Attack the models or measure ℜ, and their charts will show here")


def _tags(cell: Cell, _: list[str]) -> None:
    state = cell.results.state
    models = state.settings.models
    st.caption(
        "Type how each model was built, such as its backbone (the kind of network). With several models, this shows "
        "whether those that were built alike use the same features."
    )
    names = list(dict.fromkeys([*TAGS, *(name for model in models for name in model.tags)]))
    table = pd.DataFrame(
        [{name: model.tags.get(name, "") for name in names} for model in models], [model.name for model in models]
    )
    # A key that followed the values would redraw the editor after each one, and drop what is typed meanwhile.
    edited = st.data_editor(
        st.session_state.setdefault(key := f"tags of {list(table.index)} {session.undos()}", table),
        key=f"{key} editor",
        alt="The models' tags",
    ).fillna("")
    if st.session_state[f"{key} editor"]["edited_rows"]:
        set_tags(state.study, edited.to_dict("index"))
        state = snapshot(state.study)
    else:
        st.session_state[key] = table
    if not blocks.result(state, at_once(state, "agreement"), "agreement"):
        st.info("Nothing to compare yet: no two models have the same entry in a column.")


def _classes(cell: Cell, _: list[str]) -> None:
    if not blocks.result(cell.results.state, at_once(cell.results.state, "classes"), "classes"):
        st.caption(KINDS["classes"].description)
