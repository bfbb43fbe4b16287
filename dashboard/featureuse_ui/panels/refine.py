"""Asking the question differently: adjusting, filtering, checking with random features, and choosing tests."""

from typing import Any

import pandas as pd
import streamlit as st

from featureuse.data.cells import as_text
from featureuse.data.filters import Filter
from featureuse.independence.methods import TESTS
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Audit
from featureuse.study.results import Results
from featureuse.study.snapshot import Snapshot
from featureuse.usage import random_check
from featureuse.usage.question import DEFAULT_TESTS
from featureuse_ui import session
from featureuse_ui.widgets import choose, choose_many, error, explained_errors, plain, show_table

RULES = {"combined": "One combined p-value", "majority": "A majority of the tests"}
CORRECTIONS = {"fdr": "False discovery rate", "holm": "Holm: no false alarm at all", "none": "None"}
PRESETS = {
    "Use the dissertation's protocol": {"rule": "majority", "tests": None, "alpha": 0.01, "correction": "none"},
    "Use the default": Audit().model_dump(include={"rule", "tests", "alpha", "correction"}),
}
RELATED = 0.2
MOST_RELATED, MOST_LISTED_VALUES = 8, 200


def show(results: Results, ready: bool) -> None:
    """These stay on the page without results, since one of them may be what prevents the results."""
    st.header("Look closer", anchor=False)
    sections = {
        "adjust": ("Is it this feature, or one that moves with it?", _adjust),
        "filter": ("Test only some rows", _filter),
        "check": ("Check the false-alarm rate on this data", _check),
        "advanced": ("Advanced: tests and error rate", _advanced),
    }
    for key, (title, view) in sections.items():
        section = st.expander(title, key=f"section {key}", on_change="rerun")
        if section.open:
            with section, explained_errors():
                view(results, ready)


def _change(study: StudyFolder, **values: Any) -> None:
    session.configure(study, compute=True, **values)


def _adjust(results: Results, ready: bool) -> None:
    state = results.state
    current = state.settings.audit.adjust_for
    st.markdown("A feature that moves with a used one is flagged too. Adjusting for the other shows what remains.")
    chosen = choose_many("Adjust for", _columns(state), current, format_func=state.names.feature)
    if chosen != current:
        _change(state.study, adjust_for=chosen)
    if not ready:
        return
    related, verdicts = results.related_features, results.audit.verdicts
    titles = dict(zip(verdicts["feature"], verdicts["title"], strict=True))
    strong = related[related["strength"] >= RELATED].head(MOST_RELATED)
    if strong.empty:
        st.caption("No two of the chosen features move together noticeably within labels.")
    for first, second, strength in zip(strong["feature"], strong["other"], strong["strength"], strict=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(
                f"**{plain(titles[first])}** and **{plain(titles[second])}** move together (strength {strength:.2f}).",
                width="stretch",
            )
            for name in (first, second):
                if name not in current and st.button(
                    f"Adjust for {plain(titles[name])}", key=f"adjust {first} {second} {name}"
                ):
                    _change(state.study, adjust_for=[*current, name])
    if len(related):
        with st.expander("Every pair", type="compact"):
            show_table(related, "related-features", related.round(2))


def _columns(state: Snapshot) -> list[str]:
    data = state.settings.data
    return [name for name in state.table if name not in {*state.predictions, *data.label, data.tables[0].id}]


def _filter(results: Results, ready: bool) -> None:
    state = results.state
    filters = state.settings.audit.filters
    st.markdown(
        "The unfiltered matrix is shown beside the filtered one. Trying many filters makes some cell significant by "
        "chance, so the study counts them. Do not filter on something that the score influenced, such as a referral."
    )
    for condition in filters:
        if st.button(f"Remove the filter {plain(condition)}", icon=":material/close:"):
            _change(state.study, filters=[one for one in filters if one != condition])
    column = st.selectbox(
        "Filter on",
        [*state.settings.data.label, *_columns(state)],
        None,
        state.names.feature,
        key=f"filter on {len(filters)}",
    )
    if column is None:
        return
    values = state.table[state.dataset.joined.resolve(column) if column not in state.table else column].dropna()
    if pd.api.types.is_float_dtype(values) and values.nunique() > 2:
        with st.container(horizontal=True):
            low = st.number_input(
                "From", value=None, placeholder=f"{values.min():g}", format="%g", key=f"from {column}"
            )
            high = st.number_input(
                "Up to", value=None, placeholder=f"{values.max():g}", format="%g", key=f"to {column}"
            )
        new = Filter(column=column, low=low, high=high)
    else:
        options = sorted(as_text(values).value_counts().index[:MOST_LISTED_VALUES])
        new = Filter(column=column, values=st.multiselect("Keep the rows with", options, key=f"keep {column}"))
    if st.button("Apply the filter", disabled=new == Filter(column=column)):
        _change(state.study, filters=[*(one for one in filters if one.column != column), new])


def _check(results: Results, ready: bool) -> None:
    state = results.state
    current = state.settings.audit.random_check
    st.markdown(
        "Random features cannot be used, so hardly any should be called used. This runs "
        f"{random_check.DRAWS} of them through the same settings, drawn per row and per id-like column."
    )
    if st.toggle("Check with random features", current) != current:
        _change(state.study, random_check=not current)
    if ready and (check := results.table("random-check")) is not None:
        summary = random_check.summary(check, results.rules.alpha)
        if check["passed"].all():
            st.success(plain(summary), icon=":material/check:")
        else:
            error(summary)
        show_table(check, "random-check")


def _advanced(results: Results, ready: bool) -> None:
    state = results.state
    audit = state.settings.audit
    with st.container(horizontal=True):
        for title, values in PRESETS.items():
            if st.button(title, disabled=audit.model_dump(include=set(values)) == values):
                _change(state.study, **values)
    st.caption(
        "The dissertation's protocol: partial correlation, FCIT and HSIC vote at 0.01, uncorrected. "
        "It is slower, and misses more."
    )
    left, middle, right = st.columns(3)
    with left:
        rule = choose("Verdict from", RULES, audit.rule)
    alpha = middle.number_input("Error rate", 1e-9, 0.999, audit.alpha, 0.005, format="%g")
    with right:
        correction = choose("Correction for the matrix", CORRECTIONS, audit.correction)
    help = "A feature is below tolerance where its strength is shown to stay under this."
    if (
        tolerance := left.number_input("Tolerance", 1e-3, 0.999, audit.tolerance, 0.05, format="%g", help=help)
    ) != audit.tolerance:
        _change(state.study, tolerance=tolerance)
    current = audit.tests or list(DEFAULT_TESTS[audit.rule])
    tests = choose_many(
        "Tests", list(TESTS), current, format_func=lambda name: TESTS[name].title if name in TESTS else name
    )
    if (rule, alpha, correction, tests) != (audit.rule, audit.alpha, audit.correction, current):
        _change(
            state.study,
            rule=rule,
            alpha=alpha,
            correction=correction,
            tests=audit.tests if tests == current else tests or None,
        )
