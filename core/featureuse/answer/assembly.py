"""One model's answer, put together once. The Results page lays it out, and `as_blocks` does so for all else."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from featureuse.answer import wording
from featureuse.answer.summary import Concern, Summary, summaries
from featureuse.answer.wording import NextStep
from featureuse.evaluation.doubts import by_model
from featureuse.features.wording import column_title
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Chart, Grid
from featureuse.figures.drivers import driver_bars
from featureuse.runner.records import records
from featureuse.study.performance import model_doubts, reading_of
from featureuse.study.results import Results

Paragraph = tuple[str, str]  # its lead, and its text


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
    paragraphs: list[Paragraph]  # the first is on reliance
    untested: str | None  # a column that is worth testing, which that paragraph names
    reading: str  # of the scores, and where the threshold came from
    drivers: Chart
    concerns: list[ConcernLine]
    role_note: str | None
    follow_ups: list[Paragraph]


def model_answer(summary: Summary) -> ModelAnswer:
    state, names, concerns, drivers = summary.results.state, summary.names, summary.concerns, summary.drivers
    reliance, untested = wording.reliance(drivers.table, summary.verdicts, summary.score, names), None
    if len(drivers.unticked):
        untested, share = drivers.unticked.iloc[0][["column", "share"]]
        reliance += f" {wording.untested(untested, column_title(untested, state.settings.data.columns), share)}"
    harm = f"{wording.operating_point(summary)} {wording.gate_verdict(concerns, state.settings.audit.tolerance)}"
    paragraphs = [("What does it rely on?", reliance), (f"Does it hurt {names.nouns.harmed}?", harm)]
    if summary.model.conclusion:
        paragraphs.append(("The auditor's conclusion.", summary.model.conclusion))
    figure = driver_bars(drivers.table, names, summary.score, {concern.feature for concern in concerns})
    reading = reading_of(summary.model, summary.scores, names)
    return ModelAnswer(
        wording.basis(summary.results, summary.model.name),
        cautions(summary),
        paragraphs,
        untested,
        f"{reading} {wording.threshold_source(summary.decided)}".strip() if summary.decided else reading,
        Chart(f"Drivers of {summary.model.name}", figure),
        [_line(summary, concern) for concern in concerns],
        wording.PROPOSED_ROLE if any(concern.proposed for concern in concerns) else None,
        list(wording.follow_ups(records(state, "intervention", "comparison"), summary.model.name, names)),
    )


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


def as_blocks(results: Results) -> Iterator[Block]:
    """Every model's answer, for the report and the terminal."""
    for summary in summaries(results):
        answer = model_answer(summary)
        several = summary.decided and len(results.state.decisions[summary.model.name].taken) > 1
        yield blocks.heading(f"The model “{summary.model.name}”" + (f", for {summary.score}" if several else ""))
        yield blocks.finding(answer.basis)
        yield from map(blocks.warning, answer.cautions)
        yield from (blocks.finding(" ".join(paragraph)) for paragraph in answer.paragraphs[:2])
        yield blocks.finding(answer.reading)
        yield from (blocks.finding(" ".join(paragraph)) for paragraph in answer.paragraphs[2:] + answer.follow_ups)
        if summary.drivers.table["driver"].any():
            yield answer.drivers
        if answer.concerns:
            headings = ["Should not be used", "Gate", f"Cost to {summary.names.nouns.harmed}", "Next step"]
            yield Grid("concerns", pd.DataFrame(map(_row, answer.concerns), columns=headings), of_sentences=True)
        if answer.role_note:
            yield blocks.note(answer.role_note)


def _row(line: ConcernLine) -> tuple[str, ...]:
    advice = line.step.advice if line.step else ""
    return line.title, f"{line.outcome}. {line.link}".strip(), line.cost, line.settling or advice
