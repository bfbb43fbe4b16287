"""The audit's arguments, checked, and its table as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.errors import InputError, listing, unknown
from featureuse.data.cells import without_placeholders
from featureuse.data.columns import plain_columns
from featureuse.data.findings import Blank, Uncertain, settled
from featureuse.data.kinds import Column, numbers_of, read_column, split_kind
from featureuse.data.labels import Labels, read_labels
from featureuse.data.proposals import group_columns, named_like_a_group
from featureuse.independence.clusters import block_order
from featureuse.independence.design import Design
from featureuse.independence.interactions import Pair, needed_pairs
from featureuse.independence.methods import TESTS
from featureuse.independence.variable import Variable
from featureuse.usage.copies import copied_rows, united

DEFAULT_TESTS = {"combined": ("pc", "pc_by_label", "mpcc", "hsic"), "majority": ("pc", "fcit", "hsic")}
CORRECTIONS = ("fdr", "holm", "none")
MOST_COVARIATE_LEVELS = 500
RARE_PATTERN_ROWS = 3
MOST_SCREENED = 32  # scores, and as many features, in the search for pairs of covariates

OneOrMore = str | Sequence[str]


@dataclass(frozen=True)
class Rules:
    """How tests become verdicts."""

    tests: tuple[str, ...]
    rule: str
    alpha: float
    correction: str
    seed: int

    @classmethod
    def checked(cls, tests: OneOrMore | None, rule: str, alpha: float, correction: str, seed: int) -> "Rules":
        if rule not in DEFAULT_TESTS:
            raise unknown("rule", rule, DEFAULT_TESTS)
        if correction not in CORRECTIONS:
            raise unknown("correction", correction, CORRECTIONS)
        if not (isinstance(alpha, Real) and 0 < alpha < 1):
            raise InputError(f"alpha is {alpha}, but must lie between 0 and 1. The usual value is 0.01.")
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"The seed is {seed}, but must be a whole number, 0 or more.")
        names = DEFAULT_TESTS[rule] if tests is None else names_of(tests)
        if not names:
            raise InputError(f"No test is chosen. Choose from {listing(TESTS)}.")
        return cls(tuple(TESTS.pick(name).name for name in names), rule, float(alpha), correction, int(seed))

    @property
    def closed_form(self) -> bool:
        return all(TESTS[name].closed_form for name in self.tests)


@dataclass(frozen=True)
class Question:
    table: pd.DataFrame
    label_columns: tuple[str, ...]
    labels: Labels
    predictions: dict[str, Floats]
    features: dict[str, Column]
    group: str | None
    groups: Ints | None
    adjusted: tuple[Column, ...]
    unreadable: dict[str, str] = field(default_factory=dict)  # features that cannot be tested, and why
    copies: int = 0  # rows that repeat another, and are grouped with it
    inputs_cause_label: bool = False

    @classmethod
    def checked(
        cls,
        table: pd.DataFrame,
        label: OneOrMore,
        predictions: OneOrMore,
        features: OneOrMore,
        group: str | None,
        kinds: Mapping[str, str] | None,
        adjust_for: OneOrMore,
        groups: Ints | None = None,
        *,
        blank: Blank | None = None,
        uncertain: Uncertain | None = None,
        needs_features: bool = True,
    ) -> "Question":
        """`groups` replaces those of the column `group`."""
        if not isinstance(table, pd.DataFrame):
            raise InputError(f"The table must be a pandas DataFrame, not {type(table).__name__}.")
        repeated, table = set(table.columns[table.columns.duplicated()]), plain_columns(table)[0]
        kinds = dict(kinds or {})
        if label is None:
            raise InputError(
                "The true label is needed: give its column as `label`. For a site without labels, use "
                "featureuse.forecast, with a labelled table beside it."
            )
        roles = {"label": names_of(label), "prediction": names_of(predictions), "feature": names_of(features)}
        for role, names in roles.items():
            if not names and (needs_features or role != "feature"):
                raise InputError(f"No {role} column is chosen. Name at least one.")
        covariates = names_of(adjust_for)
        for name in [*sum(roles.values(), ()), *covariates, *kinds, *([] if group is None else [group])]:
            if name not in table.columns and name in repeated:
                raise InputError(f"The table has several columns named '{name}', which differ. Give each its own name.")
            if name not in table.columns:
                raise unknown("column", name, table.columns)
        for kind in kinds.values():
            split_kind(kind)
        if table.empty:
            raise InputError("The table has no rows. Check the files, and any filter.")
        if blank or uncertain:
            table = table.copy(deep=False)
            for name in roles["label"]:
                table[name] = settled(table[name], blank, uncertain)
        labels = read_labels(table, roles["label"], kinds)
        if not labels.names:
            raise InputError(
                f"No row has a value in all of {listing(roles['label'])}. If an empty cell means no, say so under "
                "Data and models, or with --blank-labels negative. Otherwise choose another label."
            )

        columns, unreadable = {}, {}
        for name in roles["feature"]:
            try:
                columns[name] = read_column(table[name], kinds.get(name))
            except InputError as error:
                columns[name], unreadable[name] = Column(name, "numeric", np.full(len(table), np.nan)), str(error)
            if name in covariates:
                unreadable[name] = "The audit adjusts for this feature, so nothing of it is left to test."
        adjusted = tuple(read_column(table[name], kinds.get(name)) for name in covariates)
        for column in adjusted:
            if pd.Series(column.values).nunique() < 2 and np.isnan(column.values).any():
                raise InputError(
                    f"'{column.name}' is empty or has one value, so adjusting for it would only drop rows. "
                    "If an empty cell means no, write 0 in it."
                )
            if len(column.levels) > MOST_COVARIATE_LEVELS:
                raise InputError(
                    f"'{column.name}' has {len(column.levels):,} categories, too many to adjust for. "
                    "If it is an id, make it the group."
                )
        scores = {name: _scores(table[name]) for name in roles["prediction"]}
        if groups is None and group is not None:
            groups = group_codes(table[group])
        copies, measured = 0, [*scores.values(), *(column.values for column in [*labels.continuous, *columns.values()])]
        if (copied := copied_rows(labels.codes, measured)) is not None:
            before = np.arange(len(table)) if groups is None else groups
            groups = united(before, copied)
            copies = len(np.unique(before)) - groups.max() - 1
        return cls(table, roles["label"], labels, scores, columns, group, groups, adjusted, unreadable, copies)

    @cached_property
    def covariates(self) -> list[Variable]:
        """Whole numbers that may be codes are adjusted for under both readings."""
        coded = [column.as_categories() for column in self.adjusted if column.may_be_codes]
        coded = [column for column in coded if len(column.levels) <= MOST_COVARIATE_LEVELS]
        return [as_variable(column) for column in [*self.labels.continuous, *self.adjusted, *coded]]

    @cached_property
    def pairs(self) -> list[Pair]:
        """Of covariates that act together on a score or a feature."""
        rows = np.flatnonzero(self.usable)
        if len(self.covariates) < 2 or not len(rows):
            return []
        rows = rows[self.labels.codes[rows].argsort(kind="stable")]
        sides = [list(self.predictions.values()), [column.values for column in self.features.values()]]
        columns = np.stack([values[rows] for side in sides for values in side[:: len(side) // MOST_SCREENED + 1]])
        return needed_pairs(self.labels.codes[rows], [covariate.take(rows) for covariate in self.covariates], columns)

    @cached_property
    def other_columns(self) -> pd.DataFrame:
        """All but the label and the scores."""
        return self.table.loc[:, ~self.table.columns.isin([*self.label_columns, *self.predictions])]

    @cached_property
    def id_like(self) -> list[str]:
        """A column that is tested or adjusted for counts only if it is also named like an id."""
        chosen = [*self.features, *(column.name for column in self.adjusted)]
        return group_columns(
            self.other_columns, self.labels.codes, [name for name in chosen if not named_like_a_group(name)]
        )

    @property
    def usable(self) -> Bools:
        """The rows that have a label and everything that is adjusted for."""
        rows = self.labels.codes >= 0
        for column in self.adjusted:
            rows &= ~np.isnan(column.values)
        return rows

    def design(self, chosen: Bools) -> tuple[Design, Ints] | None:
        """The design for these rows and its order of them. Rows alone in their label say nothing, and drop out."""
        rows = np.flatnonzero(chosen)
        codes = self.labels.codes[rows]
        rare = np.bincount(codes)[codes] < RARE_PATTERN_ROWS
        flags: list[Variable] = []
        if len(self.labels.discrete) > 1 and rare.sum() > 0.2 * len(rows):
            # Too many patterns of findings are rare to drop them: they share one label, adjusted for each finding.
            codes = np.where(rare, len(self.labels.names), codes)
            pooled = np.zeros(len(chosen), bool)
            pooled[rows[rare]] = True
            flags = [Variable(np.where(pooled, column.values, 0), "category") for column in self.labels.discrete]
        kept = np.bincount(codes)[codes] > 1
        if not kept.any():
            return None
        order = (
            codes[kept].argsort(kind="stable")
            if self.groups is None
            else block_order(codes[kept], self.groups[rows[kept]])
        )
        rows, codes = rows[kept][order], codes[kept][order]
        variables = [variable.take(rows) for variable in [*self.covariates, *flags]]
        return Design(codes, None if self.groups is None else self.groups[rows], variables, self.pairs), rows


def as_variable(column: Column) -> Variable:
    if column.kind == "angle":
        return Variable(column.values % column.period * (2 * np.pi / column.period), "angle")
    return Variable(column.values, "category" if column.kind == "category" else "ordered")


def group_codes(ids: pd.Series) -> Ints:
    """A row without an id is a group of its own."""
    codes, levels = pd.factorize(ids if pd.api.types.is_numeric_dtype(ids) else without_placeholders(ids), sort=True)
    return np.where(codes < 0, len(levels) + np.cumsum(codes < 0) - 1, codes)


def _scores(values: pd.Series) -> Floats:
    try:
        return numbers_of(values)
    except InputError as error:
        cause = str(error).partition(". Correct")[0]
        raise InputError(f"{cause}. A prediction is a column of scores: correct it, or choose another.") from None


def names_of(names: OneOrMore | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str | int) else tuple(dict.fromkeys(() if names is None else names))
