"""Whether the data shows that a feature's use stays under a tolerance. Lack of evidence does not."""

import numpy as np
import pandas as pd

from featureuse._base.errors import InputError
from featureuse.independence import effects
from featureuse.independence.bases import Feature, Scores
from featureuse.usage import details
from featureuse.usage.question import Question, as_variable
from featureuse.usage.ties import hopeless
from featureuse.usage.verdicts import NOT_TESTABLE, USED

BELOW, BEYOND, UNDECIDED = "below tolerance", "beyond tolerance", "undecided"
TOLERANCE = 0.1
FEWEST_VARYING = 20  # groups. With fewer, even total reliance has a small strength


def judge(question: Question, verdicts: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """For each row of the verdicts, `strength_at_most` and `gate`."""
    if not 0 < tolerance < 1:
        raise InputError(
            f"The tolerance is {tolerance}, but must lie between 0 and 1. It is a correlation, such as 0.1."
        )
    rows = []
    for cell in verdicts.to_dict("records"):
        estimate, bound = (
            (np.nan, np.nan)
            if cell["verdict"] == NOT_TESTABLE
            else _curved(question, cell["prediction"], cell["feature"])
        )
        bound = np.maximum(bound, np.nan_to_num(np.abs([cell["correlation_low"], cell["correlation_high"]])).max())
        beyond = cell["verdict"] == USED and np.fmax(cell["strength"], estimate) > tolerance
        rows.append((bound, BEYOND if beyond else BELOW if bound < tolerance else UNDECIDED))
    return pd.DataFrame(rows, verdicts.index, ["strength_at_most", "gate"])


def _curved(question: Question, prediction: str, name: str) -> tuple[float, float]:
    """The strength of any curve in the score's level or in its spread, and its bound. NaN where there is none."""
    scores, column, chosen = details.cell(question, prediction, name)
    prepared = question.design(chosen)
    if prepared is None:
        return np.nan, np.nan
    design, rows = prepared
    labels, values = question.labels.codes[rows], pd.Series(column.values[rows])
    groups = np.arange(len(rows)) if question.groups is None else question.groups[rows]
    level = Scores(design, scores[rows][None]).line[0]
    feature, both = (
        Feature(design, as_variable(column).take(rows)),
        Scores(design, np.stack([scores[rows], np.abs(level)])),
    )
    estimate = np.sqrt(effects.explained(feature, both).max())
    varying = values != values.groupby(labels).transform(lambda own: own.mode()[0])
    if len(np.unique(groups[varying])) < FEWEST_VARYING or hopeless(
        column, np.where(chosen, question.labels.codes, -1)
    ):
        return estimate, np.nan
    independent = len(rows) ** 2 / np.square(np.bincount(groups)).sum()  # as if a group's rows were copies
    return estimate, np.sqrt(effects.explained_at_most(feature, both, independent).max())


def sentence(cell: pd.Series | dict, tolerance: float) -> str:
    if cell["gate"] == BELOW:
        return f"Below tolerance: the strength is at most {cell['strength_at_most']:.3f}, under {tolerance:g}."
    if cell["gate"] == BEYOND:
        return f"Used beyond the tolerance of {tolerance:g}."
    if np.isnan(cell["strength_at_most"]):
        return (
            f"The data cannot tell whether it stays under {tolerance:g}: it is not testable, or hardly varies "
            "within labels."
        )
    return (
        f"The data cannot tell whether it stays under {tolerance:g}: the strength may be up to "
        f"{cell['strength_at_most']:.3f}."
    )
