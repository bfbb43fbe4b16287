"""A decision's measures in each subgroup, with intervals that respect patients. docs/method.md, "Assessment"."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import expit, logit, ndtri

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse.evaluation.rates import ALPHA, Rates, for_few

# A row is a true negative, a false alarm, a miss or a case that was found. A rate counts some of these among others.
RATES = {
    "sensitivity": ((3,), (2, 3)),
    "specificity": ((0,), (0, 1)),
    "ppv": ((3,), (1, 3)),
    "npv": ((0,), (0, 2)),
    "flagged": ((1, 3), (0, 1, 2, 3)),
    "prevalence": ((2, 3), (0, 1, 2, 3)),
}
FEWEST_FOR_SLOPE = 10  # cases, and as many others: the usual rule for a coefficient of a logistic regression
LOGIT_BINS, NEWTON_STEPS, LARGEST_LOGIT = 64, 12, 16


class Measure(Protocol):
    """A figure for each subgroup."""

    @property
    def value(self) -> Floats: ...

    def interval(self, alpha: float = ALPHA) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True, eq=False)
class Split:
    """The rows in disjoint subgroups. They come sorted by patient."""

    codes: Ints
    levels: int
    groups: Ints

    @cached_property
    def _small_codes(self) -> Ints:
        return self.codes.astype(np.min_scalar_type(self.levels))  # which sort in linear time

    @cached_property
    def _clusters(self) -> tuple[Ints, Ints]:
        """A cluster is one patient's rows in one subgroup: each row's, and each one's subgroup."""
        order = self._small_codes.argsort(kind="stable")
        codes, groups = self._small_codes[order], self.groups[order]
        starts = np.r_[True, (codes[1:] != codes[:-1]) | (groups[1:] != groups[:-1])][: len(order)]
        of_row = np.empty(len(order), np.intp)
        of_row[order] = starts.cumsum() - 1
        return of_row, codes[starts].astype(np.intp)

    def sums(self, values: Floats | Bools | None = None) -> Floats:
        return np.bincount(self.codes, values, self.levels)

    def variance(self, influence: Floats) -> Floats:
        """Of an estimate, from each row's part in its error."""
        of_row, level = self._clusters
        return np.bincount(level, np.bincount(of_row, influence) ** 2, self.levels)

    def patients(self, outcomes: Ints) -> "Patients":
        """`outcomes` puts each row into one of four cells."""
        of_row, level = self._clusters
        cells = np.bincount(of_row * 4 + outcomes, minlength=4 * len(level)).reshape(-1, 4)
        # Most patients have under four rows in each cell. Those who are alike are counted once, with a weight.
        few = (cells[:, 0] | cells[:, 1] | cells[:, 2] | cells[:, 3]) < 4
        patterns = cells[:, 0] + 4 * cells[:, 1] + 16 * cells[:, 2] + 64 * cells[:, 3]
        counts = np.bincount((256 * level + patterns)[few])
        keys, others = np.flatnonzero(counts), np.flatnonzero(~few)
        return Patients(
            np.r_[keys // 256, level[others]],
            np.r_[keys[:, None] // 4 ** np.arange(4) % 4, cells[others]],
            np.r_[counts[keys], np.ones(len(others), np.intp)],
            self.levels,
        )

    def auc(self, by_score: Ints, sorted_scores: Floats, is_case: Bools, patients: "Patients") -> Rates:
        """As a share of the pairs of a case and another row. The variance is Obuchowski's (1997), for clusters."""
        codes = self._small_codes[by_score]
        within = codes.argsort(kind="stable")
        order, codes, scores = by_score[within], codes[within], sorted_scores[within]
        starts = np.r_[True, (codes[1:] != codes[:-1]) | (scores[1:] != scores[:-1])][: len(order)]
        tie, level, sorted_cases = starts.cumsum() - 1, codes[starts].astype(np.intp), is_case[order]
        tied_cases = np.bincount(tie, sorted_cases)
        tied_others = np.bincount(tie) - tied_cases
        cases, others = (patients.rate(RATES[name]).counts for name in ("sensitivity", "specificity"))
        below = tied_others.cumsum() - tied_others / 2 - (others.cumsum() - others)[level]
        above = cases.cumsum()[level] - tied_cases.cumsum() + tied_cases / 2
        pairs = cases * others
        won = np.bincount(level, tied_cases * below, self.levels)
        value = won / pairs.clip(min=1)
        influence = np.empty(len(order))
        parts = below - (value * others)[level], above - (value * cases)[level]
        influence[order] = np.where(sorted_cases, parts[0][tie], parts[1][tie])
        variance = self.variance(influence) / pairs.clip(min=1).astype(float) ** 2
        kish = patients.fewest
        # A score that only guesses is worth this many rows, and no sample shows that a better one is worth more.
        most = 3 * pairs / (cases + others).clip(min=1)
        spread = value * (1 - value)
        effective = np.where(spread > 0, np.minimum(spread / variance.clip(min=1e-300), most), kish) * for_few(kish)
        return Rates(pairs, won, effective, patients.rate(RATES["flagged"]).patients)

    def slope(self, logits: "Logits", patients: "Patients") -> "Normal":
        """Of a logistic regression of the label on the score's logit. It is found on bins, and finished on the rows."""
        counts = np.bincount((self.codes * LOGIT_BINS * 2) + logits.cells, minlength=self.levels * LOGIT_BINS * 2)
        others, cases = counts.reshape(self.levels, LOGIT_BINS, 2).transpose(2, 0, 1)
        fit = np.stack([logit((cases.sum(axis=1) + 0.5) / ((cases + others).sum(axis=1) + 1)), np.zeros(self.levels)])
        powers = logits.centres[:, None] ** np.arange(3)
        for _ in range(NEWTON_STEPS):
            expected = expit(fit[0][:, None] + fit[1][:, None] * logits.centres)
            weights = (cases + others) * expected * (1 - expected)
            fit += _newton((weights @ powers).T, ((cases - (cases + others) * expected) @ powers[:, :2]).T)
        x = logits.values
        expected = 1 / (1 + np.exp(-(fit[0][self.codes] + fit[1][self.codes] * x).clip(-40, 40)))
        residuals, weights = logits.is_case - expected, expected * (1 - expected)
        moments = np.stack([self.sums(weights), self.sums(weights := weights * x), self.sums(weights * x)])
        step = _newton(moments, np.stack([self.sums(residuals), self.sums(residuals * x)]))[1]
        centre = moments[1] / moments[0].clip(min=1e-300)
        information = moments[2] - centre * moments[1]
        error = np.sqrt(self.variance(residuals * (x - centre[self.codes])) / for_few(patients.fewest))
        error /= information.clip(min=1e-12)
        # Where the score parts the cases from the others, the slope runs away, and there is none.
        known = (patients.fewest >= FEWEST_FOR_SLOPE) & (information > 0.1)
        return Normal(np.where(known, fit[1] + step, np.nan), error)


def _newton(moments: Floats, gradient: Floats) -> Floats:
    ones, mixed, squares = moments
    determinant = (ones * squares - mixed**2).clip(min=1e-9)
    return (
        np.stack([squares * gradient[0] - mixed * gradient[1], ones * gradient[1] - mixed * gradient[0]]) / determinant
    )


@dataclass(frozen=True, eq=False)
class Logits:
    values: Floats
    is_case: Bools
    cells: Ints  # twice each row's bin, and one more for a case
    centres: Floats

    @classmethod
    def of(cls, probabilities: Floats, is_case: Bools) -> "Logits":
        values = logit(probabilities).clip(-LARGEST_LOGIT, LARGEST_LOGIT)
        low, high = values.min(initial=0), values.max(initial=0)
        bins = ((values - low) / (high - low + 1e-9) * LOGIT_BINS).astype(np.intp)
        centres = np.bincount(bins, values, LOGIT_BINS) / np.bincount(bins, minlength=LOGIT_BINS).clip(min=1)
        return cls(values, is_case, 2 * bins + is_case, centres)


@dataclass(frozen=True, eq=False)
class Patients:
    """Each patient's rows in one subgroup, by outcome."""

    level: Ints
    cells: Ints  # (patients, 4)
    alike: Ints
    levels: int

    def rate(self, cells: tuple[tuple[int, ...], tuple[int, ...]]) -> Rates:
        if cells not in self._rates:
            hits, rows = (self.cells[:, list(chosen)].sum(axis=1) for chosen in cells)
            self._rates[cells] = Rates.of_patients(self.level, rows, hits, self.levels, self.alike)
        return self._rates[cells]

    @cached_property
    def _rates(self) -> dict[object, Rates]:
        return {}

    @cached_property
    def fewest(self) -> Floats:
        """Kish's number of patients among the cases or among the others, whichever is smaller."""
        sides = self.cells[:, :2].sum(axis=1), self.cells[:, 2:].sum(axis=1)
        sums = [[np.bincount(self.level, self.alike * rows**power, self.levels) for power in (1, 2)] for rows in sides]
        return np.minimum(*(rows**2 / squares.clip(min=1) for rows, squares in sums))


@dataclass(frozen=True)
class Normal:
    value: Floats
    error: Floats

    def interval(self, alpha: float = ALPHA) -> tuple[Floats, Floats]:
        return self.value + ndtri(alpha / 2) * self.error, self.value - ndtri(alpha / 2) * self.error


@dataclass(frozen=True)
class ObservedOverExpected:
    observed: Rates
    expected: Floats  # the mean probability

    @property
    def value(self) -> Floats:
        return self.observed.value / self.expected

    def interval(self, alpha: float = ALPHA) -> tuple[Floats, Floats]:
        low, high = self.observed.interval(alpha)
        return low / self.expected, high / self.expected


@dataclass(frozen=True)
class Change:
    """Of a rate between two models, on the same rows: the share that turned right, less that which turned wrong."""

    gains: Rates
    losses: Rates

    @property
    def value(self) -> Floats:
        return self.gains.value - self.losses.value

    def interval(self, alpha: float = ALPHA) -> tuple[Floats, Floats]:
        """Zou and Donner's (2008) sum of two correlated intervals. A row cannot be both, which correlates them."""
        gain, loss = np.nan_to_num(self.gains.value), np.nan_to_num(self.losses.value)
        correlation = np.sqrt(gain * loss / ((1 - gain) * (1 - loss)).clip(min=1e-12)).clip(max=1)
        (gain_low, gain_high), (loss_low, loss_high) = self.gains.interval(alpha), self.losses.interval(alpha)
        down, up = (
            np.sqrt(first**2 + second**2 + 2 * correlation * first * second)
            for first, second in ((gain - gain_low, loss_high - loss), (gain_high - gain, loss - loss_low))
        )
        return (gain - loss - down).clip(min=-1), (gain - loss + up).clip(max=1)


@dataclass(frozen=True)
class Restated:
    """A predictive value at another prevalence, by Bayes' rule. `right` is the rate of its own side."""

    right: Rates
    other: Rates
    odds: Floats  # of its own side

    def _from(self, ratio: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return expit(ratio + np.log(self.odds))

    @property
    def value(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._from(np.log(self.right.value / (1 - self.other.value)))

    def interval(self, alpha: float = ALPHA) -> tuple[Floats, Floats]:
        """Squares and adds the two intervals, on the scale of the likelihood ratio's logarithm."""
        (low, high), (other_low, other_high) = self.right.interval(alpha), self.other.interval(alpha)
        with np.errstate(divide="ignore", invalid="ignore"):
            top, bottom = (
                np.log([low, self.right.value, high]),
                np.log([1 - other_high, 1 - self.other.value, 1 - other_low]),
            )
            least = top[1] - bottom[1] - np.hypot(top[1] - top[0], bottom[2] - bottom[1])
            most = top[1] - bottom[1] + np.hypot(top[2] - top[1], bottom[1] - bottom[0])
            # A rate of 0 has no logarithm. The two far ends then bound the ratio.
            least = np.where(np.isfinite(least), least, top[0] - bottom[2])
            return self._from(least), self._from(np.where(np.isfinite(most), most, top[2] - bottom[0]))


@dataclass(frozen=True)
class RestatedAlerts:
    sensitivity: Rates
    specificity: Rates
    prevalence: Floats

    @property
    def value(self) -> Floats:
        return self.prevalence * self.sensitivity.value + (1 - self.prevalence) * (1 - self.specificity.value)

    def interval(self, alpha: float = ALPHA) -> tuple[Floats, Floats]:
        found = np.abs(self.sensitivity.interval(alpha) - self.sensitivity.value) * self.prevalence
        cleared = np.abs(self.specificity.interval(alpha) - self.specificity.value) * (1 - self.prevalence)
        return self.value - np.hypot(found[0], cleared[1]), self.value + np.hypot(found[1], cleared[0])
