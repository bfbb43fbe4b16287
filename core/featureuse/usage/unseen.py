"""Reasons why the rows that were tested cannot show a reliance, whatever the model does."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Ints
from featureuse.data.scores import Score
from featureuse.independence.subsets import FEWEST_IN_LABEL
from featureuse.independence.tails import ratio
from featureuse.usage.answer import Answer, Owed
from featureuse.usage.gate_reasons import Reason
from featureuse.usage.levels import levels_or_bins
from featureuse.usage.ties import hopeless

FEWEST_VARYING = 20  # groups. With fewer, even total reliance has a small strength
FEWEST_LOST = 5  # rows of a level
LARGE_LABEL, FEWEST_UNUSUAL = 200, 5  # a label of that many rows must have this many that differ
CLEAR = 3.0  # standard errors


@dataclass(frozen=True, eq=False)
class Doubts:
    """About one feature, and some scores that have the same rows."""

    found: Answer
    feature: str
    chosen: Bools
    scores: list[str]

    def about(self, index: int) -> Reason | None:
        model = Score.of(self.scores[index]).model
        if model not in self._lost:
            self._lost[model] = self._lost_rows(
                self.found.owed[model] if self.found.owed else Owed.of(self.found.question)
            )
        return self._lost[model] or self._constant

    @cached_property
    def _lost(self) -> dict[str, Reason | None]:
        return {}

    def _lost_rows(self, owed: Owed) -> Reason | None:
        kept = (owed.positions >= 0) & self.chosen[owed.positions]
        if labels := _depleted(owed.labels.codes, kept, FEWEST_IN_LABEL):
            return Reason("lost labels", labels=[owed.labels.names[code] for code in labels])
        column = owed.features[self.feature]
        if (known := ~np.isnan(column.values)).any() and not kept[known].all():
            for bins in (3, 30):
                codes, names = levels_or_bins(column, column.values[known], bins)
                if levels := _depleted(codes, kept[known], FEWEST_LOST if bins == 3 else FEWEST_IN_LABEL):
                    return Reason("lost levels", levels=[names[code] for code in levels])
        return None

    @cached_property
    def _constant(self) -> Reason | None:
        question, rows = self.found.question, np.flatnonzero(self.chosen)
        column, labels = question.features[self.feature], question.labels.codes[rows]
        values = pd.factorize(column.values[rows])[0]
        _, pairs, counts = np.unique(labels * len(rows) + values, return_inverse=True, return_counts=True)
        commonest = pd.Series(counts[pairs] * len(counts) + pairs).groupby(labels).transform("max").to_numpy() % len(
            counts
        )
        varying, groups = pairs != commonest, rows if question.groups is None else question.groups[rows]
        if len(np.unique(groups[varying])) < FEWEST_VARYING or hopeless(
            column, np.where(self.chosen, question.labels.codes, -1)
        ):
            return Reason("constant")
        sizes, unusual = np.bincount(labels), np.bincount(labels, varying)
        still = np.flatnonzero(
            ((sizes >= FEWEST_IN_LABEL) & (unusual == 0)) | ((sizes >= LARGE_LABEL) & (unusual < FEWEST_UNUSUAL))
        )
        named = [question.labels.names[code] for code in still]
        return Reason("constant in a label", labels=named) if named else None


def _depleted(codes: Ints, kept: Bools, fewest: int) -> list[int]:
    """Those that keep less than half the share of their rows that the others keep, by more than chance."""
    counts, left = np.bincount(codes[codes >= 0]), np.bincount(codes[codes >= 0], kept[codes >= 0])
    expected = counts * (left.sum() - left) / (counts.sum() - counts).clip(min=1)
    by_chance = CLEAR * np.sqrt(expected * (1 - ratio(expected, counts)))
    return np.flatnonzero((counts >= fewest) & (left < expected / 2) & (expected - left > by_chance)).tolist()
