"""Why the gate judged a cell as it did: as data, and in words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from featureuse._base.arrays import Floats
from featureuse._base.errors import listing
from featureuse.data.findings import shared_finding
from featureuse.data.kinds import Column
from featureuse.data.names import Names

OPENINGS = {
    "below tolerance": "Below the tolerance of {:g}",
    "beyond tolerance": "Used beyond the tolerance of {:g}",
    "undecided": "The data cannot tell whether it stays under {:g}",
}
# By rule, in the order of docs/method.md, "The gate".
SENTENCES = {
    "not testable": "{note}",
    "strong": "its strength is {strength:.2f} ({low:.2f} to {high:.2f})",
    "level": "it changes the score, with a strength of {strength:.2f}{as_codes}",
    "spread": "it changes how much the score varies, with a strength of {strength:.2f}{as_codes}",
    "in a label": "it is slight over all labels, but its strength reaches {strength:.2f} in {labels}",
    "in a subset": "it is slight over all rows, but moves the score by {shift:.1f} deviations in {subset}",
    "jumps": "the score jumps between its values, with a strength of {strength:.2f}",
    "along a covariate": (
        "it is slight over all rows, but moves the score in ways that change with what is held fixed, with a strength "
        "of {strength:.2f}"
    ),
    "within groups": (
        "it is slight over all rows, but moves the score between the rows of one group, with a strength of "
        "{strength:.2f}"
    ),
    "lost labels": "most rows of {labels} lack the score or the feature",
    "lost levels": "most rows where it is {levels} lack the score or the label",
    "blanks": (
        "the {rows:,.0f} rows where it is blank score differently from the rest. If blank means absent, write 0 there"
    ),
    "constant": "the feature hardly varies within labels",
    "constant in a label": "the feature is all but constant in {labels}, where a model could follow it unseen",
    "too few rows": "its strength may be up to {strength:.2f}",
    "suspect subset": "it seems to move the score by {shift:.1f} deviations in {subset}",
    "unbounded subset": "it may move the score by up to {shift:.2f} deviations in {subset}",
    "too few cases": "only {count:,} rows of {labels} lie where it is {span}, too few to tell how they are treated",
    "unbounded cases": (
        "the rows of {labels} are too few to tell how they are treated. It may move the score by up to {shift:.2f} "
        "deviations in {subset}"
    ),
    "bounded": "its strength is at most {strength:.3f}",
    "unset group": "it depends on whether '{column}' is the id of something with several rows. Set the group",
}


@dataclass(frozen=True)
class Subset:
    """Some rows, by their values of the feature."""

    column: Column
    values: Floats
    label: str | None  # where they all have one, and other rows have others


class Reason:
    """A key of `SENTENCES`, and the figures that its sentence names."""

    def __init__(self, rule: str, **figures: Any) -> None:
        self.rule, self.figures = rule, figures


def gate_note(outcome: str, tolerance: float, reason: Reason, names: Names) -> str:
    spell: dict[str, Callable[[Any], str]] = {
        "note": lambda note: note[:1].lower() + note[1:].rstrip("."),
        "as_codes": lambda coded: ", if its numbers are codes" if coded else "",
        "labels": lambda codes: listing(map(names.label, shared_finding(codes)), 4),
        "levels": lambda levels: listing(levels, 4),
        "span": _span,
        "subset": lambda subset: _subset_in_words(subset, names),
    }
    words = {name: spell[name](value) if name in spell else value for name, value in reason.figures.items()}
    return f"{OPENINGS[outcome].format(tolerance)}: {SENTENCES[reason.rule].format(**words)}."


def _span(subset: Subset) -> str:
    column, values = subset.column, subset.values
    span = " to ".join(dict.fromkeys(column.spell(end) for end in (values.min(), values.max())))
    if column.kind == "category" and np.ptp(values):
        return listing(map(column.spell, np.unique(values)), 3)
    return span


def _subset_in_words(subset: Subset, names: Names) -> str:
    of_label = "" if subset.label is None else f" of {names.label(subset.label)}"
    return f"the {len(subset.values):,} rows{of_label} where it is {_span(subset)}"
