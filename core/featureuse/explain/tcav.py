"""Testing with concept activation vectors (Kim et al. 2018)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from featureuse._base.arrays import Bools, Floats
from featureuse._base.errors import InputError

RUNS, FEWEST, MOST_EXAMPLES = 20, 10, 50


@dataclass(frozen=True)
class Tcav:
    scores: Floats  # per run, the share of the class's images whose output rises along the concept's direction
    random_scores: Floats
    accuracy: float  # of the concept's direction, on images that it was not fitted to
    p_value: float


def tcav(activations: Floats, slopes: Floats, present: Bools, seed: int) -> Tcav:
    """`activations` is (images, d), and `slopes` holds the gradients of the class's images at the same layer."""
    from sklearn.linear_model import RidgeClassifier

    size = min(MOST_EXAMPLES, present.sum() // 2, (~present).sum() // 2)
    if size < FEWEST:
        raise InputError(f"TCAV needs {2 * FEWEST} images with the feature and as many without. Change the threshold.")
    rng = np.random.default_rng(seed)
    scaled = activations / activations.std(axis=0).mean()

    def run(concept: Bools) -> tuple[float, float]:
        rows = np.concatenate([rng.choice(np.flatnonzero(side), size, replace=False) for side in (concept, ~concept)])
        fitted = RidgeClassifier(alpha=activations.shape[1] / 10).fit(scaled[rows], concept[rows])
        others = np.setdiff1d(np.arange(len(concept)), rows)
        right = fitted.predict(scaled[others]) == concept[others]
        return (slopes @ fitted.coef_.ravel() > 0).mean(), np.mean(
            [right[concept[others] == side].mean() for side in (0, 1)]
        )

    own = np.array([run(present) for _ in range(RUNS)])
    random = np.array([run(rng.permutation(present)) for _ in range(RUNS)])[:, 0]
    spread = np.sqrt((own[:, 0].var(ddof=1) + random.var(ddof=1)) / RUNS)
    p_value = 2 * stdtr(RUNS - 1, -abs(own[:, 0].mean() - random.mean()) / max(spread, 1e-12))
    return Tcav(own[:, 0], random, float(own[:, 1].mean()), float(p_value))
