"""What the audit found, in sentences, and what the reader must know to trust it."""

import streamlit as st

from featureuse.api import WITHIN_LABELS, Results, findings
from featureuse_ui.widgets import plain, warning

ICONS = {"": ":blue[:material/info:]", "wanted": ":blue[:material/check_circle:]"}
SHOWN = 3


def show(results: Results) -> None:
    verdicts = results.audit.verdicts
    for message in results.warnings:
        warning(message)
    used = findings.strongest(verdicts)
    if used.empty:
        (warning if findings.gaps(verdicts) else st.info)(findings.nothing_used(verdicts))
    for role, own in used.groupby("role", sort=False):
        sentences = [f"- {plain(text.removeprefix(f'{WITHIN_LABELS}, '))}" for text in own["finding"]]
        shown, icon = SHOWN if role != "wanted" else 1, ICONS.get(role, ":orange[:material/warning:]")
        st.markdown("\n".join([f"{icon} **{findings.HEADINGS[role]}** {WITHIN_LABELS}:", *sentences[:shown]]))
        if sentences[shown:]:
            st.expander(f"{len(sentences) - shown} more", type="compact").markdown("\n".join(sentences[shown:]))
    st.caption(plain(findings.circumstances(results)))
