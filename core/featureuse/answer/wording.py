"""Every sentence of the answer. The page, the report and `Study.summary` add no words of their own."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from featureuse._base.errors import InputError, counted
from featureuse.analyses.confirming import stress_wording
from featureuse.analyses.result import drawn
from featureuse.answer import findings
from featureuse.answer.stress import stress_of
from featureuse.answer.summary import Concern, Summary
from featureuse.data.cells import spell
from featureuse.data.names import Names, joined, uncapitalised
from featureuse.data.scores import Score
from featureuse.evaluation.assessment import Assessment
from featureuse.evaluation.stopping import BEYOND
from featureuse.figures.blocks import Text
from featureuse.runner.records import Record
from featureuse.study import subgroups
from featureuse.study.assessment import assessment, compared
from featureuse.study.decision import Decided
from featureuse.study.performance import reading_of
from featureuse.study.results import Results
from featureuse.usage import assessed, gate, sentences
from featureuse.usage.estimated import UNSETTLED
from featureuse.usage.ranking import by_prominence
from featureuse.usage.sentences import percent
from featureuse.usage.verdicts import NOT_TESTABLE, USED

MOST_NAMED = 3  # drivers
LITTLE = 0.1  # the share under which the largest driver is not said to be followed mostly. A convention
WORKS, RELIES, BREAKS = "Does it work, and for whom?", "What does it rely on?", "What breaks it?"
VAGUE = 0.2  # the width of a rate's interval from which it is told. A convention
OUTCOMES = {gate.BEYOND: "Fails the gate", gate.UNDECIDED: "Undecided", gate.BELOW: "Passes the gate"}
PROPOSED_ROLE = "* Proposed as unwanted, and not yet confirmed."


@dataclass(frozen=True)
class NextStep:
    label: str
    advice: str
    tab: str  # of the cell's page


STEPS = {
    "evidence": NextStep("See why", "Read the evidence.", "Evidence"),
    "images": NextStep("See images", "Look at its images.", "Images and saliency"),
    "confirm": NextStep("Confirm it", "Confirm it by editing the images.", "Confirm"),
    "fix": NextStep("Fix it", "Retrain against it.", "Fix"),
    "fixing": NextStep("See the fix", "Read how the fix went.", "Fix"),
}


def reliance(drivers: pd.DataFrame, verdicts: pd.DataFrame, score: str, names: Names) -> str:
    """`drivers` are those of one score, and `verdicts` those of its model."""
    ranked = drivers[drivers["driver"] & (drivers["share"] > 0)].sort_values("share", ascending=False)
    doubt = _unsettled(verdicts, names)
    if ranked.empty:
        if (used := by_prominence(verdicts[verdicts["verdict"] == USED])).empty:
            return doubt.strip() or findings.nothing_used(verdicts)
        feature, other = names.within(used["feature"].iloc[0]), names.label(Score.of(used["prediction"].iloc[0]).target)
        return (
            f"Nothing tested clearly drives the decision. Its score for {uncapitalised(other)} uses {feature}, and "
            f"that link is {sentences.strength_word(used.iloc[0].to_dict())}.{doubt}"
        )
    named = ranked[ranked["share"] >= ranked["share"].iloc[0] / 4].head(MOST_NAMED).to_dict("records")
    parts = [
        f"{sentences.driver_title(row, names)} ({percent(row['share'])}"
        + (", a sign of easy or hard cases)" if names.wording(row["feature"]).case_mix else ")")
        for row in named
    ]
    if named[0]["share"] < LITTLE:
        return (
            f"The tested features explain little of its score for {score}: {percent(ranked['share'].sum())} in all, "
            f"led by {parts[0]}.{doubt}"
        )
    return f"Its score for {score} follows mostly {joined(parts)}.{doubt}"


def _unsettled(verdicts: pd.DataFrame, names: Names) -> str:
    features = verdicts["feature"][verdicts["note"].str.contains(UNSETTLED, regex=False)].unique()
    if not len(features):
        return ""
    return (
        f" It may use {joined([names.within(name) for name in features[:MOST_NAMED]])}: a score goes with the "
        "estimate, whose errors could explain that. The cell offers the marks that would decide it."
    )


def criteria(summary: Summary, most: int = 1) -> tuple[str, str]:
    """The outcome, and why."""
    if summary.decided is None or summary.assessment is None:
        return "Not assessed", operating_point(summary)
    if summary.outcome is None:
        return "No criteria yet", "Whether it may be used depends on floors that only you can set."
    why = assessed.outcome_in_words(summary.assessment, summary.decided.condition, most)
    if summary.outcome != summary.assessment.outcome:
        edits = stress_wording.counting(summary.edited)
        broken, undecided = (edits[edits["evidence"] == evidence] for evidence in stress_wording.WORST_FIRST[:2])
        why = f"On unedited images, the outcome is “{summary.assessment.outcome}”. But "
        why += (
            f"it breaks under {stress_wording.named(broken, most)}."
            if len(broken)
            else f"it is not shown to withstand {stress_wording.named(undecided, most, effects=False)}."
        )
    return summary.outcome.capitalize(), f"{why} {assessed.about_threshold(summary.assessment)}".strip()


def conclusion(summary: Summary) -> str:
    """The user's own, with a remark where it was written of something else."""
    if (saved := summary.model.conclusions.get(summary.score)) is None:
        several = summary.model.conclusion and len(summary.results.state.decisions[summary.model.name].taken) > 1
        return f"Of the model as a whole: {summary.model.conclusion}" if several else summary.model.conclusion or ""
    if saved.outcome == summary.outcome:
        return saved.text
    return f"{saved.text}\n(This was written when the outcome was “{saved.outcome or 'no criteria yet'}”.)"


