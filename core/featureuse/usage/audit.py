"""The audit: from a table to a verdict for every prediction and feature."""

import warnings
from collections.abc import Mapping, Sequence

import pandas as pd

from featureuse._base.errors import AuditWarning
from featureuse._base.progress import silent
from featureuse.usage.question import Question, Rules
from featureuse.usage.result import AuditResult, answer


def audit(
    table: pd.DataFrame,
    *,
    label: str | Sequence[str],
    predictions: str | Sequence[str],
    features: str | Sequence[str],
    group: str | None = None,
    kinds: Mapping[str, str] | None = None,
    adjust_for: str | Sequence[str] = (),
    tests: str | Sequence[str] | None = None,
    rule: str = "combined",
    alpha: float = 0.01,
    correction: str = "fdr",
    seed: int = 0,
) -> AuditResult:
    """Test whether each prediction depends on each feature, given the true label.

    Args:
        table: A row per sample. Missing values drop out cell by cell.
        label: The true label: classes, a continuous target, or several one-hot or finding columns.
        predictions: Columns of scores. The part of a name before its last colon names the model.
        features: Columns to test.
        group: The id of the lesion or patient, where one has several rows.
        kinds: Overrides a column's kind: numeric, ordinal, category, angle (degrees) or angle:PERIOD.
        adjust_for: Columns to hold fixed, besides the label.
        tests: Names of tests. By default, those of the rule.
        rule: "combined" for one calibrated p-value a cell, or "majority" for a vote of the tests.
        alpha: The error rate.
        correction: "fdr" (Benjamini-Hochberg), "holm" or "none", over all testable cells.
        seed: Seeds the tests that draw random numbers.

    Raises:
        InputError: With the cause and the cure, for a missing column or a setting that makes no sense.
    """
    rules = Rules.checked(tests, rule, alpha, correction, seed)
    result = answer(Question.checked(table, label, predictions, features, group, kinds, adjust_for), rules, silent)
    for message in result.warnings:
        warnings.warn(message, AuditWarning, stacklevel=2)
    return result
