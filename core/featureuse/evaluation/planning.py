"""How many cases and patients to collect, before there are any data. docs/method.md, "Criteria"."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtri

from featureuse._base.errors import InputError
from featureuse.evaluation.criteria import checked_floors, rounded_up, share
from featureuse.evaluation.rates import ALPHA

POWER = 0.8
PRECISION = 0.05  # of a rate that has no floor, or lies too near it. A convention
SIZES = np.unique(np.geomspace(2, 2e6, 3000).astype(int))


def plan(
    require: Mapping[str, float],
    *,
    expected: Mapping[str, float],
    prevalence: float,
    subgroups: int = 1,
    smallest: float | None = None,
    images_per_patient: float = 1,
    icc: float = 0.5,
) -> pd.DataFrame:
    """Work out how much data shows that a model meets its floors, four times in five.

    Args:
        require: Floors for "sensitivity" and "specificity".
        expected: What you expect the model to reach. The closer to a floor, the more data it takes.
        prevalence: The share of the patients who are cases.
        subgroups: In how many subgroups the floors must be shown, such as 5 for two sexes and three bands of age.
        smallest: The share of the patients in the smallest of them. By default, 1 / `subgroups`.
        images_per_patient: On average.
        icc: How alike the errors in one patient's images are, from 0 to 1.

    Returns:
        A row per floor: the patients on its side that `each_subgroup` needs, and the `cases`, `patients` and `images`
        to collect in all. The row with most patients decides.

    Example:
        >>> int(featureuse.plan({"sensitivity": 0.8}, expected={"sensitivity": 0.9}, prevalence=0.1)["cases"].item())
        120
    """
    floors, hopes, prevalence = checked_floors(require), checked_floors(expected), share("The prevalence", prevalence)
    if not floors or floors.keys() - {"sensitivity", "specificity"} or floors.keys() - hopes.keys():
        raise InputError(
            "Give a floor for the sensitivity, the specificity or both, and the value that you expect of each."
        )
    smallest = 1 / max(subgroups, 1) if smallest is None else smallest
    if not (subgroups >= 1 and 0 < smallest <= 1 and images_per_patient >= 1 and 0 <= icc <= 1):
        raise InputError("Subgroups and images a patient start at 1. The smallest share and `icc` lie between 0 and 1.")
    rows = []
    for measure, floor in floors.items():
        if hopes[measure] <= floor:
            raise InputError(f"No amount of data shows a {measure} of {floor:.0%} if you expect {hopes[measure]:.0%}.")
        power = POWER ** (1 / (len(floors) * subgroups))
        independent = _enough(floor, hopes[measure], power)
        each = np.ceil(independent * (1 + (images_per_patient - 1) * icc) / images_per_patient)
        patients = each / smallest / (prevalence if measure == "sensitivity" else 1 - prevalence)
        counts = rounded_up(np.array([patients * prevalence, patients, patients * images_per_patient]))
        rows.append((measure, floor, hopes[measure], int(each), *counts.astype(int)))
    return pd.DataFrame(rows, columns=["measure", "floor", "expected", "each_subgroup", "cases", "patients", "images"])


def to_settle(expected: float, floor: float | None) -> tuple[int, bool]:
    """The cases that show a rate to be on its side of the floor, and whether they do. Else they only measure it."""
    if floor is not None and abs(expected - floor) >= PRECISION:
        return _enough(*((floor, expected) if expected > floor else (1 - floor, 1 - expected)), POWER), True
    return int(rounded_up(np.array(expected * (1 - expected) * (ndtri(ALPHA / 2) / PRECISION) ** 2))), False


def _enough(floor: float, expected: float, power: float) -> int:
    """The exact interval's power rises in a sawtooth, so this is the size from which it stays high enough."""
    from scipy.stats import binom  # slow to import

    reached = binom.sf(binom.isf(ALPHA / 2, SIZES, floor), SIZES, expected) >= power
    if not reached[-1]:
        raise InputError("The expected value is so close to its floor that it takes millions of cases.")
    return int(SIZES[np.flatnonzero(~reached).max(initial=-1) + 1])