def works(summary: Summary, most: int = 1) -> str:
    if summary.decided is None or summary.assessment is None:
        return operating_point(summary)
    return f"{operating_point(summary)} {assessed.worst_in_words(summary.assessment, summary.decided.condition, most)}"


def about_forest(summary: Summary) -> str:
    floors = " Dashed: the floor." if summary.outcome else ""
    return f"The subgroups that are most surely worst. Lines: 95% intervals.{floors}"


def unedited(summary: Summary) -> str:
    """What breaks it, while no edit has been tried."""
    if not summary.results.state.settings.data.images:
        return "Unknown. Only an edit of the images shows a cause, and this study has no images."
    suspect = f" The first suspect is {summary.names.within(summary.suspect.feature)}." if summary.suspect else ""
    return f"Unknown: no feature has been edited yet.{suspect}"


def untested(column: str, title: str, share: float) -> str:
    same = title.casefold() == column.replace("_", " ").casefold()
    named = f"The column “{title}”" if same else f"{title} (the column “{column}”)"
    return f"{named} is not tested, and would explain a further {percent(share)} of the score."


def basis(results: Results, model: str | None = None) -> str:
    """What an answer rests on. It stands beside every headline."""
    question, names = results.question, results.audit.names
    rows = (
        question.usable & results.state.scores[model].each.notna().any(axis=1).to_numpy()[results.rows]
        if model
        else question.usable
    )
    filters = [f"{names.within(condition.column)} {condition.in_words()}" for condition in results.filters]
    return sentences.basis(question, rows, names, filters)


def operating_point(summary: Summary) -> str:
    if (taken := summary.decided) is None or summary.calls is None:
        return "No score stands for a label, so its mistakes cannot be counted."
    found, cleared = (percent(summary.calls.rate(measure)) for measure in ("sensitivity", "specificity"))
    rates = [f"finds {found} of {taken.condition} cases"] if found else []
    rates += [f"clears {cleared} of the others"] if cleared else []
    text = f"At a threshold of {spell(taken.rule.threshold)}, it {joined(rates)}." if rates else ""
    if not (found and cleared):
        lacking, measure = ("other row", "clears") if found else (f"{taken.condition} case", "finds")
        text += f" No {lacking} is among the tested rows, so they cannot show how many it {measure}."
    return " ".join([text, *_vague_rates(assessment(summary.results, taken), taken.condition)]).strip()


def _vague_rates(found: Assessment, condition: str) -> Iterator[str]:
    told = {"sensitivity": (f"{condition} case", "find"), "specificity": ("other case", "clear")}
    for measure, (noun, verb) in told.items():
        count, low, high = found.overall.loc[measure, ["n", "low", "high"]]
        if high - low > VAGUE:
            yield f"With only {counted(int(count), noun)}, it may really {verb} {low:.0%} to {high:.0%}."


def threshold_source(taken: Decided) -> str:
    source, decision = taken.rule.source, taken.decision
    if source in ("sensitivity", "specificity"):
        text = (
            f"The threshold was fitted once, for a {source} of {getattr(decision, source) * 100:g}% in all of the "
            "model's rows. That target is therefore reached by construction, and may not be in new data."
        )
    elif source == "taken" and (decision.sensitivity or decision.specificity):
        text = "They leave no threshold to choose, so the target is not applied."
    else:
        text = "The threshold is the middle of that scale." if source == "middle" else ""
    return f"{text} The decision is a proposal: the auditor has chosen none." if taken.proposed else text


def small_print(summary: Summary) -> str:
    """How the scores are read, where the threshold came from, and what the criteria leave open."""
    parts = [reading_of(summary.model, summary.scores, summary.names)]
    if summary.decided and summary.assessment:
        parts += [threshold_source(summary.decided), *assessed.cautions(summary.assessment)]
        parts += [summary.names.wording(name).caveat for name in subgroups.in_force(summary.results.state)]
    return " ".join(filter(None, parts))


def flaw(summary: Summary) -> list[str]:
    if summary.calls is None or summary.calls.flaw is None:
        return []
    return [f"{summary.calls.flaw}. It is of no use to any group, so a small gap between groups is no good news."]


