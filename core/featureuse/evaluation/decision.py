"""Who is positive. Every page, analysis and file counts with these two types."""

from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.errors import InputError
from featureuse.data.cells import spell
from featureuse.evaluation.doubts import chance
from featureuse.evaluation.meaning import ModelScores
from featureuse.evaluation.rates import auc
from featureuse.evaluation.scales import SCALES, as_probability, opposite

Source = Literal["given", "sensitivity", "specificity", "middle", "taken"]
ALL_POSITIVE = "Every label would count as positive, so nothing is decided. Leave one out."
MIDDLE_DIGITS = 5
ONE_WAY = 0.95  # the share of the cases, and of the others, from which a decision calls nearly all alike. A convention


@dataclass(frozen=True, eq=False)
class Calls:
    """A decision on some rows: positive from `threshold` up."""

    scores: Floats  # NaN where there is none, or no label
    is_case: Bools
    threshold: float

    @property
    def correct(self) -> Bools:
        return (self.scores >= self.threshold) == self.is_case

    def counted(self, measure: str) -> Bools:
        """The rows behind the sensitivity, or the specificity."""
        return ~np.isnan(self.scores) & (self.is_case == (measure == "sensitivity"))

    def rate(self, measure: str) -> float:
        return float(self.correct[rows].mean()) if (rows := self.counted(measure)).any() else np.nan

    @cached_property
    def auc(self) -> float:
        return auc(self.scores, self.is_case)

    @cached_property
    def flaw(self) -> str | None:
        """Why equal rates in two groups would be no comfort."""
        flagged = np.array([self.rate("sensitivity"), 1 - self.rate("specificity")])
        if (flagged >= ONE_WAY).all() or (flagged <= 1 - ONE_WAY).all():
            side = "positive" if flagged[0] >= ONE_WAY else "negative"
            return f"At a threshold of {spell(self.threshold)}, it calls nearly every row {side}"
        return (level := chance(self.auc)) and f"The score that decides is {level}"


@dataclass(frozen=True, eq=False)
class Rule:
    """How one model takes one decision."""

    model: ModelScores
    columns: list[str]
    positive: list[str]  # labels
    reverses: bool = False  # its columns stand for all the other labels
    threshold: float = np.nan  # on the model's own scale
    source: Source = "middle"

    @classmethod
    def for_labels(cls, model: ModelScores, positive: list[str]) -> "Rule | None":
        """None where its scores cover neither these labels nor all the others."""
        others = set(model.labels.names) - set(positive)
        for reverses, wanted in ((False, set(positive)), (True, others)):
            within = {
                name: set(labels) for name, labels in model.stands_for.items() if labels and set(labels) <= wanted
            }
            columns = [name for name in within if within[name] == wanted][:1] or list(within)
            if within and set().union(*within.values()) == wanted and not (reverses and model.middle is None):
                return cls(model, columns, positive, reverses)
        return None

    def at(
        self, threshold: float | None = None, sensitivity: float | None = None, specificity: float | None = None
    ) -> "Rule":
        """At the threshold; or at the one that reaches a target in all of its rows; or at the middle of its scale."""
        model, extent = self.model, SCALES[self.model.scale]
        if sum(value is not None for value in (threshold, sensitivity, specificity)) > 1:
            raise InputError("Give one of a threshold, a sensitivity and a specificity.")
        if set(self.positive) >= set(model.labels.names):
            raise InputError(ALL_POSITIVE)
        if threshold is not None:
            if not extent.low <= threshold <= extent.high:
                raise InputError(
                    f"A threshold of {spell(threshold)} lies outside its scores, which are read as {extent.plural}. "
                    "Give it on that scale, or set the scale."
                )
            return replace(self, threshold=float(threshold), source="given")
        if model.scale != "decision" and (target := specificity if sensitivity is None else sensitivity) is not None:
            measure: Source = "specificity" if sensitivity is None else "sensitivity"
            return replace(self, threshold=reaching(self.calls(), measure, target), source=measure)
        if model.middle is None:
            raise InputError(
                f"Its scores are read as {extent.plural}, which have no usual threshold. Give one, or a target."
            )
        scores = self.calls().scores  # the middle of log-probabilities has no short spelling
        middle = _shortest(scores[scores < model.middle].max(initial=-np.inf), model.middle, MIDDLE_DIGITS)
        return replace(self, threshold=middle, source="taken" if model.scale == "decision" else "middle")

    def score(self, values: pd.DataFrame | None = None) -> Floats:
        """In the model's own rows, or in other `values` of it."""
        score = self.model.score_for(self.columns, values)
        return opposite(score, self.model.scale, self.model.middle or 0) if self.reverses else score

    def probabilities(self, rows: Ints | slice = slice(None)) -> Floats | None:
        return as_probability(self.score()[rows], self.model.scale)

    @property
    def is_one_column(self) -> bool:
        """Whether the score is that column as it stands."""
        return len(self.columns) == 1 and not (self.reverses or self.model.is_softmax)

    def calls(self, rows: Ints | slice = slice(None)) -> Calls:
        """In some of the model's rows. No choice of rows moves the threshold."""
        labels = self.model.labels
        return Calls(
            np.where(labels.codes >= 0, self.score(), np.nan)[rows], labels.are(self.positive)[rows], self.threshold
        )


def reaching(calls: Calls, measure: str, target: float) -> float:
    """The strictest threshold that reaches a sensitivity, or the most lenient that reaches a specificity."""
    if not 0 < target <= 1:
        raise InputError(f"A {measure} lies between 0 and 1, as 0.9 does, and this one is {target}.")
    if not len(ordered := np.sort(calls.scores[calls.counted(measure)])):
        side = "case" if measure == "sensitivity" else "other row"
        raise InputError(f"No {side} has a score, so no threshold can be fitted to a {measure}. Give a threshold.")
    needed, scores = int(np.ceil(target * len(ordered) - 1e-9)), calls.scores[~np.isnan(calls.scores)]
    if measure == "sensitivity":
        lowest_called = ordered[-needed]
    else:
        lowest_called = scores[scores > ordered[needed - 1]].min(initial=np.inf)
        lowest_called = min(lowest_called, scores.max() + max(abs(scores.max()), 1e-9) / 100)
    return _shortest(scores[scores < lowest_called].max(initial=-np.inf), float(lowest_called))


def _shortest(above: float, up_to: float, fewest_digits: int = 2) -> float:
    """The number with the fewest digits that parts the same rows, so that it can be printed and typed in again."""
    rounded = (float(Context(digits, ROUND_FLOOR).create_decimal(repr(up_to))) for digits in range(fewest_digits, 18))
    return next(value for value in rounded if value > above)


def top_class(scores: Floats, threshold: float = 0.5) -> Ints:
    """For accuracy: the highest of a row's scores or, of a single score, whether it reaches the threshold."""
    return (scores[:, 0] >= threshold).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)
