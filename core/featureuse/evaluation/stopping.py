"""A paired change, held against a margin while its sample still grows. docs/method.md, "The stress test"."""

from dataclasses import dataclass

import numpy as np

from featureuse._base.arrays import Bools, Ints
from featureuse.evaluation.criteria import UNDECIDED, failing_alpha
from featureuse.evaluation.measures import Change
from featureuse.evaluation.rates import ALPHA, Rates

WITHIN, BEYOND = "within", "beyond"
LOOKS = (48, 120, 240)  # images, before the last look
# Of the error rate. Showing that a change is small takes most of the sample, so the last look gets most.
EARLY_PART, LAST_PART = 0.1, 0.7


@dataclass(frozen=True)
class Looked:
    before: float
    value: float
    change: float
    low: float
    high: float
    images: int
    evidence: str


def looks(most: int) -> list[int]:
    return [*(size for size in LOOKS if size < most), most]


def look(before: Bools, after: Bools, groups: Ints, margin: float, *, part: float, checks: int) -> Looked:
    """From whether each row was called rightly. `part` is this look's share of the error rate.

    A loss counts as beyond the margin only after allowing for all the `checks` that are made.
    """
    if not len(before):
        return Looked(np.nan, np.nan, np.nan, np.nan, np.nan, 0, UNDECIDED)
    level = np.zeros(len(before), np.intp)
    change = Change(*(Rates.of(turned, groups, level, 1) for turned in (after & ~before, before & ~after)))
    low, high = np.ravel(change.interval(ALPHA * part))
    surely_under = change.interval(failing_alpha(checks))[1].item()
    evidence = BEYOND if surely_under < -margin else WITHIN if low >= -margin else UNDECIDED
    return Looked(before.mean(), after.mean(), change.value.item(), low, high, len(before), evidence)
