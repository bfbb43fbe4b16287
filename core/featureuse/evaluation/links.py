"""A decision's rates if a feature went with the label in another way. docs/method.md, "Forecast"."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse.evaluation.decision import Calls
from featureuse.evaluation.rates import Rates, auc

PLAUSIBLE_ODDS = 9  # as of a thing on a quarter of the cases and on three quarters of the others. A convention


@dataclass(frozen=True, eq=False)
class Link:
    """Of a thing that a row has or lacks. Shares are a pair: among the others, and among the cases."""

    calls: Calls
    groups: Ints
    having: Bools

    @cached_property
    def parts(self) -> Rates:
        """Right decisions among the others without it and with it, and then among the cases."""
        return Rates.of(self.calls.correct, self.groups, 2 * self.calls.is_case + self.having, 4)

    @property
    def shares(self) -> Floats:
        counts = self.parts.counts.reshape(2, 2)
        return counts[:, 1] / counts.sum(axis=1)

    @cached_property
    def _aucs(self) -> Floats:
        """(others without and with it, cases without and with it)."""
        scores, is_case = self.calls.scores, self.calls.is_case
        kept = [[self.having == np.where(is_case, case, other) for case in (False, True)] for other in (False, True)]
        return np.array([[auc(scores[rows], is_case[rows]) for rows in pair] for pair in kept])

    def auc_at(self, shares: Floats) -> float:
        others, cases = np.c_[1 - shares, shares]
        return float(others @ self._aucs @ cases)

    def rates_at(self, shares: Floats) -> Floats:
        """(specificity and sensitivity, value and both ends). The parts' errors add as squares, after Newcombe."""
        weights, values = np.c_[1 - shares, shares], self.parts.value.reshape(2, 2)
        down, up = (np.linalg.norm(weights * (end.reshape(2, 2) - values), axis=1) for end in self.parts.interval())
        value = (weights * values).sum(axis=1)
        return np.c_[value, value - down, value + up]

    @property
    def worst(self) -> Floats:
        """The shares at a link as strong as the known one or as a plausible one, in the direction that costs more."""
        strength = max(abs(np.subtract(*logit(self.shares))), np.log(PLAUSIBLE_ODDS))
        both_ways = (expit(logit(self.having.mean()) + way * strength * np.array([0.5, -0.5])) for way in (1, -1))
        return min([*both_ways, self.shares], key=self.auc_at)
