"""The subgroups in which a decision is assessed: each level of some columns, their crossings, and each diagnosis."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from featureuse._base.arrays import Bools
from featureuse._base.errors import InputError, capitalised
from featureuse.data.cells import NO_NUMBER
from featureuse.data.kinds import MOST_ORDINAL_LEVELS, Column
from featureuse.data.labels import Labels
from featureuse.data.names import ESTIMATED, Names, uncapitalised
from featureuse.evaluation.assessment import Grouping
from featureuse.usage.levels import levels_or_bins, named_levels

UNKNOWN = "unknown"
MOST_LEVELS = 500  # more are ids
OWN_ZERO = 0.1  # the share of the rows from which a count of 0, such as a first visit, is a level. A convention


def groupings(
    columns: Sequence[Column], labels: Labels, diagnoses: Mapping[str, Bools], label: str, names: Names
) -> list[Grouping]:
    everyone = Grouping("all", np.zeros(len(labels.codes), np.intp), ["all"], [f"All {names.samples}"], [""])
    single = [_by(column, names) for column in columns]
    of_cases = [
        Grouping(
            "diagnosis",
            np.where(rows, 0, -1),
            [f"{label}={name}"],
            [names.label(name)],
            [uncapitalised(names.label(name))],
        )
        for name, rows in diagnoses.items()
    ]
    return [everyone, *of_cases, *single, *(_crossed(*pair) for pair in combinations(single, 2))]


def diagnoses_among(positive: Sequence[str], classes: Sequence[str], labels: Labels) -> dict[str, Bools]:
    """Of a joint decision. Where a label is a pattern of findings, these are the findings among its `classes`."""
    if any(" + " in name for name in labels.names):
        parts = {name: [label for label in positive if name in label.split(" + ")] for name in classes}
    else:
        parts = {name: [name] for name in positive}
    return {name: labels.are(covered) for name, covered in parts.items() if covered} if len(parts) > 1 else {}


def require_few_levels(column: Column) -> None:
    if len(column.levels) > MOST_LEVELS:
        raise InputError(
            f"'{column.name}' has {len(column.levels):,} values, too many for subgroups. If it is an id, make "
            "it the group."
        )


def _by(column: Column, names: Names) -> Grouping:
    require_few_levels(column)
    known, wording = ~np.isnan(column.values), names.wording(column.name)
    title, values = wording.title.removesuffix(ESTIMATED), column.values[known]
    codes, levels, phrases = np.full(len(known), -1), [], []
    if len(values):
        found = named_levels(column, values, wording)
        codes[known], levels, phrases = found.codes, list(found.names), list(found.phrases)
        if not (wording.bands or wording.ends) and _counts_from_zero(column, values):
            above, levels = levels_or_bins(column, values[values > 0], 2)
            codes[known], codes[column.values > 0], levels = 0, above + 1, ["0", *levels]
            phrases = [f"where {uncapitalised(title)} is {level}" for level in levels]
    if not known.all():
        vague = [code for code, level in enumerate(levels) if level.lower() in NO_NUMBER - {"none"}]
        codes[~known] = vague[0] if vague else len(levels)
        if not vague:
            levels, phrases = [*levels, UNKNOWN], [*phrases, f"where {uncapitalised(title)} is {UNKNOWN}"]
    titles = [
        f"{title}: {level.replace('_', ' ').removeprefix(f'{uncapitalised(title)} is ')}"
        if phrase.startswith("where ")
        else capitalised(phrase)
        for level, phrase in zip(levels, phrases, strict=True)
    ]
    return Grouping("group", codes, [f"{column.name}={level}" for level in levels], titles, phrases)


def _counts_from_zero(column: Column, values: np.ndarray) -> bool:
    if column.kind != "numeric" or column.first_date is not None or not OWN_ZERO <= (values == 0).mean() < 0.5:
        return False
    return bool(values.min() == 0 and len(np.unique(values)) > MOST_ORDINAL_LEVELS)


def _crossed(first: Grouping, second: Grouping) -> Grouping:
    """The combinations that occur."""
    cells = first.codes * len(second.names) + second.codes
    occurs = np.bincount(cells) > 0
    pairs = [divmod(int(cell), len(second.names)) for cell in np.flatnonzero(occurs)]
    return Grouping(
        "crossed",
        (occurs.cumsum() - 1)[cells],
        [f"{first.names[left]} & {second.names[right]}" for left, right in pairs],
        [f"{first.titles[left]}, {uncapitalised(second.titles[right])}" for left, right in pairs],
        [_both(first.phrases[left], second.phrases[right]) for left, right in pairs],
        [(first.names[left], second.names[right]) for left, right in pairs],
    )


def _both(first: str, second: str) -> str:
    first, second = sorted([first, second], key=lambda phrase: phrase.startswith("where "))
    return f"{first} and {second.removeprefix('where ')}" if first.startswith("where ") else f"{first} {second}"
