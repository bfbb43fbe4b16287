"""Every subgroup's rates, and whether a new version is no worse, for the pages and the report alike."""

from collections.abc import Iterator

import pandas as pd

from featureuse.answer.assembly import MAIN, MOST_IN_PRINT
from featureuse.answer.summary import Summary
from featureuse.data.cells import spell
from featureuse.evaluation.assessment import CHANGES, Assessment
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Grid
from featureuse.figures.forest import calibration, forest
from featureuse.usage import assessed
from featureuse.usage.sentences import percent

MARKS = (
    "✓ shown to meet its floor, ✗ shown to miss it, allowing for all the subgroups searched, ? not shown either way."
)
CROSSED = "Of the crossed groups, only those that are worse than both of their parts are listed. The download has all."
CALIBRATION = "On the dotted line, a probability means what it says. Above it, the model understates the risk."


def as_blocks(summary: Summary) -> Iterator[Block]:
    if (found := summary.assessment) is None:
        return
    measures = list(dict.fromkeys([*MAIN, *found.floors]))
    yield Grid(
        "assessment",
        assessed.as_shown(found, assessed.listed([found], measures), list(dict.fromkeys([*measures, "ppv", "auc"]))),
    )
    yield blocks.note(f"{MARKS if found.floors else ''} {CROSSED}".strip())
    if figure := calibration({summary.model.name: found}):
        yield blocks.chart(f"Calibration of {summary.model.name}", figure)
        yield blocks.note(CALIBRATION)


def no_worse(found: Assessment, new: str, old: str, condition: str) -> tuple[str, str, str]:
    """The outcome, why, and the cases that changed."""
    assert found.against is not None
    rows = int((~pd.isna(found.calls.scores + found.against.scores)).sum())
    basis = (
        f"On the {rows:,} rows that both have, “{new}” at a threshold of {spell(found.calls.threshold)} and “{old}” at "
        f"{spell(found.against.threshold)}."
    )
    why = assessed.outcome_in_words(found, condition, MOST_IN_PRINT)
    overall = (f"{name} from {percent(found.against.rate(name))} to {percent(found.calls.rate(name))}" for name in MAIN)
    why += " Over all rows, it takes {} and {}.".format(*overall)
    return assessed.VERSION_OUTCOMES[found.outcome], why, f"{assessed.changed_in_words(found, condition)} {basis}"


def changes(found: Assessment, most: int) -> blocks.Chart:
    shown = assessed.worst_among([found], list(CHANGES), most)
    return blocks.Chart("Changes in the worst subgroups", forest({"": found}, shown, list(CHANGES)))
