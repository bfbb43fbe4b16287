"""Who a model was judged on, and who is absent."""

import re

import numpy as np

from featureuse._base.errors import counted
from featureuse.answer.summary import Summary
from featureuse.data.names import joined
from featureuse.study import subgroups
from featureuse.study.training_rows import training_rows
from featureuse.usage.harm import FEWEST_CASES
from featureuse.usage.sentences import group_noun

MOST_NAMED = 5


def present(summary: Summary) -> str:
    state = summary.results.state
    by = joined([summary.names.within(name) for name in subgroups.in_force(state)])
    chosen = ", as proposed" if state.settings.use.by is None else ""
    text = f"The subgroups are by {by}{chosen}, with each crossed pair." if by else "There are no subgroups."
    if (found := summary.assessment) is None:
        return text
    cases = found.overall.loc["sensitivity"]
    among = (
        f", from {cases['patients']:,} {group_noun(summary.results.question)}s"
        if cases["patients"] < cases["n"]
        else ""
    )
    return f"{counted(cases['n'], f'{summary.score} case')}{among}. {text}"


def absent(summary: Summary) -> str:
    return (
        " ".join(filter(None, [_left_out(summary), _thin(summary), _unrecorded(summary)]))
        or "Every row counts, and every subgroup has cases. Whoever the data do not hold was not tested."
    )


def _left_out(summary: Summary) -> str:
    state = summary.results.state
    unlabelled = state.dataset.labels.codes < 0
    trained = ~unlabelled & training_rows(state.dataset, summary.model)
    unscored = ~unlabelled & ~trained & summary.scores.each.isna().all(axis=1).to_numpy()
    filtered = ~(unlabelled | trained | unscored | np.isin(np.arange(len(trained)), summary.results.rows))
    reasons = {
        "without a label": unlabelled,
        "that it was trained on": trained,
        "without a score": unscored,
        "by the filter": filtered,
    }
    parts = [f"{rows.sum():,} {reason}" for reason, rows in reasons.items() if rows.any()]
    return f"Rows left out: {joined(parts)}." if parts else ""


def _thin(summary: Summary) -> str:
    if (found := summary.assessment) is None:
        return ""
    rows = found.table[(found.table["measure"] == "sensitivity") & (found.table["kind"] == "group")]
    thin = rows[(rows["patients"] < FEWEST_CASES) & ~rows["subgroup"].str.endswith("=unknown")]
    noun = group_noun(summary.results.question) if summary.results.question.group else "row"
    # A column's first thin level comes before another's second.
    turn = thin.groupby(thin["subgroup"].str.partition("=")[0]).cumcount() if len(thin) else thin["n"]
    thin = thin.assign(turn=turn).sort_values(["turn", "patients"])
    parts = [f"{row.phrase} ({row.patients or 'none'})" for row in thin.head(MOST_NAMED).itertuples()]
    parts += [f"in {counted(len(thin) - MOST_NAMED, 'more subgroup')}"] if len(thin) > MOST_NAMED else []
    return f"Under {FEWEST_CASES} {noun}s with the condition were seen {joined(parts)}." if parts else ""


def _unrecorded(summary: Summary) -> str:
    dataset = summary.results.state.dataset
    columns = " ".join(dataset.frame.columns).lower()
    expected = dataset.modality.expected if dataset.modality else {}
    lacking = [name for name, pattern in expected.items() if not re.search(pattern, columns)]
    return f"The tables have no column for {joined(lacking, 'or')}." if lacking else ""
