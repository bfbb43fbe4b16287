"""What an audit returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from featureuse._base.progress import Progress, silent
from featureuse.data.labels import Labels
from featureuse.usage import details, random_check
from featureuse.usage.cautions import cautions
from featureuse.usage.matrix import measure
from featureuse.usage.question import Question, Rules
from featureuse.usage.verdicts import tabulate


@dataclass(frozen=True, eq=False)
class AuditResult:
    """The columns of each table are listed in docs/api.md."""

    verdicts: pd.DataFrame
    """A row per prediction and feature."""
    tests: pd.DataFrame
    """A row per prediction, feature and test."""
    warnings: list[str]
    """What about the table can make verdicts wrong."""
    _question: Question = field(repr=False)
    _rules: Rules = field(repr=False)

    def by_label(self, prediction: str, feature: str) -> pd.DataFrame:
        """The correlation, its interval and the variance explained, in each label."""
        return details.by_label(self._question, prediction, feature)

    def levels(self, prediction: str, feature: str) -> pd.DataFrame:
        """The mean score at each level or third of the feature, as if all had the same mix of labels."""
        return details.by_level(self._question, prediction, feature)

    def impact(
        self,
        prediction: str,
        feature: str,
        *,
        threshold: float | None = None,
        positive: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Sensitivity and specificity at each level or third of the feature, calling scores from `threshold` up.

        By default that is 0.5 for probabilities, 50 for percentages and 0 for logits.
        `positive` is the label or labels that the score stands for; by default, the one that it is named after.
        """
        return details.impact(self._question, prediction, feature, threshold, positive)

    def related_features(self) -> pd.DataFrame:
        """How strongly each pair of features moves together within labels, strongest first."""
        return details.related_features(self._question)

    def unconditional(self) -> "AuditResult":
        """The same audit without conditioning on the label, to show what conditioning removes."""
        return unconditional(self._question, self._rules, silent)

    def random_check(self, *, draws: int = random_check.DRAWS) -> pd.DataFrame:
        """The worst false-alarm rate of random features, drawn per row and per id-like column."""
        return random_check.run(self._question, self._rules, draws, silent)


def answer(question: Question, rules: Rules, progress: Progress) -> AuditResult:
    found = cautions(question)
    verdicts, tests = tabulate(question, rules, measure(question, rules, progress), [one.note for one in found])
    return AuditResult(verdicts, tests, [one.message for one in found], question, rules)


def unconditional(question: Question, rules: Rules, progress: Progress) -> AuditResult:
    blind = replace(question, labels=Labels(np.minimum(question.labels.codes, 0), ("all",), (), ()))
    verdicts, tests = tabulate(blind, rules, measure(blind, rules, progress), ["The label is not conditioned on."])
    return AuditResult(verdicts, tests, [], blind, rules)
