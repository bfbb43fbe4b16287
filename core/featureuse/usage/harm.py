"""What a feature costs the people classified: the gaps in sensitivity and specificity between its levels."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.errors import InputError
from featureuse.data.names import Names
from featureuse.data.proposals import propose_threshold
from featureuse.usage.levels import Levels, named_levels
from featureuse.usage.question import Question

Z = 1.959964
FEWEST_CASES = 20  # independent ones. With fewer, a rate is known to no better than 20 points either way
MEASURES = {"sensitivity": ("positives", "true_positives"), "specificity": ("negatives", "true_negatives")}
GAPS = [
    "feature",
    "measure",
    "lowest",
    "highest",
    "lowest_rate",
    "highest_rate",
    "gap",
    "gap_low",
    "gap_high",
    "too_few",
]


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """A decision on each row of a question: positive from `threshold` up."""

    scores: Floats  # NaN where there is none, or no label
    positive: Bools
    threshold: float

    @classmethod
    def at(
        cls,
        scores: Floats,
        positive: Bools,
        threshold: float | None,
        sensitivity: float | None = None,
        specificity: float | None = None,
    ) -> "OperatingPoint":
        """At the threshold; or else the one that reaches a target; or else the middle of the scale."""
        known = ~np.isnan(scores)
        if sum(value is not None for value in (threshold, sensitivity, specificity)) > 1:
            raise InputError("Give one of a threshold, a sensitivity and a specificity.")
        for target, side in ((sensitivity, positive), (specificity, ~positive)):
            if target is None:
                continue
            if not (0 < target <= 1 and (known & side).any()):
                raise InputError("A target needs positive and negative rows, and lies between 0 and 1, as 0.9 does.")
            ordered = np.sort(scores[known & side])
            needed = int(np.ceil(target * len(ordered) - 1e-9))
            threshold = ordered[-needed] if sensitivity else np.nextafter(ordered[needed - 1], np.inf)
        return cls(scores, positive, propose_threshold(scores) if threshold is None else float(threshold))

    @property
    def correct(self) -> Bools:
        return (self.scores >= self.threshold) == self.positive

    def rate(self, measure: str) -> float:
        rows = ~np.isnan(self.scores) & (self.positive == (measure == "sensitivity"))
        return float(self.correct[rows].mean()) if rows.any() else np.nan


def impact(question: Question, point: OperatingPoint, feature: str, names: Names) -> tuple[pd.DataFrame, Levels]:
    """Counts and rates at each level. `_effective` is the number of independent rows that a rate is worth."""
    column = question.features[feature]
    chosen = question.usable & ~np.isnan(point.scores) & ~np.isnan(column.values)
    if not chosen.any():
        raise InputError(f"No row has both the score and '{feature}'.")
    levels = named_levels(column, column.values[chosen], names.wording(feature))
    groups = np.arange(chosen.sum()) if question.groups is None else question.groups[chosen]
    table: dict[str, object] = {"level": levels.names}
    for measure, (cases, hits) in MEASURES.items():
        side = point.positive[chosen] == (measure == "sensitivity")
        counts, right, effective = _counts(
            levels.codes[side], point.correct[chosen][side], groups[side], len(levels.names)
        )
        rate = right / np.where(counts > 0, counts, np.nan)
        low, high = wilson(rate, effective, Z)
        table |= {cases: counts, hits: right, measure: rate, f"{measure}_low": low, f"{measure}_high": high}
        table[f"{measure}_effective"] = effective
    return pd.DataFrame(table), levels


def _counts(codes: Ints, correct: Bools, groups: Ints, levels: int) -> tuple[Ints, Ints, Floats]:
    counts, right = (np.bincount(codes, weights, levels).astype(np.intp) for weights in (None, correct))
    # With no error at all, nothing tells how alike a group's rows are: take them for copies.
    residuals = np.where(((right == 0) | (right == counts))[codes], 1, correct - (right / counts.clip(min=1))[codes])
    keys, clusters = np.unique(groups * levels + codes, return_inverse=True)
    grouped = np.bincount(keys % levels, np.bincount(clusters, residuals) ** 2, levels)
    return counts, right, counts / (grouped / np.bincount(codes, residuals**2, levels).clip(min=1e-12)).clip(min=1)


def wilson(rate: Floats, count: Floats, z: float) -> tuple[Floats, Floats]:
    count = np.where(count > 0, count, np.nan)
    centre = (rate + z**2 / (2 * count)) / (1 + z**2 / count)
    half = z * np.sqrt(rate * (1 - rate) / count + z**2 / (4 * count**2)) / (1 + z**2 / count)
    return np.minimum(rate, centre - half).clip(min=0), np.maximum(rate, centre + half).clip(max=1)


def gaps(question: Question, point: OperatingPoint, names: Names, features: list[str]) -> pd.DataFrame:
    """`GAPS`, for each feature and both measures. `lowest` and `highest` say where, in words."""
    rows = []
    for feature in features:
        if not (question.usable & ~np.isnan(point.scores) & ~np.isnan(question.features[feature].values)).any():
            continue
        table, levels = impact(question, point, feature, names)
        for measure, (cases, _) in MEASURES.items():
            enough = (table[f"{measure}_effective"] >= FEWEST_CASES).to_numpy()
            thin = table[cases][levels.meaningful & ~enough].sort_values(ascending=False, kind="stable")
            too_few = tuple((levels.phrases[level], count) for level, count in thin.items())
            rows.append([feature, measure, *_largest_gap(table[levels.meaningful & enough], measure, levels), too_few])
    return pd.DataFrame(rows, columns=GAPS)


def _largest_gap(table: pd.DataFrame, measure: str, levels: Levels) -> list[object]:
    """Newcombe's interval for every pair of levels, with Bonferroni's correction. They hold together, so the largest
    of their ends hold for the largest gap, whichever pair has it.
    """
    if len(table) < 2:
        return ["", "", *[np.nan] * 5]
    rate = table[measure].to_numpy()
    z = -ndtri(0.025 / len(list(combinations(rate, 2))))
    low, high = wilson(rate, table[f"{measure}_effective"].to_numpy(), z)
    differences, other = rate[:, None] - rate, ~np.eye(len(rate), dtype=bool)
    least = (differences - np.hypot((rate - low)[:, None], high - rate))[other].max()
    most = (differences + np.hypot((high - rate)[:, None], rate - low))[other].max()
    worst, best = rate.argmin(), len(rate) - 1 - rate[::-1].argmax()
    where = [levels.phrases[table.index[level]] for level in (worst, best)]
    return [*where, rate[worst], rate[best], rate[best] - rate[worst], max(least, 0), most]