def gate_verdict(concerns: list[Concern], tolerance: float) -> str:
    if not concerns:
        return "No feature is marked as one that it should not use."
    counts = Counter(concern.outcome for concern in concerns)
    verbs = {
        gate.BEYOND: ("fails", "fail"),
        gate.UNDECIDED: ("is undecided", "are undecided"),
        gate.BELOW: ("passes", "pass"),
    }
    doubt = "may be unwanted" if any(concern.proposed for concern in concerns) else "it should not use"
    limit = f"The gate asks only whether reliance stays under a strength of {tolerance:g}"
    if len(concerns) == 1:
        return f"{limit}: the one feature that {doubt} {verbs[concerns[0].outcome][0]}."
    parts = [counted(counts[outcome], *verbs[outcome]) for outcome in verbs if outcome in counts]
    return f"{limit}: of {len(concerns)} features that {doubt}, {joined(parts)}."


def cost(summary: Summary, feature: str, *, whole: bool = False) -> str:
    """The surest of a feature's gaps, and any in sensitivity. With `whole`, both."""
    gaps, clear = summary.gaps_of(feature), summary.clear_gaps(feature)
    if summary.decided is None:
        return ""
    condition = summary.decided.condition
    texts = [sentences.gap_in_words(gap, condition) for gap in (clear if whole else clear[:1])]
    if gaps and not clear:
        texts.append(sentences.no_clear_gap(gaps))
    if not whole and (missed := next((gap for gap in clear[1:] if gap["measure"] == "sensitivity"), None)):
        texts.append(sentences.gap_in_words(missed, condition))
    thin = list(filter(None, (sentences.thin_in_words(gap, condition) for gap in gaps)))
    return " ".join([*texts, *(thin if whole else thin[:1]), summary.names.wording(feature).caveat]).strip()


def link(summary: Summary, concern: Concern) -> str:
    """How it is related to the drivers."""
    role, cell, names, text = concern.role, concern.cell, summary.names, ""
    if cell["verdict"] == NOT_TESTABLE:
        return str(cell["note"])
    if role["driver"]:
        text = f"Drives {percent(role['share'])} of the score" if role["share"] > 0 else "Changes the score's spread"
        text += ", counting all the rows that lack a value." if cell["missing"] > cell["n"] else "."
    elif role["tied_with"]:
        text = f"Cannot be told from {names.within(role['tied_with'][0])}."
    elif role["explained_by"]:
        text = f"Goes with {names.within(role['explained_by'][0])}."
    if summary.decided and concern.prediction not in summary.decided.rule.columns:
        other = uncapitalised(names.label(Score.of(concern.prediction).target))
        stronger = role["driver"] and cell["strength"] ** 2 > 3 * role["share"] + 0.1
        if concern.outcome == gate.BEYOND and summary.scores.findings:
            text += f" It fails in the score for {other}, not in that for {summary.score}."
        elif cell["verdict"] == USED and (stronger or not text):
            text += f" Strongest in the score for {other}."
    return text.strip()


def since_fix(summary: Summary) -> str:
    """Of a model that was made from another: whether anything else got worse."""
    results, original = summary.results, summary.model.derived_from
    if not (original and summary.decided and original in results.state.scores):
        return ""
    try:
        found = compared(results, summary.decided, original)
    except InputError as obstacle:
        return str(obstacle)
    outcome = assessed.VERSION_OUTCOMES[found.outcome].lower()
    text = (
        f"Against “{original}” on the images as they are: {outcome}. "
        f"{assessed.outcome_in_words(found, summary.score, 1)}"
    )
    was, now = (
        stress_wording.counting(stress_of(results.state).of(name, summary.score))
        for name in (original, summary.model.name)
    )
    new = now[(now["evidence"] == BEYOND) & now["title"].isin(was["title"][was["evidence"] != BEYOND])]
    if len(new):
        return f"{text} It now also breaks under {stress_wording.named(new, MOST_NAMED)}."
    return f"{text} No further edit is shown to break it." if len(was) and len(now) else text


def settling(rows_needed: float) -> str:
    return f"About {rows_needed:,.0f} more rows would settle it." if rows_needed > 0 else ""


def follow_ups(saved: list[Record], model: str, names: Names) -> Iterator[tuple[str, str]]:
    """A lead, and the first finding, of what Confirm and Fix found. A fix belongs to both of its models."""
    for record in saved:
        analysed, feature = record.model, record.analysis.options.get("feature")
        is_fix = record.kind.name == "comparison"
        if (
            analysed
            and (feature or is_fix)
            and model in (analysed.name, is_fix and analysed.derived_from)
            and record.result
        ):
            title = joined(
                [names.within(name) for name in ([feature] if feature else record.analysis.options["edits"])]
            )
            lead = f"The fix against {title}, as “{analysed.name}”." if is_fix else f"Editing {title}."
            told = [block.text for block in drawn(record.result) if isinstance(block, Text) and block.kind == "finding"]
            yield from ((lead, finding) for finding in told[:1])
