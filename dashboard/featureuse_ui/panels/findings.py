"""What the audit found, in sentences, and what the reader must know to trust it."""

from collections.abc import Collection

import streamlit as st

from featureuse._base.errors import listing
from featureuse.study.results import Results
from featureuse.usage.sentences import WITHIN_LABELS
from featureuse.usage.verdicts import NOT_TESTABLE, USED
from featureuse_ui.widgets import plain, warning

HEADINGS = {
    "unwanted": ":orange[:material/warning:] **Used, but should not be.**",
    "control": ":orange[:material/warning:] **A control is flagged.** It may move with a feature that is used.",
    "": ":blue[:material/info:] **Used.**",
    "wanted": ":blue[:material/check_circle:] **Used, as expected.**",
}
SHOWN = 3


def show(results: Results) -> None:
    state, verdicts = results.state, results.audit.verdicts
    for message in results.audit.warnings:
        warning(message)
    for name, performance in state.performance.items():
        for message in [] if isinstance(performance, str) else performance.warnings:
            warning(f"Model '{name}': {message}")
    # One sentence for each model and feature: that of its strongest score.
    used = verdicts[verdicts["verdict"] == USED].round({"strength": 6})
    used = used.sort_values(["strength", "direction"], ascending=False)
    others = used.groupby(["model", "feature"])["prediction"].transform(lambda names: _also(names.iloc[1:]))
    used = used.assign(finding=used["finding"] + others.astype("str")).drop_duplicates(["model", "feature"])
    if (verdicts["verdict"] == NOT_TESTABLE).all():
        warning(f"Nothing could be tested. {verdicts['note'].iloc[0]}")
    elif used.empty:
        st.info(
            "There is no evidence that any of these features is used. "
            "A weak reliance can go unseen: each cell says how weak."
        )
    for role, heading in HEADINGS.items():
        sentences = [
            f"- {plain(text.removeprefix(f'{WITHIN_LABELS}, '))}" for text in used.loc[used["role"] == role, "finding"]
        ]
        if not sentences:
            continue
        shown = SHOWN if role != "wanted" else 1
        st.markdown("\n".join([f"{heading} {WITHIN_LABELS}:", *sentences[:shown]]))
        if sentences[shown:]:
            st.expander(f"{len(sentences) - shown} more", type="compact").markdown("\n".join(sentences[shown:]))
    notes = list(verdicts["trained_on"].unique())
    audit = state.settings.audit
    if audit.filters:
        notes.append(f"Only rows with {' and '.join(map(str, audit.filters))} are tested.")
    if results.variants_tried > 1:
        notes.append(f"{results.variants_tried} variants of the analysis have been tried in this study.")
    st.caption(plain(" ".join(notes)))


def _also(predictions: Collection[str]) -> str:
    if not len(predictions):
        return ""
    return f" It is also used for {listing((name.rpartition(':')[2] for name in predictions), 4)}."
