"""The report's first page, which the command line prints too."""

import pandas as pd

from featureuse.answer.follow_ups import follow_ups
from featureuse.answer.summary import Summary, summaries
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Chart, Grid
from featureuse.figures.drivers import driver_bars
from featureuse.study.results import Results

STEPS = {
    "confirm": "Confirm it by editing the images.",
    "fix": "Retrain against it.",
    "fixing": "Read how the fix went.",
    "images": "Look at its images.",
    "evidence": "Read the evidence.",
    "": "",
}


def answers(results: Results) -> list[Block]:
    return [block for summary in summaries(results) for block in _answer(summary)]


def _answer(summary: Summary) -> list[Block]:
    names, concerns = summary.names, summary.concerns
    shown: list[Block] = [blocks.heading(f"The model “{summary.model.name}”"), *map(blocks.finding, summary.lines())]
    if summary.decided and summary.decided.proposed:
        shown.append(blocks.note("The classes and the threshold are a proposal. The auditor has not chosen any."))
    shown += [blocks.finding(" ".join(lines)) for lines in follow_ups(summary.results.state, summary.model)]
    if summary.model.conclusion:
        shown.append(blocks.finding(f"The auditor's conclusion: {summary.model.conclusion}"))
    if summary.drivers["driver"].any():
        figure = driver_bars(summary.drivers, names, summary.score, {concern.feature for concern in concerns})
        shown.append(Chart(f"Drivers of {summary.model.name}", figure))
    rows = [
        (
            names.feature(concern.feature) + (" *" if concern.proposed else ""),
            f"{concern.outcome.capitalize()}. {concern.link}".strip(),
            concern.cost,
            concern.settling or STEPS[summary.next_step(concern)],
        )
        for concern in concerns
    ]
    if rows:
        shown.append(
            Grid(
                "concerns",
                pd.DataFrame(rows, columns=["Should not be used", "Gate", "Cost to patients", "Next step"]),
                of_sentences=True,
            )
        )
    if any(concern.proposed for concern in concerns):
        shown.append(blocks.note("* FeatureUse proposes this feature as unwanted. The auditor has not said so."))
    return shown
