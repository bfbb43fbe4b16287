"""One cell in detail: its finding, its evidence, its impact and its images."""

import numpy as np
import pandas as pd
import streamlit as st

from featureuse._base.errors import InputError, counted
from featureuse.answer import wording
from featureuse.answer.cell import Cell
from featureuse.answer.summary import summary_about
from featureuse.figures.cell import error_rates, score_against_feature
from featureuse.independence.methods import TESTS
from featureuse.study.previews import previews
from featureuse.study.results import current_results
from featureuse.usage import details, harm
from featureuse.usage.ranking import first_cell
from featureuse.usage.sentences import impact_in_words, with_interval
from featureuse.usage.verdicts import NOT_TESTABLE, USED
from featureuse_ui import session
from featureuse_ui.panels import confirm, decision, fix, job, marking, saliency
from featureuse_ui.panels.measured import overlays
from featureuse_ui.widgets import chart, choose, gallery, plain, show_table, warning

IMAGES_AN_END = 6


def show() -> None:
    try:
        results = current_results(session.required())
    except InputError:
        if job.active(
            session.required().study
        ):  # after a fix, this cell's result comes back once the new model has run
            st.info("The study is being brought up to date. This cell will be back in a moment.")
            st.stop()
        session.dead_end("This page needs verdicts.", "results", "Go to the results")
    question, names = results.question, results.audit.names
    first = first_cell(results.audit.verdicts)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        session.link("results", "All results", ":material/arrow_back:")
        prediction = session.remembered("score", list(question.predictions), "Score", first[0], format_func=names.score)
        feature = session.remembered("feature", list(question.features), "Feature", first[1], format_func=names.feature)
        st.space("stretch")
        session.link("guide", "What a verdict does and does not say", ":material/help:")
    opened = Cell(results, prediction, feature)
    cell = opened.verdict
    with st.container(border=True, gap="xsmall"):
        st.markdown(f"**{cell['verdict'].capitalize()}.** {plain(cell['finding'])}")
        if opened.as_driver and cell["verdict"] != NOT_TESTABLE:
            st.markdown(plain(opened.as_driver))
        st.caption(plain(wording.basis(results, opened.model.name)))
    if feature in results.state.feature_columns.concepts and st.button("Check it by marking a few images"):
        st.session_state.update({"defining": feature, "features tab": "Define your own", "marking": marking.CHECK})
        session.go("features")
    if cell["verdict"] == NOT_TESTABLE:
        return
    if cell["note"]:
        warning(cell["note"])
    views = {
        "Evidence": _evidence,
        "Impact": _impact,
        "Images and saliency": _images,
        "Confirm": confirm.show,
        "Fix": fix.show,
    }
    session.tabs("cell tab", views, opened)


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.2g}"


def _evidence(opened: Cell) -> None:
    results, cell, key = opened.results, opened.verdict, opened.key
    audit = results.audit
    with st.container(horizontal=True):
        interval = f"95% interval {cell['strength_low']:.2f} to {cell['strength_high']:.2f}"
        st.metric(
            "Strength",
            f"{cell['strength']:.2f}",
            delta_description=interval,
            help="From 0 to 1, for a link of any shape.",
        )
        if not np.isnan(cell["correlation"]):
            interval = f"95% interval {cell['correlation_low']:+.2f} to {cell['correlation_high']:+.2f}"
            st.metric("Correlation within labels", f"{cell['correlation']:+.2f}", delta_description=interval)

        if cell["verdict"] != USED and not np.isnan(cell["detectable"]):
            st.metric(
                "Smallest detectable", f"{cell['detectable']:.2f}", help="A correlation that would show 4 times in 5."
            )
        counts = f"in {cell['groups']:,} groups; " * (cell["groups"] < cell["n"]) + f"{cell['missing']:,} left out"
        st.metric("Samples", f"{cell['n']:,}", delta_description=counts)
    st.markdown(plain(opened.gate_note), help="Set the tolerance under Results, Advanced.")
    if (unfiltered := results.table("unfiltered")) is not None and (other := opened.rows_of(unfiltered).iloc[0])[
        "verdict"
    ] != NOT_TESTABLE:
        st.markdown(
            f"Without the filter: **{other['verdict']}**, strength {other['strength']:.2f}, {other['n']:,} samples."
        )
    _scatter(opened)
    left, right = st.columns(2)
    with left:
        st.markdown("**In each label**")
        labels = details.by_label(audit.question, *key)
        correlations = [with_interval(*row) for row in labels[details.SIZES[:3]].to_numpy()]
        explained = ["" if np.isnan(share) else f"{share:.0%}" for share in labels["explained"]]
        shown = {
            "Label": labels["label"].map(audit.names.label),
            "Samples": labels["n"],
            "Correlation (95% interval)": correlations,
            "Explained": explained,
        }
        show_table(labels, "by-label", pd.DataFrame({name: own for name, own in shown.items() if any(own)}))
    with right:
        st.markdown("**Mean score by level**, for the same mix of labels")
        levels = details.by_level(audit.question, *key)
        show_table(levels, "by-level", levels.round(3).set_axis([cell["title"], "Samples", "Mean score "], axis=1))
    together = "A majority of them reaches" if results.rules.rule == "majority" else "Together they give"
    corrected = f", or {_p(cell['p_adjusted'])} after correcting for the size of the matrix"
    st.markdown(
        f"**Each test.** {together} {_p(cell['p_value'])}{'' if results.rules.correction == 'none' else corrected}. "
        f"A use counts from p ≤ {results.rules.alpha:g}."
    )
    tests = opened.rows_of(audit.tests)
    shown = {
        "Test": [TESTS[name].title for name in tests["test"]],
        "What it asks": [TESTS[name].description for name in tests["test"]],
        "Answer": np.where(tests["p_value"] <= results.rules.alpha, "✓ Yes", "✗ No evidence"),
        "Result": [_p(p) for p in tests["p_value"]],
    }
    show_table(tests, "cell-tests", pd.DataFrame(shown))


