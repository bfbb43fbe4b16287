"""One cell in detail: its finding, its evidence, its impact and its images."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from featureuse.data.proposals import propose_threshold
from featureuse.figures.cell import error_rates, score_against_feature
from featureuse.independence.methods import TESTS
from featureuse.study.previews import previews
from featureuse.study.results import Results
from featureuse.usage import details
from featureuse.usage.sentences import impact_in_words, with_interval
from featureuse.usage.verdicts import NOT_TESTABLE, USED
from featureuse_ui import session
from featureuse_ui.panels import confirm, fix, saliency
from featureuse_ui.panels.matrix import Cell, selectors
from featureuse_ui.panels.measured import overlays
from featureuse_ui.widgets import chart, choose, choose_many, explained_errors, gallery, plain, show_table, warning

IMAGES_AN_END = 6
Row = dict[Any, Any]


def show(results: Results, selected: Cell) -> None:
    st.header("One cell in detail", anchor=False)
    selectors(results, selected)
    cell = _row(results.audit.verdicts, selected)
    with st.container(border=True):
        st.markdown(f"**{cell['verdict'].capitalize()}.** {plain(cell['finding'])}")
        session.link("guide", "What a verdict does and does not say", ":material/help:")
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
    for tab, view in zip(st.tabs(list(views), key="cell tab", on_change="rerun"), views.values(), strict=True):
        if tab.open:
            with tab, explained_errors():
                view(results, cell)


def _row(table: pd.DataFrame, cell: Cell) -> Row:
    return _rows(table, cell).iloc[0].to_dict()


def _rows(table: pd.DataFrame, cell: Cell) -> pd.DataFrame:
    return table[(table["prediction"] == cell[0]) & (table["feature"] == cell[1])]


def _p(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.2g}"


def _evidence(results: Results, cell: Row) -> None:
    audit, key = results.audit, (cell["prediction"], cell["feature"])
    with st.container(horizontal=True):
        if not np.isnan(cell["correlation"]):
            interval = f"95% interval {cell['correlation_low']:+.2f} to {cell['correlation_high']:+.2f}"
            st.metric("Correlation within labels", f"{cell['correlation']:+.2f}", delta_description=interval)
        st.metric(
            "Variation explained", f"{cell['explained']:.1%}", help="Of the score's ranks within labels, by any curve."
        )
        if cell["verdict"] != USED and not np.isnan(cell["detectable"]):
            st.metric(
                "Smallest detectable", f"{cell['detectable']:.2f}", help="A correlation that would show 4 times in 5."
            )
        counts = f"in {cell['groups']:,} groups; " * (cell["groups"] < cell["n"]) + f"{cell['missing']:,} left out"
        st.metric("Samples", f"{cell['n']:,}", delta_description=counts)
    judged = results.against_tolerance(_rows(audit.verdicts, key)).iloc[0]
    st.markdown(plain(judged["gate_note"]), help="Set the tolerance under Advanced.")
    if (unfiltered := results.table("unfiltered")) is not None and (other := _row(unfiltered, key))[
        "verdict"
    ] != NOT_TESTABLE:
        st.markdown(
            f"Without the filter: **{other['verdict']}**, strength {other['strength']:.2f}, {other['n']:,} samples."
        )
    _scatter(results, cell)
    left, right = st.columns(2)
    with left:
        st.markdown("**In each label**")
        labels = audit.by_label(*key)
        correlations = [with_interval(*row) for row in labels[details.SIZES[:3]].to_numpy()]
        explained = ["" if np.isnan(share) else f"{share:.0%}" for share in labels["explained"]]
        shown = {
            "Label": labels["label"],
            "Samples": labels["n"],
            "Correlation (95% interval)": correlations,
            "Explained": explained,
        }
        show_table(labels, "by-label", pd.DataFrame({name: own for name, own in shown.items() if any(own)}))
    with right:
        st.markdown("**Mean score by level**, for the same mix of labels")
        levels = audit.levels(*key)
        show_table(levels, "by-level", levels.round(3).set_axis([cell["title"], "Samples", "Mean score "], axis=1))
    st.markdown(
        f"**Each test.** Together they give {_p(cell['p_value'])}, or {_p(cell['p_adjusted'])} "
        "after correcting for the size of the matrix."
    )
    tests = _rows(audit.tests, key)
    shown = {
        "Test": [TESTS[name].title for name in tests["test"]],
        "What it asks": [TESTS[name].description for name in tests["test"]],
        "Answer": np.where(tests["p_value"] <= results.rules.alpha, "✓ Yes", "✗ No evidence"),
        "Result": [_p(p) for p in tests["p_value"]],
    }
    show_table(tests, "cell-tests", pd.DataFrame(shown))


def _scatter(results: Results, cell: Row) -> None:
    question = results.question
    files = results.state.dataset.files.loc[question.table.index]
    has_images = bool(files["image"].notna().any())
    figure = score_against_feature(question, cell["prediction"], cell["feature"], cell["title"], files["id"])
    key = f"scatter {cell['prediction']} {cell['feature']}"
    event = chart(figure, key=key, on_select="rerun", selection_mode="points", alt="The score against the feature")
    st.caption(
        "A panel per true label. Dots are samples, diamonds their median."
        + has_images * " Click a dot to see its image."
    )
    rows = [point["customdata"] for point in event["selection"]["points"] if "customdata" in point]
    rows = [row for row in np.ravel(rows).astype(int) if row < len(files) and pd.notna(files["image"].iloc[row])]
    if rows:
        _gallery(results, cell, np.array(rows))


def _impact(results: Results, cell: Row) -> None:
    question, key = results.question, (cell["prediction"], cell["feature"])
    st.markdown("Who pays for it: how often the model is right, at each level of the feature.")
    with st.container(horizontal=True):
        default = results.state.labels_meant(cell["model"], cell["prediction"])
        positive = choose_many(
            "This score stands for", question.labels.names, default, key=f"positive {key[0]}", width=320
        )
        threshold = st.number_input(
            "Call it positive from a score of",
            value=propose_threshold(question.predictions[key[0]]),
            step=0.05,
            format="%.3f",
            key=f"threshold {key[0]}",
            width=240,
        )
    impact = results.audit.impact(*key, threshold=threshold, positive=positive)
    chart(error_rates(impact, cell["title"]), alt="Sensitivity and specificity by level")
    show_table(impact, "impact", impact_in_words(impact, cell["title"]))
    st.caption("Levels can differ in their mix of diagnoses, which also moves these rates.")


def _images(results: Results, cell: Row) -> None:
    question = results.question
    _, column, chosen = details.cell(question, cell["prediction"], cell["feature"])
    chosen = chosen & results.state.dataset.files.loc[question.table.index, "image"].notna().to_numpy()
    if not chosen.any():
        st.caption("This study has no images. Choose their folder under Data and models to see them here.")
        return
    names = question.labels.names
    code = choose(
        "Images of",
        [None, *np.unique(question.labels.codes[chosen])],
        None,
        format_func=lambda one: "All labels" if one is None else names[one],
        width=320,
    )
    rows = np.random.default_rng(0).permutation(
        np.flatnonzero(chosen if code is None else chosen & (question.labels.codes == code))
    )
    if column.kind == "category":
        levels = [cell[end] for end in ("lowest", "highest") if cell[end] in column.levels]
        ends = {
            f"{cell['title']}: {level}": rows[column.values[rows] == column.levels.index(level)] for level in levels
        }
    elif column.kind == "angle":  # an angle has no ends, but it has opposites
        rows = rows[np.cos(2 * np.pi * column.values[rows] / column.period).argsort(kind="stable")]
        ends = {f"{cell['title']} near 0°": rows[::-1], f"{cell['title']} near {column.period / 2:g}°": rows}
    else:
        rows = rows[column.values[rows].argsort(kind="stable")]
        ends = {f"Lowest {cell['title']}": rows, f"Highest {cell['title']}": rows[::-1]}
    model = results.state.model(cell["model"])
    settings = saliency.controls(results.state, [model], "cell", first=False)
    for heading, own in ends.items():
        st.markdown(f"**{plain(heading)}**")
        _gallery(results, cell, own[:IMAGES_AN_END])
        target, shown = cell["prediction"].removeprefix(f"{model.name}:"), question.table.index[own[:IMAGES_AN_END]]
        saliency.rows_of_maps(results.state, model, target, shown.to_list(), *settings)


def _gallery(results: Results, cell: Row, rows: np.ndarray) -> None:
    question = results.question
    scores, column, _ = details.cell(question, cell["prediction"], cell["feature"])
    files = results.state.dataset.files.loc[question.table.index[rows]]
    captions = [
        f"{question.labels.names[code]}: {column.spell(value)}, score {score:.2f}"
        for code, value, score in zip(question.labels.codes[rows], column.values[rows], scores[rows], strict=True)
    ]
    feature = next(one for one in results.state.settings.features if one.name == cell["feature"])
    if feature.scorer:
        overlays(previews(results.state, feature, files.index), captions)
    else:
        gallery(files, [f"{name}, {caption}" for name, caption in zip(files["id"], captions, strict=True)])
