"""Reasons why the rows that were tested cannot show a reliance, whatever the model does."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.errors import listing
from featureuse.data.scores import Score
from featureuse.independence import subsets
from featureuse.independence.bases import Scores
from featureuse.independence.subsets import FEWEST_IN_LABEL
from featureuse.independence.tails import ratio
from featureuse.usage.answer import Answer, Owed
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
    largest_shift: float
    tolerance: float

    def about(self, index: int) -> str | None:
        model = Score.of(self.scores[index]).model
        if model not in self._lost:
            self._lost[model] = self._lost_rows(
                self.found.owed[model] if self.found.owed else Owed.of(self.found.question)
            )
        return self._lost[model] or self._missing(index) or self._constant

    @cached_property
    def _lost(self) -> dict[str, str | None]:
        return {}

    def _lost_rows(self, owed: Owed) -> str | None:
        kept = (owed.positions >= 0) & self.chosen[owed.positions]
        if labels := _depleted(owed.labels.codes, kept, FEWEST_IN_LABEL):
            named = [self.found.names.label(owed.labels.names[code]) for code in labels]
            return f"most rows of {listing(named, 4)} lack the score or the feature"
        column = owed.features[self.feature]
        if (known := ~np.isnan(column.values)).any() and not kept[known].all():
            for bins in (3, 30):
                codes, names = levels_or_bins(column, column.values[known], bins)
                if levels := _depleted(codes, kept[known], FEWEST_LOST if bins == 3 else FEWEST_IN_LABEL):
                    return (
                        f"most rows where it is {listing([names[code] for code in levels], 4)} lack the score or the "
                        "label"
                    )
        return None

    @cached_property
    def _blank_shifts(self) -> tuple[Floats, Floats, int, float] | None:
        """Of the rows that have a score and lack the feature: each score's shift, its error, their number and share."""
        question = self.found.question
        scored, blank = (
            question.usable & ~np.isnan(question.predictions[self.scores[0]]),
            np.isnan(question.features[self.feature].values),
        )
        scored &= np.logical_and.reduce([~np.isnan(question.predictions[name]) for name in self.scores])
        if not (scored & blank).any() or (prepared := question.design(scored)) is None:
            return None
        design, rows = prepared
        scores = Scores(design, np.stack([question.predictions[name][rows] for name in self.scores]))
        standardised = ratio(scores.line, scores.line.std(axis=1, keepdims=True)).T
        found = subsets.shifts(design, [blank[rows].astype(np.intp)], standardised, scores.icc)
        return np.abs(found.shift), found.error, int(blank[rows].sum()), blank[rows].mean()

    def _missing(self, index: int) -> str | None:
        if self._blank_shifts is None:
            return None
        shifts, errors, count, share = self._blank_shifts
        shift, allowed = shifts[:, index], min(self.largest_shift, self.tolerance / np.sqrt(share * (1 - share)))
        if ((shift > (CLEAR + 0.25 * np.log(max(len(shift), 1))) * errors[:, index]) & (shift > allowed)).any():
            return (
                f"the {count:,} rows where it is blank score differently from the rest. If blank means absent, write "
                "0 there"
            )
        return None

    @cached_property
    def _constant(self) -> str | None:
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
            return "the feature hardly varies within labels"
        sizes, unusual = np.bincount(labels), np.bincount(labels, varying)
        still = np.flatnonzero(
            ((sizes >= FEWEST_IN_LABEL) & (unusual == 0)) | ((sizes >= LARGE_LABEL) & (unusual < FEWEST_UNUSUAL))
        )
        named = [self.found.names.label(question.labels.names[code]) for code in still]
        return (
            f"the feature is all but constant in {listing(named, 4)}, where a model could follow it unseen"
            if named
            else None
        )


def _depleted(codes: Ints, kept: Bools, fewest: int) -> list[int]:
    """Those that keep less than half the share of their rows that the others keep, by more than chance."""
    counts, left = np.bincount(codes[codes >= 0]), np.bincount(codes[codes >= 0], kept[codes >= 0])
    expected = counts * (left.sum() - left) / (counts.sum() - counts).clip(min=1)
    by_chance = CLEAR * np.sqrt(expected * (1 - ratio(expected, counts)))
    return np.flatnonzero((counts >= fewest) & (left < expected / 2) & (expected - left > by_chance)).tolist()
