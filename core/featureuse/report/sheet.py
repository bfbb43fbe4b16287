"""The page to sign: one for each model and decision. docs/assessing.md says what it holds and what it leaves out."""

from collections.abc import Iterator
from datetime import date
from html import escape
from importlib.metadata import version

import pandas as pd

from featureuse._base.errors import without_flags
from featureuse._base.files import file_hash, value_hash
from featureuse.answer import cohort, wording
from featureuse.answer.assembly import MOST_IN_PRINT, model_answer, worst_groups
from featureuse.answer.summary import Summary
from featureuse.data.cells import spell
from featureuse.data.names import joined
from featureuse.evaluation.criteria import WITH_LIMITS
from featureuse.figures.blocks import Chart, Grid
from featureuse.figures.html import as_html
from featureuse.study.dataset import files_behind
from featureuse.study.training_rows import training_note
from featureuse.usage import assessed, gate
from featureuse.usage.sentences import in_points

NOT_STATED = "Not stated."
GROUPS_DRAWN, MOST_LISTED, HASH_DIGITS = 6, 40, 12
OVERALL = ("sensitivity", "specificity", "ppv", "npv", "flagged", "auc", "observed_over_expected", "calibration_slope")
LIMITS = (
    "The figures hold for data like these. That a score follows a feature does not show that the feature is the cause. "
    "This page is no certificate, and claims compliance with no standard."
)


def sheet(summary: Summary) -> str:
    state, answer = summary.results.state, model_answer(summary, MOST_IN_PRINT)
    use, (outcome, why) = state.settings.use, answer.outcome
    title = f"May we use “{summary.model.name}”" + (f" to find {summary.score} cases?" if summary.decided else "?")
    trained = training_note(state.dataset, state.settings, state.groups, summary.model)
    chart = forest(summary)
    errors = [f"'{state.names.feature(name)}' is left out. {message}" for name, message in state.errors.items()]
    warnings = [*answer.cautions, *summary.results.warnings, *errors]
    before = {
        "Intended use": use.intended_use or NOT_STATED,
        "Reference standard": use.reference_standard or NOT_STATED,
        "Cohort": "\n".join(filter(None, [use.data_source, f"{answer.basis} {cohort.present(summary)}"])),
        "Who is absent": cohort.absent(summary),
        "Threshold": f"{spell(summary.decided.rule.threshold)}. {answer.small_print}"
        if summary.decided
        else answer.small_print,
        "Criteria": _criteria(summary),
        **_not_shown(summary),
        wording.WORKS: answer.questions[wording.WORKS],
    }
    after = {question: answer.questions[question] for question in (wording.RELIES, wording.BREAKS)}
    after |= _gate(summary) | {"Limits": f"{trained} {LIMITS}", "Conclusion": wording.conclusion(summary) or NOT_STATED}
    return (
        f'<section class="sheet"><h2>{escape(title)}</h2><p class="note">{escape(state.settings.name)}, '
        f"{date.today()}</p>"
        f'<p class="outcome"><b>{escape(outcome)}.</b> {escape(why)}</p>'
        + "".join(f'<p class="warning"><b>Warning.</b> {escape(without_flags(text))}</p>' for text in warnings)
        + _entries(before)
        + as_html([*_overall(summary), *filter(None, [chart])])
        + (f'<p class="note">{escape(wording.about_forest(summary))}</p>' if chart else "")
        + _entries(after)
        + '<div class="signing"><span>Name and role</span><span>Date</span><span>Signature</span></div>'
        + f'<p class="note">{escape(_hashes(summary))}</p></section>'
    )


def forest(summary: Summary) -> Chart | None:
    return worst_groups([summary], GROUPS_DRAWN, row=17)


def _entries(entries: dict[str, str]) -> str:
    return (
        "<dl>" + "".join(f"<dt>{escape(lead)}</dt><dd>{escape(text)}</dd>" for lead, text in entries.items()) + "</dl>"
    )


def _criteria(summary: Summary) -> str:
    if not (summary.assessment and summary.assessment.floors):
        return "None are set."
    floors = assessed.floors_in_words(summary.assessment.floors)
    text = (
        f"At least: {floors}, over all rows and in each subgroup. A floor is met if the whole 95% interval clears it."
    )
    edited, margin = summary.edited, summary.results.state.settings.use.margin
    text += f" No edit may cost more than {in_points(margin)}." if len(edited) else ""
    excused = edited[edited["role"] == "excused"]["title"].unique()
    return text + (f" Left out by the auditor: {'; '.join(excused)}." if len(excused) else "")


def _not_shown(summary: Summary) -> dict[str, str]:
    """All the limits of "met with limits", of which its sentence names only the first."""
    if not (summary.assessment and summary.assessment.outcome == WITH_LIMITS):
        return {}
    by_column: dict[str, list[str]] = {}
    for title in (titles := assessed.lacking(summary.assessment).sort_values("place")["title"]).head(MOST_LISTED):
        column, _, level = title.partition(": ")
        by_column.setdefault(column, []).append(level)
    text = " ".join(f"{column}: {', '.join(levels)}.".replace(": .", ".") for column, levels in by_column.items())
    return {
        "Not shown to be met for": text
        + (f" And {len(titles) - MOST_LISTED} more." if len(titles) > MOST_LISTED else "")
    }


def _gate(summary: Summary) -> dict[str, str]:
    """A model can meet every floor and still follow what the auditor has ruled out."""
    titles = {gate.BEYOND: "Fails", gate.UNDECIDED: "Undecided, which is no pass", gate.BELOW: "Passes"}
    by_outcome: dict[str, list[str]] = {outcome: [] for outcome in titles}
    for concern in summary.concerns:
        if not concern.proposed:
            by_outcome[concern.outcome].append(summary.names.within(concern.feature))
    told = [f"{titles[outcome]}: {joined(names)}." for outcome, names in by_outcome.items() if names]
    tolerance = summary.results.state.settings.audit.tolerance
    asked = f"The gate asks whether reliance stays under a strength of {tolerance:g}, on a scale to 1."
    return {"What it should not use": " ".join([asked, *told])} if told else {}


def _overall(summary: Summary) -> Iterator[Grid]:
    if found := summary.assessment:
        rows = found.overall.reindex(OVERALL).dropna(subset="value").to_dict("records")
        yield Grid(
            "overall", pd.DataFrame([{assessed.TITLES[row["measure"]]: assessed.with_bounds(row) for row in rows}])
        )


def _hashes(summary: Summary) -> str:
    state, study = summary.results.state, summary.results.state.study
    files = [file for table in state.settings.data.tables for file in files_behind(study, table)]
    for model in state.settings.sources_of(summary.model):
        files += model.network.with_paths(study.path).contents() if model.network else []
        files += files_behind(study, model.scores.table) if model.scores and model.scores.table else []
    hashes = {file.name: file_hash(file) for file in files if file.is_file()}
    hashes |= {"rows and images": state.data_key, "settings": value_hash(state.settings.model_dump(mode="json"))}
    listed = "; ".join(f"{name} {digits[:HASH_DIGITS]}" for name, digits in hashes.items())
    return f"FeatureUse {version('featureuse')}. Hashes: {listed}."
