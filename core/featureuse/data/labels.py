"""The true label, from one column or several."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Ints
from featureuse._base.lazy import cached_property
from featureuse.data.findings import NO_FINDING, is_flag, is_no_finding, labels_covered, split_findings, yes_as_one
from featureuse.data.kinds import Column, read_column

UNCERTAIN = " (uncertain)"
MANY_LEFT_OUT = 0.2  # of the rows: the intervals are then over a tenth wider


@dataclass(frozen=True)
class Labels:
    codes: Ints  # the class or pattern of findings; -1 where missing
    names: tuple[str, ...]
    discrete: tuple[Column, ...]
    continuous: tuple[Column, ...]

    @property
    def findings(self) -> list[str]:
        """What a score can be named after: the classes, or the parts of their patterns."""
        return list(dict.fromkeys(part for name in self.names for part in name.split(" + ")))

    @property
    def conditions(self) -> list[str]:
        """The findings as a clinician counts them."""
        return [name for name in self.findings if not (is_no_finding(name) or name.endswith(UNCERTAIN))]

    def are(self, names: Collection[str]) -> Bools:
        """Whether each row has one of these labels."""
        wanted = set(names)
        return np.array([*(name in wanted for name in self.names), False])[self.codes]

    @cached_property
    def of_each_finding(self) -> Bools:
        """(findings, labels): whether the label has it."""
        return np.array([np.isin(self.names, labels_covered([name], self.names)) for name in self.findings])

    def text(self) -> pd.Series:
        return pd.Series(pd.array(self.names, dtype="str").take(self.codes, allow_fill=True))


def read_labels(table: pd.DataFrame, names: Sequence[str], kinds: Mapping[str, str] | None = None) -> Labels:
    discrete: list[Column] = []
    continuous: list[Column] = []
    missing = np.zeros(len(table), bool)
    for name in names:
        kind = (kinds or {}).get(name)
        column = read_column(yes_as_one(table[name]) if len(names) > 1 and not kind else table[name], kind)
        missing |= np.isnan(column.values)
        is_class = column.kind in ("category", "ordinal") or (kind is None and _repeats(column))
        (discrete if is_class else continuous).extend(split_findings(column) if len(names) == 1 else [column])
    codes = np.zeros(len(table), np.intp)
    for column in discrete:
        own, levels = pd.factorize(column.values[~missing], sort=True)
        codes[~missing] = pd.factorize(codes[~missing] * len(levels) + own, sort=True)[0]
    codes[missing] = -1
    example = np.empty(codes.max(initial=-1) + 1, np.intp)
    example[codes[~missing]] = np.flatnonzero(~missing)
    return Labels(codes, tuple(_pattern_names(discrete, example)), tuple(discrete), tuple(continuous))


def about_unlabelled(labels: Labels, rows: Bools) -> str:
    """A warning if many of these rows drop out for lack of a label."""
    lacking = int((labels.codes[rows] < 0).sum())
    if lacking <= MANY_LEFT_OUT * rows.sum():
        return ""
    return (
        f"{lacking:,} of {rows.sum():,} rows are left out because a cell of their label is empty. What the model does "
        "in them is not tested, so a shortcut can be missed. If an empty cell means that the finding is absent, say "
        "so under Data and models, or with --blank-labels negative."
    )


def _repeats(column: Column) -> bool:
    """Comparing only rows with equal numbers is valid whether they code classes or measure something.

    A curve through codes is not, so numbers are a continuous target only where too few rows have an equal.
    """
    known = pd.Series(column.values).dropna()
    whole = (known == known.round()).all()
    return bool(known.duplicated(keep=False).mean() >= (0.3 if whole else 0.95))


def _pattern_names(columns: Sequence[Column], rows: Ints) -> list[str]:
    if len(columns) > 1 and all(map(is_flag, columns)):
        # Without any 0, as in CelebA, -1 is the way to say no.
        signs = not any((column.values == 0).any() or np.isnan(column.values).any() for column in columns)
        spellings = {1: "{}"} if signs else {1: "{}", -1: "{}" + UNCERTAIN}
        shown = [[(column.name, column.values[row]) for column in columns] for row in rows]
        return [
            " + ".join(spellings[value].format(name) for name, value in pattern if value in spellings) or NO_FINDING
            for pattern in shown
        ]
    return [", ".join(column.spell(column.values[row]) for column in columns) or "all" for row in rows]
