"""One model's answer, put together once. The Results page lays it out, and `as_blocks` does so for all else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from featureuse.analyses.confirming import stress_wording
from featureuse.answer import wording
from featureuse.answer.stress import about_feature, stress_of
from featureuse.answer.summary import Concern, Summary, summaries
from featureuse.answer.wording import NextStep
from featureuse.evaluation.assessment import Assessment
from featureuse.evaluation.doubts import by_model
from featureuse.features.wording import column_title
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Chart, Grid
from featureuse.figures.drivers import driver_bars
from featureuse.figures.forest import forest
from featureuse.figures.stress import edit_matrix
from featureuse.runner.records import records
from featureuse.study.performance import model_doubts
from featureuse.study.results import Results
from featureuse.usage import assessed

Paragraph = tuple[str, str]  # its lead, and its text
MAIN = ("sensitivity", "specificity")
MOST_IN_PRINT = 3  # subgroups that a sentence names, where there is room


@dataclass(frozen=True)
class ConcernLine:
    concern: Concern
    title: str
    outcome: str
    reason: str
    link: str
    cost: str
    settling: str
    step: NextStep | None


@dataclass(frozen=True)
class ModelAnswer:
    basis: str
    cautions: list[str]  # they are said first
    outcome: Paragraph  # against the criteria
    questions: dict[str, str]  # the three, each with its answer
    untested: str | None  # a column that is worth testing, which the answer on reliance names
    small_print: str


@dataclass(frozen=True)
class GateAnswer:
    verdict: str
    concerns: list[ConcernLine]
    role_note: str | None


def model_answer(summary: Summary, most: int = 1, *, unfinished: bool = False) -> ModelAnswer:
    """A sentence names up to `most` subgroups. `unfinished` also tells what a running stress test has found."""
    state, names, drivers = summary.results.state, summary.names, summary.drivers
    reliance, untested = wording.reliance(drivers.table, summary.verdicts, summary.score, names), None
    if len(drivers.unticked):
        untested, share = drivers.unticked.iloc[0][["column", "share"]]
        reliance += f" {wording.untested(untested, column_title(untested, state.settings.data.columns), share)}"
    edits = wording.follow_ups(records(state, "intervention", "comparison"), summary.model.name, names)
    rates = stress_of(state, unfinished=unfinished).of(summary.model.name, summary.score)
    stressed = [stress_wording.breaks(rates, state.settings.use.margin, most + 1)] if len(rates) else []
    breaks = " ".join([*stressed, *map(" ".join, edits), wording.since_fix(summary)]).strip() or wording.unedited(
        summary
    )
    return ModelAnswer(
        wording.basis(summary.results, summary.model.name),
        cautions(summary),
        wording.criteria(summary, most),
        {wording.WORKS: wording.works(summary, most), wording.RELIES: reliance, wording.BREAKS: breaks},
        untested,
        wording.small_print(summary),
    )


def gate_answer(summary: Summary) -> GateAnswer:
    concerns = summary.concerns
    return GateAnswer(
        wording.gate_verdict(concerns, summary.results.state.settings.audit.tolerance),
        [_line(summary, concern) for concern in concerns],
        wording.PROPOSED_ROLE if any(concern.proposed for concern in concerns) else None,
    )


def worst_groups(models: Sequence[Summary], most: int, row: int = 22) -> Chart | None:
    """Of models that take the same decision."""
    if not (found := assessments(models)):
        return None
    measures = list(dict.fromkeys([*MAIN, *next(iter(found.values())).floors]))
    shown = assessed.worst_among(list(found.values()), measures, most)
    return Chart("Rates in the worst subgroups", forest(found, shown, measures, row))


def assessments(models: Sequence[Summary]) -> dict[str, Assessment]:
    """In the study's order of models, which gives each its colour."""
    order = [model.name for model in models[0].results.state.settings.models]
    found = {summary.model.name: summary.assessment for summary in models if summary.assessment}
    return {name: found[name] for name in order if name in found}


