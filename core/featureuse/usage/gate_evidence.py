"""The statistics that the gate's rules read. docs/method.md, "The gate", defines each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse.data.kinds import MOST_ORDINAL_LEVELS, Column
from featureuse.independence import effects, subsets
from featureuse.independence.bases import FeatureBasis, Scores
from featureuse.independence.covariates import indicators
from featureuse.independence.design import Design
from featureuse.independence.interactions import simple_functions
from featureuse.independence.subsets import FEWEST_IN_LABEL
from featureuse.independence.tails import ratio
from featureuse.usage.gate_reasons import Reason, Subset
from featureuse.usage.question import Question, as_variable

SHIFT = 3  # tolerances, in deviations of the score. A steady trend at the tolerance shifts only its top 0.4% so far
DECISIVE = 1.0  # deviations: the shift that even a small category must be shown to stay under
# Tolerances. At the usual one, the shift of 0.4 deviations is 15 points of a sensitivity near one half.
CASE_SHIFT = 4
LARGE_SUBSET = 0.2  # of the cases. A smaller level need only be shown to stay under `DECISIVE`
FALSE_ALARMS = 0.005  # of each search among labels or subsets
ONE_SIDED = 1.644854
FEWEST_IN_LEVEL = 5
# The search for slopes that cancel. These bound its time, and were not tuned.
CURVES, LEVELS, MOST_CROSSED = 2, 8, 8  # functions of a quantity, and of a category; covariates that are cut in pairs
SURE = 5.0  # standard errors. The statistic is as skewed as a χ², for which 5 is a p of 0.005 or less


@dataclass(frozen=True)
class Unsettled:
    """A size that these rows cannot show to stay under what is allowed."""

    reason: Reason
    estimate: float = np.nan
    bound: float = np.nan
    allowed: float = np.nan


class Responses:
    """Several scores as the gate reads them: each one's level and spread and, of a few whole numbers, each value."""

    def __init__(self, question: Question, names: list[str], design: Design, rows: Ints) -> None:
        self.question, self.design, self.rows = question, design, rows
        values = np.stack([question.predictions[name][rows] for name in names])
        parts, self.of_score = (
            [values, np.abs(Scores(design, values).line)],
            [[index, len(names) + index] for index in range(len(names))],
        )
        for index, score in enumerate(values):
            if (score[:50] == score[:50].round()).all() and 2 < len(levels := np.unique(score)) <= MOST_ORDINAL_LEVELS:
                start = sum(map(len, parts))
                parts.append((levels[:, None] == score).astype(float))
                self.of_score[index] += range(start, start + len(levels))
        self.scores = Scores(design, np.concatenate(parts))
        line = self.scores.line
        self.standardised = np.ascontiguousarray(ratio(line, np.sqrt(np.mean(line**2, axis=1, keepdims=True))).T)
        self.icc = self.scores.icc
        self.among = cache(self._among)

    def _among(self, labels: tuple[str, ...]) -> tuple[Ints, Design] | None:
        """The rows of these labels, and their design. None where they are the majority, which nothing can hide."""
        rows, design = np.flatnonzero(self.question.labels.are(labels)[self.rows]), self.design
        if not 0 < len(rows) <= design.n / 2:
            return None
        return rows, Design(design.labels[rows], None if design.groups is None else design.groups[rows])


class Blanks:
    """Whether a feature is blank is a feature too, and gets the same checks, on all rows that have the scores."""

    def __init__(self, question: Question, feature: str, scores: list[str], tolerance: float) -> None:
        self.question, self.feature, self.scores, self.tolerance = question, feature, scores, tolerance

    @cached_property
    def _evidence(self) -> "Evidence | None":
        question, blank = self.question, np.isnan(self.question.features[self.feature].values)
        scored = question.usable & ~np.isnan(question.predictions[self.scores[0]])  # these scores lack the same rows
        if not (scored & blank).any() or (prepared := question.design(scored)) is None:
            return None
        blank = blank[prepared[1]]
        if blank.all() or not blank.any():
            return None
        column = Column(self.feature, "category", blank.astype(float), ("known", "blank"))
        return Evidence(Responses(question, self.scores, *prepared), column, self.tolerance)

    def doubt(self, index: int) -> Reason | None:
        evidence = self._evidence
        if evidence is None or not (evidence.excess(index) or evidence.suspect(index)):
            return None
        return Reason("blanks", rows=evidence.column.values.sum())


def _strata(design: Design) -> Iterator[Ints]:
    """Ways to cut the rows by what is held fixed: each covariate from coarse to fine, and pairs of them coarsely."""
    cuts = list(filter(None, map(subsets.partitions, design.covariates)))
    for coarse_to_fine in cuts:
        yield from coarse_to_fine
    for first, second in combinations([coarsest for coarsest, *_ in cuts[:MOST_CROSSED]], 2):
        yield first * (second.max() + 1) + second


