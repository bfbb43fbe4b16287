"""Whether the errors of an estimated feature could make a link, or hide one. docs/method.md, "Features by example"."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from featureuse._base.arrays import Floats

# With these, a quarter of the values may be wrong before any check. A convention: 18 + 18 marks left up to a fifth.
UNCHECKED, CONFIDENCE = 8, 0.9
PAGE, MOST_CHECKS = 12, 120


@dataclass(frozen=True)
class Check:
    """Of values that were drawn at random, as many with the feature as without, and then judged by eye."""

    wrong: float = 0
    images: int = 0

    @property
    def errors(self) -> float:
        """An upper bound on the share of wrong values among those with it, plus that among those without."""
        return min(2 * float(betaincinv(self.wrong + 1, self.images - self.wrong + UNCHECKED, CONFIDENCE)), 1)

    def needed_for(self, errors: float) -> int | None:
        """How many more checks would bring the bound under this, if they go as those so far."""
        rate, sizes = self.wrong / max(self.images, 1), range(self.images + PAGE, self.images + MOST_CHECKS + 1, PAGE)
        return next((size - self.images for size in sizes if Check(rate * size, size).errors < errors), None)


def errors_behind(strength: float, values: Floats) -> float:
    """The `errors` that would make this link, if the misread images' scores lay one deviation off."""
    share = np.clip((values[~np.isnan(values)] > 0.5).mean(), 0.01, 0.99)
    return float(strength / np.sqrt(share * (1 - share)))