def worst_edits(models: Sequence[Summary], most: int | None = None, *, unfinished: bool = False) -> Chart | None:
    """The second matrix or, with `most`, its first rows."""
    stress = stress_of(models[0].results.state, unfinished=unfinished)
    if (rates := pd.concat([stress.of(summary.model.name, summary.score) for summary in models])).empty:
        return None
    edits = stress_wording.by_edit(rates)
    if most and len(first := stress_wording.counting(rates)["title"].drop_duplicates().head(most)):
        edits = edits[edits["title"].isin(first)]
    return Chart("Edits by models", edit_matrix(edits, 21 if most else 25))


def with_edits(results: Results, verdicts: pd.DataFrame) -> pd.DataFrame:
    """With the column `edited`: what edits have shown, in the cells of each score that decides."""
    shown: dict[tuple[str, str], str | None] = {}
    for summary in summaries(results):
        if summary.decided and len(rates := summary.edited):
            told = {name: about_feature(results.state, rates, name) for name in results.question.features}
            shown |= {(column, name): told[name] for column in summary.decided.rule.columns for name in told}
    return verdicts.assign(
        edited=[shown.get(key) or "" for key in zip(verdicts["prediction"], verdicts["feature"], strict=True)]
    )


def main_drivers(models: Sequence[Summary], most: int) -> Chart | None:
    tables = {summary.model.name: summary.drivers.table for summary in models}
    if not any(table["share"].gt(0).any() for table in tables.values()):
        return None
    order = [model.name for model in models[0].results.state.settings.models if model.name in tables]
    return Chart("Drivers", driver_bars({name: tables[name] for name in order}, models[0].names, most))


def cautions(summary: Summary) -> list[str]:
    return [*model_doubts(summary.results.state, summary.model.name), *wording.flaw(summary)]


def all_warnings(results: Results) -> list[str]:
    """For Python and the command line."""
    of_models: dict[str, dict[str, None]] = {}
    for summary in summaries(results):
        of_models.setdefault(summary.model.name, {}).update(dict.fromkeys(cautions(summary)))
    return [*by_model(of_models), *results.warnings]


def _line(summary: Summary, concern: Concern) -> ConcernLine:
    step = summary.next_step(concern)
    return ConcernLine(
        concern,
        summary.names.feature(concern.feature) + (" *" if concern.proposed else ""),
        wording.OUTCOMES[concern.outcome],
        f"{summary.names.score(concern.prediction)}. {concern.cell['gate_note']}",
        wording.link(summary, concern),
        wording.cost(summary, concern.feature),
        wording.settling(concern.cell["rows_needed"]),
        wording.STEPS[step] if step else None,
    )


def heading(summary: Summary) -> str:
    several = summary.decided and len(summary.results.state.decisions[summary.model.name].taken) > 1
    return f"The model “{summary.model.name}”" + (f", for {summary.score}" if several else "")


def as_blocks(results: Results) -> Iterator[Block]:
    """Every model's answer, for the terminal."""
    for summary in summaries(results):
        answer = model_answer(summary, MOST_IN_PRINT)
        yield blocks.heading(heading(summary))
        yield blocks.finding(answer.basis)
        yield from map(blocks.warning, answer.cautions)
        yield blocks.finding("{}. {}".format(*answer.outcome))
        yield from (blocks.finding(" ".join(paragraph)) for paragraph in answer.questions.items())
        yield blocks.finding(answer.small_print)
        if concluded := wording.conclusion(summary):
            yield blocks.finding(f"The auditor's conclusion. {concluded}")
        yield from gate_blocks(summary)


def gate_blocks(summary: Summary) -> Iterator[Block]:
    answer = gate_answer(summary)
    yield blocks.finding(answer.verdict)
    if answer.concerns:
        headings = ["Should not be used", "Gate", f"Cost to {summary.names.nouns.harmed}", "Next step"]
        yield Grid("concerns", pd.DataFrame(map(_row, answer.concerns), columns=headings), of_sentences=True)
    if answer.role_note:
        yield blocks.note(answer.role_note)


def _row(line: ConcernLine) -> tuple[str, ...]:
    advice = line.step.advice if line.step else ""
    return line.title, f"{line.outcome}. {line.link}".strip(), line.cost, line.settling or advice
