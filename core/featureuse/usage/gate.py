"""Whether the data shows that a feature's use stays under a tolerance. Lack of evidence does not.

docs/method.md, "The gate", gives the reason for each check.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.errors import InputError, listing
from featureuse._base.parallel import single_threaded_blas
from featureuse._base.progress import silent
from featureuse.data.kinds import MOST_ORDINAL_LEVELS, Column
from featureuse.data.names import Names
from featureuse.independence import effects, subsets
from featureuse.independence.bases import FeatureBasis, Scores
from featureuse.independence.covariates import indicators
from featureuse.independence.design import Design
from featureuse.independence.interactions import simple_functions
from featureuse.independence.subsets import FEWEST_IN_LABEL
from featureuse.independence.tails import ratio
from featureuse.usage import unseen
from featureuse.usage.answer import Answer, answer, regrouped
from featureuse.usage.batch import with_rare_levels_pooled
from featureuse.usage.matrix import blocks, scores_at_once
from featureuse.usage.question import Question, as_variable
from featureuse.usage.sentences import Row
from featureuse.usage.verdicts import NOT_TESTABLE, USED

BELOW, BEYOND, UNDECIDED = "below tolerance", "beyond tolerance", "undecided"
COLUMNS = ["strength_at_most", "gate", "gate_note", "rows_needed"]
SHIFT = 3  # tolerances, in deviations of the score. A steady trend at the tolerance shifts only its top 0.4% so far
DECISIVE = 1.0  # deviations: the shift that even a small category must be shown to stay under
FALSE_ALARMS = 0.005  # of each search among labels or subsets
ONE_SIDED = 1.644854
FEWEST_IN_LEVEL = 5
# The search for slopes that cancel. These bound its time, and were not tuned.
CURVES, LEVELS, MOST_CROSSED = 2, 8, 8  # functions of a quantity, and of a category; covariates that are cut in pairs
SURE = 5.0  # standard errors. The statistic is as skewed as a χ², for which 5 is a p of 0.005 or less


@dataclass(frozen=True)
class _Judged:
    bound: float
    outcome: str
    reason: str
    rows_needed: float = np.nan


def overall(outcomes: pd.Series) -> str:
    return next((outcome for outcome in (BEYOND, UNDECIDED) if (outcomes == outcome).any()), BELOW)


@single_threaded_blas()
def judge(found: Answer, verdicts: pd.DataFrame, tolerance: float | None = None) -> pd.DataFrame:
    """`COLUMNS`, for each of these verdicts."""
    tolerance = found.tolerance if tolerance is None else tolerance
    if not 0 < tolerance < 1:
        raise InputError(
            f"The tolerance is {tolerance}, but must lie between 0 and 1. It is a correlation, such as 0.1."
        )
    keys = list(zip(verdicts["prediction"], verdicts["feature"], strict=True))
    judged = _judged_cells(found, set(keys), tolerance)
    if (grouped := regrouped(found.question)) is not None:
        reason = f"it depends on whether '{grouped.group}' is the id of a lesion or patient. Set the group"
        again = answer(grouped, found.rules, silent)
        changed = found.verdicts[again.verdicts["verdict"] != found.verdicts["verdict"]]
        changed_keys = set(zip(changed["prediction"], changed["feature"], strict=True))
        for key, other in _judged_cells(
            replace(found, verdicts=again.verdicts, question=grouped), set(keys), tolerance
        ).items():
            if judged[key].outcome != UNDECIDED and (key in changed_keys or other.outcome != judged[key].outcome):
                judged[key] = _Judged(np.nan, UNDECIDED, reason)
    openings = {
        BELOW: f"Below the tolerance of {tolerance:g}",
        BEYOND: f"Used beyond the tolerance of {tolerance:g}",
        UNDECIDED: f"The data cannot tell whether it stays under {tolerance:g}",
    }
    cells = map(judged.__getitem__, keys)
    rows = [(cell.bound, cell.outcome, f"{openings[cell.outcome]}: {cell.reason}.", cell.rows_needed) for cell in cells]
    return pd.DataFrame(rows, verdicts.index, COLUMNS)


def _judged_cells(found: Answer, keys: set[tuple[str, str]], tolerance: float) -> dict[tuple[str, str], _Judged]:
    cells = {(cell["prediction"], cell["feature"]): cell for cell in found.verdicts.to_dict("records")}
    judged = {
        key: _Judged(np.nan, UNDECIDED, cells[key]["note"][:1].lower() + cells[key]["note"][1:].rstrip("."))
        for key in keys
        if cells[key]["verdict"] == NOT_TESTABLE
    }
    keys, whole = keys - judged.keys(), found.question
    question = replace(
        whole,
        predictions={name: whole.predictions[name] for name in whole.predictions if name in {key[0] for key in keys}},
        features={name: whole.features[name] for name in whole.features if name in {key[1] for key in keys}},
    )
    scores, features = list(question.predictions), list(question.features)
    for chosen, score_indices, feature_indices in blocks(question):
        if not chosen.any() or (prepared := question.design(chosen)) is None:
            continue
        step = scores_at_once(prepared[0], [question.features[features[index]] for index in feature_indices])
        for start in range(0, len(score_indices), step):
            names = [scores[index] for index in score_indices[start : start + step]]
            responses = _Responses(question, names, *prepared)
            for feature in (features[index] for index in feature_indices):
                doubts = unseen.Doubts(found, feature, chosen, names)
                blanks = _Blanks(question, feature, names, found.names, tolerance)
                readings = [
                    _Evidence(responses, column, found.names, tolerance)
                    for column in _readings(question, feature, prepared[1])
                ]
                for index, name in enumerate(names):
                    if (name, feature) in keys:
                        judged[name, feature] = _decided(
                            cells[name, feature], index, readings, doubts, blanks, tolerance
                        )
    return judged


def _readings(question: Question, feature: str, rows: Ints) -> Iterator[Column]:
    """On these rows: as it was tested and, where whole numbers may be codes, as categories too."""
    column = question.features[feature]
    for reading in [column, column.as_categories()] if column.may_be_codes else [column]:
        if not isinstance(pooled := with_rare_levels_pooled(reading, rows), str):
            yield pooled[0]


def _decided(
    cell: Row, index: int, readings: list["_Evidence"], doubts: unseen.Doubts, blanks: "_Blanks", tolerance: float
) -> _Judged:
    correlation = np.nan_to_num(np.abs([cell["correlation_low"], cell["correlation_high"]])).max()
    bound = max(correlation, *(reading.bound[index] for reading in readings))
    if cell["verdict"] == USED and cell["strength"] > tolerance:
        return _Judged(
            bound,
            BEYOND,
            f"its strength is {cell['strength']:.2f} ({cell['strength_low']:.2f} to {cell['strength_high']:.2f})",
        )
    if excess := next(filter(None, (reading.excess(index) for reading in readings)), None):
        return _Judged(bound, BEYOND if cell["verdict"] == USED else UNDECIDED, excess)
    if doubt := doubts.about(index) or blanks.doubt(index):
        return _Judged(np.nan, UNDECIDED, doubt)
    if bound >= tolerance:
        # The margin above the estimate shrinks with the root of the rows.
        estimate = max(np.nan_to_num(abs(cell["correlation"])), *(reading.sure[index] for reading in readings))
        factor = ((bound - estimate) / (tolerance - estimate)) ** 2 if estimate < 0.9 * tolerance else np.nan
        return _Judged(
            bound, UNDECIDED, f"its strength may be up to {bound:.2f}", _rounded_up((factor - 1) * cell["n"])
        )
    if open_shift := readings[0].open_shift(index):
        return _Judged(bound, UNDECIDED, open_shift[0], _rounded_up((open_shift[1] - 1) * cell["n"]))
    return _Judged(bound, BELOW, f"its strength is at most {bound:.3f}")


def _rounded_up(rows: float) -> float:
    unit = 10 ** np.floor(np.log10(max(rows, 100)) - 1) if rows == rows else 1
    return np.ceil(rows / unit) * unit


class _Responses:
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


class _Blanks:
    """Whether a feature is blank is a feature too, and gets the same checks, on all rows that have the scores."""

    def __init__(self, question: Question, feature: str, scores: list[str], names: Names, tolerance: float) -> None:
        self.question, self.feature, self.scores = question, feature, scores
        self.names, self.tolerance = names, tolerance

    @cached_property
    def _evidence(self) -> "_Evidence | None":
        question, blank = self.question, np.isnan(self.question.features[self.feature].values)
        scored = question.usable & ~np.isnan(question.predictions[self.scores[0]])  # these scores lack the same rows
        if not (scored & blank).any() or (prepared := question.design(scored)) is None:
            return None
        blank = blank[prepared[1]]
        if blank.all() or not blank.any():
            return None
        column = Column(self.feature, "category", blank.astype(float), ("known", "blank"))
        return _Evidence(_Responses(question, self.scores, *prepared), column, self.names, self.tolerance)

    def doubt(self, index: int) -> str | None:
        evidence = self._evidence
        if evidence is None or not (evidence.excess(index) or evidence.suspect(index)):
            return None
        return (
            f"the {evidence.column.values.sum():,.0f} rows where it is blank score differently from the rest. If blank "
            "means absent, write 0 there"
        )


def _strata(design: Design) -> Iterator[Ints]:
    """Ways to cut the rows by what is held fixed: each covariate from coarse to fine, and pairs of them coarsely."""
    cuts = [own for covariate in design.covariates if (own := subsets.partitions(covariate))]
    for own in cuts:
        yield from own
    for first, second in combinations([own[0] for own in cuts[:MOST_CROSSED]], 2):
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


class _Evidence:
    """One reading of a feature against those responses."""

    def __init__(self, responses: _Responses, column: Column, names: Names, tolerance: float) -> None:
        self.responses, self.column, self.names, self.tolerance = responses, column, names, tolerance
        design, variable = responses.design, as_variable(column)
        self.fit = effects.CurveFit(FeatureBasis(design, variable), responses.scores)
        self.bound, self.sure = (self._per_score(np.sqrt(self.fit.bound(exceeded))) for exceeded in (0.05, 0.84))
        self.cuts = subsets.partitions(variable)
        self.shifts = subsets.shifts(design, self.cuts, responses.standardised, responses.icc)
        self.searched = -ndtri(FALSE_ALARMS / 4 / max(len(self.shifts.shift), 1))

    def _per_score(self, values: Floats) -> Floats:
        return np.array([values[own].max() for own in self.responses.of_score])

    @cached_property
    def _labels_beyond(self) -> tuple[Floats, Bools]:
        large = self.responses.design.sizes >= FEWEST_IN_LABEL
        return self.fit.labels_above(self.tolerance**2, large, FALSE_ALARMS / max(large.sum(), 1))

    @cached_property
    def _fine(self) -> tuple[Floats, Floats]:
        return self.shifts.strongest_partition(self.responses.design.n)

    @cached_property
    def _cancelling(self) -> dict[str, Floats]:
        """The strength of slopes that cancel over all rows, by where they show."""
        design, responses = self.responses.design, self.responses.standardised
        if design.exchangeable:
            return {}
        functions = design.centre(simple_functions(as_variable(self.column), design.spans, CURVES, LEVELS))
        found = {}
        if design.covariates:
            where = "in ways that change with what is held fixed"
            found[where] = _local_strength(design, functions, responses, list(_strata(design)))
        if (within := design.within) is not None:
            contrasts = np.zeros_like(functions)
            contrasts[:, within.rows] = within.contrasts(functions)
            where = "between the rows of one group"
            found[where] = _local_strength(design, contrasts, responses, [np.zeros(design.n, np.intp)])
        return found

    def excess(self, index: int) -> str | None:
        """Where the use is clearly beyond the tolerance, though its strength over all rows is not."""
        own, design = self.responses.of_score[index], self.responses.design
        if (spread := np.sqrt(self.fit.share[own].max())) > self.tolerance and self.fit.p_value[
            own
        ].min() < FALSE_ALARMS:
            what = "the score" if self.fit.share[own].argmax() != 1 else "how much the score varies"
            return f"it changes {what}, with a strength of {spread:.2f}{self._as_codes}"
        shares, above = (part[:, own] for part in self._labels_beyond)
        if above.any():
            labels = [self._label(start) for start in design.starts[above.any(axis=1)]]
            return (
                f"it is slight over all labels, but its strength reaches {np.sqrt(shares[above].max()):.2f} in "
                f"{listing(labels, 4)}"
            )
        sure = np.abs(self.shifts.shift[:, own]) - self.searched * self.shifts.error[:, own]
        if sure.size and sure.max() > SHIFT * self.tolerance:
            subset, response = np.unravel_index(sure.argmax(), sure.shape)
            size = abs(self.shifts.shift[subset, own[response]])
            return f"it is slight over all rows, but moves the score by {size:.1f} deviations in {self._subset(subset)}"
        strengths, p = (part[own] for part in self._fine)
        if (strength := np.where(p < FALSE_ALARMS / 5, strengths, 0).max()) > self.tolerance:
            return f"the score jumps between its values, with a strength of {strength:.2f}"
        for where, strengths in self._cancelling.items():
            if (strength := strengths[own].max()) > self.tolerance:
                return f"it is slight over all rows, but moves the score {where}, with a strength of {strength:.2f}"
        return None

    def suspect(self, index: int) -> str | None:
        """Rows whose shift is real and seems too large, though that is not sure."""
        own = self.responses.of_score[index]
        size, error = np.abs(self.shifts.shift[:, own]), self.shifts.error[:, own]
        if (suspect := (size > self.searched * error) & (size > SHIFT * self.tolerance)).any():
            subset = np.where(suspect, size, 0).max(axis=1).argmax()
            return f"it seems to move the score by {size[subset].max():.1f} deviations in {self._subset(subset)}"
        return None

    def open_shift(self, index: int) -> tuple[str, float] | None:
        """Rows whose shift may be too large, and by what factor the data would have to grow to tell."""
        if suspect := self.suspect(index):
            return suspect, np.nan
        own = self.responses.of_score[index]
        for shifts, allowed in self._bounded:
            size, margin = np.abs(shifts.shift[:, own[0]]), ONE_SIDED * shifts.error[:, own[0]]
            if len(size) and (size + margin).max() >= allowed:
                worst = (size + margin).argmax()
                factor = (margin[worst] / (allowed - min(size[worst], allowed / 2))) ** 2
                where = self._subset(worst, shifts)
                return f"it may move the score by up to {(size + margin).max():.2f} deviations in {where}", max(
                    factor, 1.2
                )
        return None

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

    @property
    def _as_codes(self) -> str:
        return ", if its numbers are codes" if self.column.may_be_codes and self.column.kind == "category" else ""

    def _label(self, position: int) -> str:
        labels = self.responses.question.labels
        return self.names.label(labels.names[labels.codes[self.responses.rows[position]]])

    def _subset(self, subset: int | np.intp, shifts: subsets.Shifts | None = None) -> str:
        rows = (shifts or self.shifts).members[[subset]].indices
        values, labels = self.column.values[rows], self.responses.design.labels[rows]
        span = " to ".join(dict.fromkeys(self.column.spell(end) for end in (values.min(), values.max())))
        if self.column.kind == "category" and np.ptp(values):
            span = listing(map(self.column.spell, np.unique(values)), 3)
        of_label = f" of {self._label(rows[0])}" if len(self.responses.design.sizes) > 1 and not np.ptp(labels) else ""
        return f"the {len(rows):,} rows{of_label} where it is {span}"
