"""Holding intervals against floors. Nothing is met for lack of evidence. docs/method.md, "Criteria"."""

from collections.abc import Mapping
from numbers import Real

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from featureuse._base.arrays import Floats
from featureuse._base.errors import InputError, unknown
from featureuse.evaluation.rates import ALPHA

MET, WITH_LIMITS, NOT_MET, UNDECIDED = "met", "met with limits", "not met", "undecided"
WORST_FIRST = (NOT_MET, UNDECIDED, WITH_LIMITS, MET)
WITH_FLOORS = ("sensitivity", "specificity", "ppv", "npv", "auc")
# We promise 4 in 5. The rest allows for exact intervals, which are wider than the normal ones of the forecast.
SETTLING_CHANCE = 0.82
PLAIN_PART = 1 / 3  # of the chance of a false failure, for the subgroups that are not crossed. A convention
GROWTH = np.geomspace(1.1, 2000, 160)


def checked_floors(require: Mapping[str, float] | None) -> dict[str, float]:
    floors = {}
    for name, floor in (require or {}).items():
        if (measure := str(name).lower()) not in WITH_FLOORS:
            raise unknown("measure with a floor named", name, WITH_FLOORS)
        floors[measure] = share(f"The floor for {name}", floor)
    return floors


def share(what: str, value: object) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{what} is {value!r}, but must lie between 0 and 1. Write 80% as 0.8.")
    return float(value)


def failing_alpha(checks: int, part: float = 1) -> float:
    """Of the two-sided interval whose upper end can fail a model: one-sided, and shared among all that are searched."""
    return min(2 * ALPHA * part / max(checks, 1), ALPHA)


def failing_alphas(plain: int, crossed: int) -> tuple[float, float]:
    """For so many checks in plain and in crossed subgroups. The many crossed ones must not drown the few others."""
    part = PLAIN_PART if crossed else 1
    return failing_alpha(plain, part), failing_alpha(crossed, 1 - PLAIN_PART)


def evidence(low: Floats, corrected_high: Floats, floor: float) -> np.ndarray:
    return np.select([corrected_high < floor, low >= floor], [NOT_MET, MET], UNDECIDED)


def outcome_of(checks: pd.DataFrame) -> str:
    """`checks` has each one's `evidence`, and the `kind` of its subgroup. Crossed groups can only fail a model."""
    open_kinds = set(checks["kind"][checks["evidence"] == UNDECIDED])
    if (checks["evidence"] == NOT_MET).any():
        return NOT_MET
    if checks.empty or "all" in open_kinds:
        return UNDECIDED
    return WITH_LIMITS if open_kinds - {"crossed"} else MET


def growth_to_settle(value: Floats, low: Floats, high: Floats, floor: float, alpha: float, together: int) -> Floats:
    """By how much each sample must grow to settle its floor, one way or the other. `together` are to be settled.

    The true rate is as uncertain as the interval says. `alpha` is the level that fails.
    NaN where no likely sample would do.
    """
    passing, failing = -ndtri(ALPHA / 2), -ndtri(alpha / 2)
    if floor > 0:  # on this scale, a rate's error does not depend on the rate
        value, low, high, floor = (np.arcsin(np.sqrt(part)) for part in (value, low, high, floor))  # type: ignore[assignment]
    error = ((high - low) / (2 * passing))[:, None]
    lead, spread, final = (value - floor)[:, None], error * np.sqrt(1 - 1 / GROWTH), error / np.sqrt(GROWTH)
    chance = ndtr((lead - passing * final) / spread) + ndtr((-lead - failing * final) / spread)
    enough = chance >= SETTLING_CHANCE ** (1 / max(together, 1))
    return np.where(enough.any(axis=1), GROWTH[enough.argmax(axis=1)], np.nan)


def rounded_up(counts: Floats) -> Floats:
    """To two digits."""
    unit = 10 ** (np.floor(np.log10(np.clip(counts, 10, None))) - 1)
    return np.ceil(counts / unit) * unit
