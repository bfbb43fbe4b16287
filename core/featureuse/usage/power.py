"""The smallest correlation that a cell's tests would have revealed."""

import numpy as np
from scipy.special import chdtri, chndtrinc

from featureuse._base.arrays import Floats
from featureuse.independence.methods import TESTS
from featureuse.usage.question import Rules

POWER = 0.8


def detectable(noise: Floats, dof: Floats, damping: Floats, level: float, rules: Rules) -> Floats:
    """(cells,), from these fields of the tests' `Outcome`, as (cells, tests). NaN without a formula."""
    weights = np.array([TESTS[name].weight for name in rules.tests])
    levels = level * (weights / weights.sum() if rules.rule == "combined" else np.ones(len(weights)))
    known = noise > 0
    result = np.full(noise.shape, np.inf)
    # The root search is slow, and few values of `dof` differ by enough to matter.
    rounded = np.exp(np.log(dof[known]).round(2))
    cases, inverse = np.unique(rounded + 1j * np.broadcast_to(levels, noise.shape)[known], return_inverse=True)
    needed = chndtrinc(chdtri(cases.real, cases.imag), cases.real, 1 - POWER)[inverse]
    result[known] = np.minimum(noise[known] * np.sqrt(needed / np.maximum(1 - damping[known] * needed, 1e-9)), 1)
    deciding = np.sort(result, axis=1)[:, 0 if rules.rule == "combined" else len(weights) // 2]
    return np.where(np.isfinite(deciding), deciding, np.nan)