def _scatter(cell: Cell) -> None:
    ids = cell.results.state.dataset.joined.ids[cell.results.question.table.index]
    figure = score_against_feature(cell.results.audit, *cell.key, ids)
    event = chart(
        figure,
        key=f"scatter {cell.key}",
        on_select="rerun",
        selection_mode="points",
        alt="The score against the feature",
    )
    hint = " Click a dot to see its image." if len(cell.samples) else ""
    st.caption(f"A panel per true label. Dots are samples, diamonds their median.{hint}")
    clicked = np.ravel([point["customdata"] for point in event["selection"]["points"] if "customdata" in point]).astype(
        int
    )
    if len(rows := ids.index[clicked[clicked < len(ids)]].intersection(cell.samples.index)):
        _gallery(cell, rows.to_numpy())


def _impact(cell: Cell) -> None:
    summary = summary_about(cell.results, cell.prediction)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**Who pays for it?** {plain(wording.operating_point(summary))}", width="stretch")
        decision.button(summary)
    if summary.calls is None:
        return
    for caution in wording.flaw(summary):
        warning(caution)
    st.markdown(plain(wording.cost(summary, cell.feature, whole=True)))
    impact = harm.impact(cell.results.question, summary.calls, cell.feature, summary.names)
    chart(error_rates(impact, cell.title), alt="Sensitivity and specificity by level")
    show_table(impact, "impact", impact_in_words(impact, cell.title))
    missing = cell.verdict["missing"]
    left_out = f" Left out, for lack of a value: {counted(missing, 'sample')}." if missing else ""
    st.caption(f"Levels can differ in their mix of labels, which also moves these rates.{left_out}")


def _images(cell: Cell) -> None:
    state = cell.results.state
    if cell.samples.empty:
        st.caption("This study has no images. Choose their folder under Data and models to see them here.")
        return
    labels = [None, *sorted(cell.samples["label"].unique())]
    label = choose(
        "Images of", labels, None, format_func=lambda name: state.names.label(name or "All labels"), width=320
    )
    style = saliency.controls(state.dataset, [cell.model], "cell", first=False)
    for heading, rows in cell.ends(IMAGES_AN_END, label).items():
        st.markdown(f"**{plain(heading)}**")
        _gallery(cell, rows)
        saliency.rows_of_maps(state, cell.model, cell.target, rows.tolist(), style)
        saliency.panel_downloads(state, [cell.model], cell.target, rows.tolist(), style, heading)


def _gallery(cell: Cell, rows: np.ndarray) -> None:
    samples, captions = cell.samples.loc[rows], cell.captions(rows)
    if cell.definition.scorer:
        overlays(
            previews(cell.results.state.dataset, cell.definition, rows, cell.results.state.settings.seed), captions
        )
    else:
        gallery(samples, [f"{name}, {caption}" for name, caption in zip(samples["id"], captions, strict=True)])
