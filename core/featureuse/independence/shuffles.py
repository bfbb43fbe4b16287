"""Null distributions by shuffling within labels: the reference for every formula here.

docs/method.md, "Real permutations".
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from featureuse._base.arrays import Floats, Ints
from featureuse.independence.design import Design

MOST_SHUFFLES = 9999
ENOUGH_EXCEEDANCES = 20


def shuffle_p_values(
    design: Design, score: Floats, surprise: Callable[[Floats], Floats], approximate: Floats, seed: int
) -> Floats:
    """P-values (T,) for T statistics. `surprise` maps shuffled scores (B, n) to (T, B); smaller is more extreme.

    Tiny tables are enumerated. Elsewhere shuffling stops once every statistic is clearly ordinary. Where no shuffle
    comes close, the `approximate` p-values take over: a floor of 1 / shuffles would not survive a large matrix.
    """
    observed = surprise(score[None])
    limit = observed + 1e-9 * np.abs(observed) + 1e-300  # near-ties count as ties
    log_arrangements = sum(math.lgamma(size + 1) for size in design.sizes)
    if log_arrangements <= math.log(MOST_SHUFFLES):
        return (surprise(score[_every_arrangement(design)]) <= limit).mean(axis=1)
    p = np.full(len(observed), np.nan)
    exceedances, drawn = np.zeros(len(observed)), 0
    for rows in _random_arrangements(design, np.random.default_rng(seed)):
        exceedances += (surprise(score[rows]) <= limit).sum(axis=1)
        drawn += len(rows)
        settled = np.isnan(p) & ((exceedances >= ENOUGH_EXCEEDANCES) | (drawn == MOST_SHUFFLES))
        p[settled] = (1 + exceedances[settled]) / (1 + drawn)
        beyond = (exceedances == 0) & (approximate < 1e-6) & np.isnan(p)
        if (beyond | ~np.isnan(p)).all():
            p[beyond] = 1
            break
    return np.where(exceedances == 0, np.minimum(p, np.maximum(approximate, math.exp(-log_arrangements))), p)


def _every_arrangement(design: Design) -> Ints:
    orders = [itertools.permutations(range(span.start, span.stop)) for span in design.spans]
    return np.array([sum(parts, ()) for parts in itertools.product(*orders)])


def _random_arrangements(design: Design, rng: np.random.Generator) -> Iterator[Ints]:
    drawn = 0
    while drawn < MOST_SHUFFLES:
        count = min(max(199, drawn), MOST_SHUFFLES - drawn, 2000, max(1, 2**22 // design.n))
        rows = np.tile(np.arange(design.n), (count, 1))
        for span in design.spans:
            rng.permuted(rows[:, span], axis=1, out=rows[:, span])
        drawn += count
        yield rows
