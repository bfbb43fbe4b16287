"""How much of a model's performance is owed to each feature that drives it. It needs only the study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.errors import capitalised
from featureuse.analyses.forecasting.forecast import levels_in
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data.names import Names
from featureuse.evaluation import forecast
from featureuse.evaluation.decision import Calls
from featureuse.evaluation.links import Link
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Grid
from featureuse.study.decision import Decided
from featureuse.study.results import Results, current_results
from featureuse.usage.sentences import Row, percent, percent_interval
from featureuse.usage.sites import SharedLevels

HERE, NO_LINK, WORST, CHOSEN = "As it is here", "If it told nothing", "At the worst plausible link", "As you chose"
MOST_DRIVERS, LEAST_SHARE = 3, 0.02  # of the score's variation. A convention
NOTABLE = 0.01  # of the AUC. A convention
MEASURES = [f"{name}{end}" for name in ("specificity", "sensitivity") for end in ("", "_low", "_high")]
COLUMNS = ["model", "decision", "feature", "level", "obstacle", "link", "of_others", "of_cases", "auc", *MEASURES]


class WhatIfOptions(Options):
    share: float | None = Field(None, ge=0, le=1, title="Share of the images that have it, whatever their label")


class WhatIfResult(Result[WhatIfOptions]):
    rates: Frame
    """A row per `model`, `decision`, driving `feature` and `link`, with its share `of_cases` and `of_others`."""


def run(task: Task, options: WhatIfOptions) -> WhatIfResult:
    state, rows = task.state, []
    results, levels = current_results(state), levels_in(state, pd.DataFrame())
    for model in [task.chosen.name] if task.chosen else state.decisions:
        for taken in state.decisions[model].taken:
            drivers = results.drivers_behind(taken).table.query(
                "driver and share >= @LEAST_SHARE and feature in @levels"
            )
            for name in drivers.nlargest(MOST_DRIVERS, "share")["feature"]:
                rows += [(model, taken.condition, name, *row) for row in _links(results, taken, levels[name], options)]
    return WhatIfResult(rates=pd.DataFrame([dict(zip(COLUMNS, row, strict=False)) for row in rows], columns=COLUMNS))


def _links(
    results: Results, taken: Decided, levels: SharedLevels, options: WhatIfOptions
) -> Iterator[tuple[object, ...]]:
    """Of the one level that sets the scores apart most, against the rest."""
    everyone = taken.rule.calls()
    rows = results.rows[~np.isnan(everyone.scores[results.rows])]
    calls, codes = Calls(everyone.scores[rows], everyone.is_case[rows], everyone.threshold), levels.here[rows]
    ranks = forecast.normal_scores(calls.scores, calls.is_case)
    level = max(
        np.unique(codes)[::-1],
        key=lambda code: round(forecast.explained(ranks, calls.is_case, (codes == code).astype(np.intp)), 9),
    )
    link, phrase = Link(calls, results.state.groups.to_numpy()[rows], codes == level), levels.phrases[level]
    if (fewest := link.parts.patients.min()) < forecast.FEWEST:
        is_case, having = divmod(int(link.parts.patients.argmin()), 2)
        side = f"{taken.condition} cases" if is_case else "other cases"
        text = (
            f"{fewest or 'None'} of the {side} are ones {phrase}" if having else f"Nearly all {side} are ones {phrase}"
        )
        yield phrase, f"{'Only ' if fewest and having else ''}{text}"
        return
    links = {HERE: link.shares, NO_LINK: np.full(2, link.having.mean()), WORST: link.worst}
    for name, shares in (links | ({} if options.share is None else {CHOSEN: np.full(2, options.share)})).items():
        yield phrase, "", name, *shares, link.auc_at(shares), *link.rates_at(shares).ravel()


def _rate(row: Row, measure: str) -> str:
    return percent_interval(row[measure], row[f"{measure}_low"], row[f"{measure}_high"])


def _finds(then: Row, now: Row) -> str:
    after, before = percent(then["sensitivity"]), percent(now["sensitivity"])
    return (
        f"would still find {after} of the cases"
        if after == before
        else f"would find {after} of the cases, not {before}"
    )


def _owed(links: dict[str, Row], feature: str, samples: str) -> str:
    here, free, worst = links[HERE], links[NO_LINK], links[WORST]
    if (owed := here["auc"] - free["auc"]) >= NOTABLE:
        text = (
            f"About {percent(owed / here['auc'])} of its AUC rests on {feature}. If that told nothing about the label, "
            f"{here['auc']:.2f} would be {free['auc']:.2f}, where 0.5 is chance, and the model {_finds(free, here)}."
        )
    elif owed <= -NOTABLE:
        text = f"Its AUC of {here['auc']:.2f} would be {free['auc']:.2f} if {feature} told nothing about the label."
    else:
        text = f"Its AUC of {here['auc']:.2f} owes next to nothing to {feature} here."
    text += (
        f" At the worst plausible link, {percent(worst['of_cases'])} of the cases and {percent(worst['of_others'])} of "
        f"the others are ones {here['level']}. Its AUC would be {worst['auc']:.2f}, and it {_finds(worst, here)}."
    )
    if chosen := links.get(CHOSEN):
        text += (
            f" With {percent(chosen['of_cases'])} of all {samples} like that, it would find "
            f"{_rate(chosen, 'sensitivity')}, and clear {_rate(chosen, 'specificity')} of the others."
        )
    return text


@draw.register
def _blocks(result: WhatIfResult, names: Names) -> Iterator[Block]:
    for (model, condition), own in result.rates.groupby(["model", "decision"], sort=False):
        yield blocks.heading(f"{model}: {condition}")
        for feature, rows in own.groupby("feature", sort=False):
            if obstacle := rows["obstacle"].iloc[0]:
                yield blocks.warning(
                    f"These rows cannot tell what rests on {names.within(str(feature))}. {obstacle}. The stress test "
                    "can, if an edit moves it."
                )
                continue
            links = {row["link"]: row for row in rows.to_dict("records")}
            yield blocks.finding(_owed(links, names.within(str(feature)), names.samples))
            shown = [
                [name, percent(row["of_cases"]), percent(row["of_others"]), f"{row['auc']:.2f}"]
                + [_rate(row, measure) for measure in ("sensitivity", "specificity")]
                for name, row in links.items()
            ]
            lead = capitalised(links[HERE]["level"])
            yield Grid(
                "what-if",
                pd.DataFrame(
                    shown, columns=[lead, "Of the cases", "Of the others", "AUC", "Sensitivity", "Specificity"]
                ),
            )
    if len(result.rates):
        yield blocks.note("The study's rows are weighted anew, so whatever goes with a feature moves with it.")


KIND = Kind(
    name="what_if",
    title="What rests on each driver",
    description="The rates as they would be if a feature went with the label in another way.",
    options=WhatIfOptions,
    result=lambda _: WhatIfResult,
    run=run,
    subject=(),
    needs=None,
    of_model=False,
    saved=False,
)