def _local_strength(design: Design, functions: Floats, responses: Floats, cuts: list[Ints]) -> Floats:
    """(R,): the largest sure strength of any of the functions (K, n), given a slope in each stratum and label.

    With s each group's sum of products, a stratum of m rows explains ((Σs)² − Σs²) / m. That is 0 on average
    without an effect, and its variance is then 2 ((Σs²)² − Σs⁴) / m², whatever the tails of s.
    """
    functions = ratio(functions, np.sqrt(np.mean(functions**2, axis=1, keepdims=True)))
    groups = np.arange(design.n) if design.groups is None else design.groups
    strongest = np.zeros(responses.shape[1])
    for cut in cuts:
        strata = pd.factorize(cut * len(design.sizes) + design.labels)[0]
        clusters, keys = pd.factorize(strata * design.n + groups)
        by_cluster, by_stratum = indicators(clusters).T.tocsr(), indicators(keys // design.n).T.tocsr()
        weights = 1 / np.bincount(strata)
        for function in functions:
            sums = by_cluster.multiply(function).tocsr() @ responses
            squares = by_stratum @ sums**2
            explained = weights @ ((by_stratum @ sums) ** 2 - squares)
            variance = 2 * weights**2 @ (squares**2 - by_stratum @ np.square(sums**2))
            sure = explained > SURE * np.sqrt(variance.clip(min=0))
            strongest = np.maximum(strongest, np.where(sure, explained / design.n, 0))
    return np.sqrt(strongest.clip(max=1))


class Evidence:
    """One reading of a feature against those responses."""

    def __init__(self, responses: Responses, column: Column, tolerance: float) -> None:
        self.responses, self.column, self.tolerance = responses, column, tolerance
        design, variable = responses.design, as_variable(column)
        self.fit = effects.CurveFit(FeatureBasis(design, variable), responses.scores)
        self.bound, self.sure = (self._per_score(np.sqrt(self.fit.bound(exceeded))) for exceeded in (0.05, 0.84))
        self.cuts = subsets.partitions(variable)
        self.shifts = subsets.shifts(design, self.cuts, responses.standardised, responses.icc)
        self.searched = -ndtri(FALSE_ALARMS / 4 / max(len(self.shifts.shift), 1))

    def _per_score(self, values: Floats) -> Floats:
        return np.array([values[responses].max() for responses in self.responses.of_score])

    @cached_property
    def _labels_beyond(self) -> tuple[Floats, Bools]:
        large = self.responses.design.sizes >= FEWEST_IN_LABEL
        return self.fit.labels_above(self.tolerance**2, large, FALSE_ALARMS / max(large.sum(), 1))

    @cached_property
    def _fine(self) -> tuple[Floats, Floats]:
        return self.shifts.strongest_partition(self.responses.design.n)

    @cached_property
    def _cancelling(self) -> dict[str, Floats]:
        """The strength of slopes that cancel over all rows, by the rule that finds them."""
        design, responses = self.responses.design, self.responses.standardised
        if design.exchangeable:
            return {}
        functions = design.centre(simple_functions(as_variable(self.column), design.spans, CURVES, LEVELS))
        found = {}
        if design.covariates:
            found["along a covariate"] = _local_strength(design, functions, responses, list(_strata(design)))
        if (within := design.within) is not None:
            contrasts = np.zeros_like(functions)
            contrasts[:, within.rows] = within.contrasts(functions)
            found["within groups"] = _local_strength(design, contrasts, responses, [np.zeros(design.n, np.intp)])
        return found

    def excess(self, index: int) -> Reason | None:
        """Where the use is clearly beyond the tolerance, though its strength over all rows is not."""
        responses, design = self.responses.of_score[index], self.responses.design
        shares = self.fit.share[responses]
        if np.sqrt(shares.max()) > self.tolerance and self.fit.p_value[responses].min() < FALSE_ALARMS:
            coded = self.column.may_be_codes and self.column.kind == "category"
            return Reason("spread" if shares.argmax() == 1 else "level", strength=np.sqrt(shares.max()), as_codes=coded)
        shares, above = (part[:, responses] for part in self._labels_beyond)
        if above.any():
            labels = [self._label(start) for start in design.starts[above.any(axis=1)]]
            return Reason("in a label", strength=np.sqrt(shares[above].max()), labels=labels)
        sure = np.abs(self.shifts.shift[:, responses]) - self.searched * self.shifts.error[:, responses]
        if sure.size and sure.max() > SHIFT * self.tolerance:
            subset, response = np.unravel_index(sure.argmax(), sure.shape)
            size = abs(self.shifts.shift[subset, responses[response]])
            return Reason("in a subset", shift=size, subset=self._subset(subset, self.shifts))
        strengths, p = (part[responses] for part in self._fine)
        if (strength := np.where(p < FALSE_ALARMS / 5, strengths, 0).max()) > self.tolerance:
            return Reason("jumps", strength=strength)
        for rule, strengths in self._cancelling.items():
            if (strength := strengths[responses].max()) > self.tolerance:
                return Reason(rule, strength=strength)
        return None

    def suspect(self, index: int) -> Reason | None:
        """Rows whose shift is real and seems too large, though that is not sure."""
        responses = self.responses.of_score[index]
        size, error = np.abs(self.shifts.shift[:, responses]), self.shifts.error[:, responses]
        if (suspect := (size > self.searched * error) & (size > SHIFT * self.tolerance)).any():
            subset = np.where(suspect, size, 0).max(axis=1).argmax()
            return Reason("suspect subset", shift=size[subset].max(), subset=self._subset(subset, self.shifts))
        return None

    def open_shifts(self, index: int) -> Iterator[Unsettled]:
        """Rows whose shift may be too large."""
        if suspect := self.suspect(index):
            yield Unsettled(suspect)
        level = self.responses.of_score[index][0]
        for shifts, allowed in self._bounded:
            yield from self._unbounded("unbounded subset", shifts, level, np.full(len(shifts.shift), allowed))

    def open_among(self, index: int, labels: Sequence[str]) -> Iterator[Unsettled]:
        """The same in the rows of these labels alone. A strength over all rows hides them, if they are few."""
        responses = self.responses
        if not self.cuts or (found := responses.among(tuple(labels))) is None:
            return
        (rows, design), cut, level = found, self.cuts[0], responses.of_score[index][0]
        response, icc = responses.standardised[rows, level, None], responses.icc[[level]]
        shifts = subsets.shifts(design, [cut[rows]], response, icc, by_label=False).smallest_first()
        measured = cut[rows[shifts.members.indices[shifts.members.indptr[:-1]]]]
        for lacking in np.setdiff1d(np.flatnonzero(np.bincount(cut) >= FEWEST_IN_LABEL), measured):
            if (count := int((cut[rows] == lacking).sum())) < len(rows):
                values = self.column.values[cut == lacking]
                yield Unsettled(
                    Reason("too few cases", count=count, labels=labels, span=Subset(self.column, values, None))
                )
                return
        large = shifts.members.sum(axis=1) >= LARGE_SUBSET * len(rows)
        allowed = np.where(large, CASE_SHIFT * self.tolerance, max(DECISIVE, CASE_SHIFT * self.tolerance))
        yield from self._unbounded("unbounded cases", shifts, 0, allowed, rows, labels=labels)

    def _unbounded(
        self,
        rule: str,
        shifts: subsets.Shifts,
        response: int,
        allowed: Floats,
        among: Ints | None = None,
        **more: object,
    ) -> Iterator[Unsettled]:
        """The largest bound first."""
        size = np.abs(shifts.shift[:, response])
        bound = size + ONE_SIDED * shifts.error[:, response]
        for subset in (subset for subset in np.argsort(-bound, kind="stable") if bound[subset] >= allowed[subset]):
            reason = Reason(rule, shift=bound[subset], subset=self._subset(subset, shifts, among), **more)
            yield Unsettled(reason, size[subset], bound[subset], allowed[subset])

    @cached_property
    def _bounded(self) -> list[tuple[subsets.Shifts, float]]:
        """The rows that have a feature which most lack, and each of a few levels, with the shift that they may have."""
        levels, codes, counts = np.unique(self.column.values, return_inverse=True, return_counts=True)
        cuts = (
            [((codes != counts.argmax()).astype(np.intp), SHIFT * self.tolerance)]
            if counts.max() > len(codes) / 2
            else []
        )
        if self.column.kind == "category" or len(levels) <= MOST_ORDINAL_LEVELS:
            cuts.append(
                (
                    np.where(counts[codes] >= FEWEST_IN_LEVEL, codes, counts.argmax()),
                    max(DECISIVE, SHIFT * self.tolerance),
                )
            )
        responses = self.responses
        found = [
            (subsets.shifts(responses.design, [cut], responses.standardised, responses.icc, by_label=False), allowed)
            for cut, allowed in cuts
        ]
        return [(shifts.smallest_first(), allowed) for shifts, allowed in found]

    def _label(self, position: int) -> str:
        labels = self.responses.question.labels
        return labels.names[labels.codes[self.responses.rows[position]]]

    def _subset(self, subset: int | np.intp, shifts: subsets.Shifts, among: Ints | None = None) -> Subset:
        """`among` are the rows that the shifts were taken on, if not all."""
        members, design = shifts.members, self.responses.design
        rows = members.indices[members.indptr[subset] : members.indptr[subset + 1]]
        rows = rows if among is None else among[rows]
        of_one_label = len(design.sizes) > 1 and not np.ptp(design.labels[rows])
        return Subset(self.column, self.column.values[rows], self._label(rows[0]) if of_one_label else None)
