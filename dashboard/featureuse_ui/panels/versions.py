"""Is the new version no worse?"""

import streamlit as st

from featureuse.answer import rates
from featureuse.study.assessment import compared
from featureuse.study.results import Results
from featureuse.usage import assessed
from featureuse_ui import session
from featureuse_ui.panels import answer, decision, mistakes
from featureuse_ui.widgets import chart, download, plain

GROUPS = 7
CHANGES = {
    "newly missed": (True, False),
    "newly found": (True, True),
    "newly flagged": (False, False),
    "newly cleared": (False, True),
}


def show(results: Results) -> None:
    st.subheader("Is the new version no worse?", anchor=False)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        named = {summary.model.name: summary for summary in answer.choose_decision(results) if summary.decided}
        names = [model.name for model in results.state.settings.models if model.name in named]
        if len(names) < 2:
            st.caption("This needs two models that take the same decision. Add the other under Data and models.")
            return
        new = session.remembered("new", names, "New version", names[-1], width=220)
        summary, margin = named[new], results.state.settings.use.margin
        old = session.remembered(
            "old", [name for name in names if name != new], "In place of", summary.model.derived_from, width=220
        )
        accepted = decision.margin_input(margin, "margin of versions", width=380)
    if accepted != margin:
        session.configure(results.state.study, margin=accepted)
    assert summary.decided
    found = compared(results, summary.decided, old)
    outcome, why, changed = rates.no_worse(found, new, old, summary.score)
    answer.outcome_line(found.outcome, outcome, why)
    st.markdown(plain(changed))
    picture = rates.changes(found, GROUPS)
    chart(picture.figure, alt=picture.title)
    st.caption(
        "The subgroups that lose most surely. Left of 0, the new version is worse. Dashed: the accepted loss. "
        "Since many subgroups are searched, one counts as worse only if it lies well beyond that line."
    )
    section = st.expander("The cases that changed", key="section changed", on_change="rerun")
    if section.open:
        with section:
            assert found.against is not None
            change = session.remembered("change", list(CHANGES), "Change", pills=True, format_func=str.capitalize)
            now, before, (is_case, right) = found.calls, found.against, CHANGES[change]
            side = "sensitivity" if is_case else "specificity"
            rows = now.counted(side) & before.counted(side) & (now.correct == right) & (before.correct != right)
            scores = {"before": before.scores, "after": now.scores}
            order = now.scores * (1 if is_case != right else -1)
            mistakes.show(results, f"{change.capitalize()}: {rows.sum():,}", rows, scores, order, "changed-cases")
    download("Download the changes in every subgroup", lambda: assessed.as_public(found), "no-worse", type="tertiary")
