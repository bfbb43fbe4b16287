"""Tail probabilities without shuffling. docs/method.md, "Null distributions"."""

import numpy as np
from scipy.special import chdtrc, ndtr

from featureuse._base.arrays import Floats

CALIBRATED_FROM = 1  # smaller deviates stay as they are. See benchmarks/constants.py


def ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, and 0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


def two_sided(z: Floats) -> Floats:
    return 2 * ndtr(-np.abs(z))


def calibrated(z: Floats, skew: Floats, kurtosis: Floats, step: Floats) -> Floats:
    """Shrink a standardised sum to the normal deviate with the same tail probability.

    A sum over sparse data moves in a few large jumps, and a normal tail is then far too thin. It is modelled as the
    difference of two Poisson counts with the given skew and excess kurtosis, whose saddlepoint has a closed form.
    `step` is the spacing of the sum's possible values, where that is known. No tail is taken to be thinner than normal.
    The deviate is Barndorff-Nielsen's (1991) r*.
    """
    result, beyond = z.copy(), np.flatnonzero(np.abs(z) > CALIBRATED_FROM)
    z, skew, kurtosis, step = (np.broadcast_to(one, z.shape).take(beyond) for one in (z, skew, kurtosis, step))
    lean = np.maximum(skew * np.sign(z), 0)
    jump = np.maximum(np.sqrt(np.maximum(kurtosis, 0)), lean)
    size = np.abs(z)
    # Fade the half-step correction in, so that ordinary values keep their variance.
    size = size - np.minimum(np.maximum(step, jump) / 2, size - CALIBRATED_FROM)
    far = (size > CALIBRATED_FROM) & (jump > 0.01)
    x, h = size[far], jump[far]
    up = (1 + lean[far] / h) / 2
    down = 1 - up
    level = x * h + up - down
    growth = (level + np.sqrt(level**2 + 4 * up * down)) / (2 * up)
    tilt = np.log(growth)
    cumulant = (up * (growth - 1 - tilt) + down * (1 / growth - 1 + tilt)) / h**2
    root = np.sqrt(2 * (tilt * x / h - cumulant))
    wald = tilt / h * np.sqrt(up * growth + down / growth)
    size[far] = np.clip(root + np.log(wald / root) / root, 0, x)
    result.put(beyond, np.copysign(size, z))
    return result


def traces(matrices: Floats) -> Floats:
    """(..., J, J) to (4, ...): the traces of the first four powers of symmetric matrices."""
    square = matrices @ matrices
    pairs = [(matrices, matrices), (square, matrices), (square, square)]
    return np.stack([np.einsum("...jj->...", matrices), *(np.einsum("...jk,...jk->...", a, b) for a, b in pairs)])


def chi_square_fit(powers: Floats) -> tuple[Floats, Floats]:
    """The scale and degrees of freedom that stand in for a weighted sum of squared normals.

    `powers` holds the sums of the weights' first four powers. The largest weights decide the far tail, so the scale
    follows them; matching the skew instead would give too thin a tail.
    """
    scale = ratio(powers[3], powers[2])
    return scale, np.maximum(ratio(powers[1], scale**2), 1e-3)


def quadratic_tail(statistic: Floats, powers: Floats) -> Floats:
    scale, dof = chi_square_fit(powers)
    p = chdtrc(dof, np.maximum(ratio(statistic - powers[0], scale) + dof, 0))
    return np.where(scale > 0, p, 1.0)


def simes(p: Floats, weights: Floats) -> Floats:
    """Combine p-values along the last axis. Unlike Bonferroni's rule, it charges little for tests that agree.

    The weighted Simes test of Benjamini and Hochberg (1997).
    """
    shares = np.broadcast_to(ratio(weights, weights.sum(axis=-1, keepdims=True)), p.shape)
    order = p.argsort(axis=-1)
    spent = np.take_along_axis(shares, order, -1).cumsum(axis=-1)
    bounds = np.divide(np.take_along_axis(p, order, -1), spent, out=np.ones(p.shape), where=spent > 0)
    return np.minimum(bounds.min(axis=-1), 1)
