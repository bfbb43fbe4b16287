"""Whether the data shows that a feature's use stays under a tolerance. Lack of evidence does not."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Ints
from featureuse._base.errors import InputError, listing
from featureuse.independence import effects
from featureuse.independence.bases import FeatureBasis, Scores
from featureuse.independence.design import Design
from featureuse.usage import details
from featureuse.usage.answer import Answer
from featureuse.usage.question import Question, as_variable
from featureuse.usage.ties import hopeless
from featureuse.usage.verdicts import NOT_TESTABLE, USED

BELOW, BEYOND, UNDECIDED = "below tolerance", "beyond tolerance", "undecided"

FEWEST_VARYING = 20  # groups. With fewer, even total reliance has a small strength
FEWEST_IN_LABEL = 20  # rows, from which a label is looked at on its own

Row = Mapping[Any, Any]


def overall(outcomes: pd.Series) -> str:
    return next((outcome for outcome in (BEYOND, UNDECIDED) if (outcomes == outcome).any()), BELOW)


def judge(found: Answer, verdicts: pd.DataFrame, tolerance: float | None = None) -> pd.DataFrame:
    """For each of these verdicts, `strength_at_most`, `gate` and `gate_note`."""
    question, owed, tolerance = found.question, found.owed, found.tolerance if tolerance is None else tolerance
    if not 0 < tolerance < 1:
        raise InputError(
            f"The tolerance is {tolerance}, but must lie between 0 and 1. It is a correlation, such as 0.1."
        )
    every = _label_counts(question, question.labels.codes >= 0)
    rows = [
        _judged(question, cell, tolerance, owed[cell["model"]] if owed else every)
        for cell in verdicts.to_dict("records")
    ]
    return pd.DataFrame(rows, verdicts.index, ["strength_at_most", "gate", "gate_note"])


def _judged(question: Question, cell: Row, tolerance: float, owed: pd.Series) -> tuple[float, str, str]:
    unsure, beyond = (
        f"The data cannot tell whether it stays under {tolerance:g}",
        f"Used beyond the tolerance of {tolerance:g}",
    )
    if cell["verdict"] == NOT_TESTABLE:
        return np.nan, UNDECIDED, f"{unsure}. {cell['note']}"
    chosen, used = details.cell(question, cell["prediction"], cell["feature"])[2], cell["verdict"] == USED
    estimate, bound = _curved(question, cell, chosen)
    bound = np.maximum(bound, np.nan_to_num(np.abs([cell["correlation_low"], cell["correlation_high"]])).max())
    if used and np.fmax(cell["strength"], estimate) > tolerance:
        return bound, BEYOND, f"{beyond}."
    if used and (labels := _labels_beyond(question, cell, chosen, tolerance)):
        return bound, BEYOND, f"{beyond} in {listing(labels, 4)}, though not over all labels together."
    if labels := _labels_lacking(question, chosen, owed):
        return np.nan, UNDECIDED, f"{unsure}: most rows of {listing(labels, 4)} lack the score or the feature."
    if np.isnan(bound):
        return bound, UNDECIDED, f"{unsure}: the feature hardly varies within labels."
    if bound >= tolerance:
        return bound, UNDECIDED, f"{unsure}: the strength may be up to {bound:.3f}."
    return bound, BELOW, f"Below tolerance: the strength is at most {bound:.3f}, under {tolerance:g}."


def _curved(question: Question, cell: Row, chosen: Bools) -> tuple[float, float]:
    """The strength of any curve in the score's level or in its spread, and its bound. NaN where there is none."""
    prepared, column = question.design(chosen), question.features[cell["feature"]]
    if prepared is None:
        return np.nan, np.nan
    rows, (feature, both) = prepared[1], _level_and_spread(question, cell, *prepared)
    labels, values, groups = question.labels.codes[rows], pd.Series(column.values[rows]), _groups(question, rows)
    estimate = np.sqrt(effects.explained(feature, both).max())
    varying = values != values.groupby(labels).transform(lambda own: own.mode()[0])
    if len(np.unique(groups[varying])) < FEWEST_VARYING or hopeless(
        column, np.where(chosen, question.labels.codes, -1)
    ):
        return estimate, np.nan
    return estimate, np.sqrt(effects.explained_bound(feature, both, _independent(groups), 0.05).max())


def _labels_beyond(question: Question, cell: Row, chosen: Bools, tolerance: float) -> list[str]:
    """The strength is a mean over rows, in which a small class can be lost however much it relies on the feature."""
    codes, found = question.labels.codes, []
    large = np.flatnonzero(np.bincount(codes[chosen]) >= FEWEST_IN_LABEL)
    for code in large:
        if prepared := question.design(chosen & (codes == code)):
            feature, both = _level_and_spread(question, cell, *prepared)
            rows = _independent(_groups(question, prepared[1]))
            if effects.explained_bound(feature, both, rows, 1 - 0.005 / len(large)).max() > tolerance**2:
                found.append(question.labels.names[code])
    return found


def _labels_lacking(question: Question, chosen: Bools, owed: pd.Series) -> list[str]:
    """Those that keep less than half the share of their rows that the other labels keep."""
    kept = _label_counts(question, chosen).reindex(owed.index, fill_value=0)
    others = (kept.sum() - kept) / (owed.sum() - owed).clip(lower=1)
    return owed.index[(owed >= FEWEST_IN_LABEL) & (kept < owed * others / 2)].to_list()


def _label_counts(question: Question, rows: Bools) -> pd.Series:
    names = question.labels.names
    return pd.Series(np.bincount(question.labels.codes[rows], minlength=len(names)), names).groupby(level=0).sum()


def _level_and_spread(question: Question, cell: Row, design: Design, rows: Ints) -> tuple[FeatureBasis, Scores]:
    scores = question.predictions[cell["prediction"]][rows]
    level = Scores(design, scores[None]).line[0]
    feature = FeatureBasis(design, as_variable(question.features[cell["feature"]]).take(rows))
    return feature, Scores(design, np.stack([scores, np.abs(level)]))


def _groups(question: Question, rows: Ints) -> Ints:
    return rows if question.groups is None else question.groups[rows]


def _independent(groups: Ints) -> float:
    """How many rows they are worth if a group's rows are copies."""
    return len(groups) ** 2 / np.square(np.bincount(groups)).sum()
