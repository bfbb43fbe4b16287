"""The fast conditional independence test: does a tree predict the score better when it also sees the feature?

docs/method.md, "The tests".
"""

import numpy as np
from scipy.special import stdtr

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse.independence.cells import Cells, Outcome

SPLITS = 8
TUNING_SPLITS = 2
HELD_OUT = 0.1
SMALLEST_SPLITS = (0.02, 0.08, 0.2, 0.4)  # shares of the rows below which a node is not split


def test(cells: Cells) -> Outcome:
    """The statistic is the mean ratio of held-out errors, without the feature over with it."""
    results = np.array([_one(cells, score) for score in cells.scores.line.round(9)])
    return Outcome(results[:, 0], results[:, 1])


def _one(cells: Cells, score: Floats) -> tuple[float, float]:
    from sklearn.tree import DecisionTreeRegressor  # slow to import

    design, feature = cells.design, cells.feature
    own = feature.basis.flat[feature.linear].round(9)
    # Rows are put in an order of their own, so that the splits do not depend on the table's.
    groups = np.zeros(design.n, np.intp) if design.groups is None else design.groups
    order = np.lexsort((groups, score, feature.variable.values, design.labels))
    units = np.arange(design.n) if design.groups is None else groups[order]
    rng = np.random.default_rng(cells.seed)
    splits = [_held_out(units, rng) for _ in range(TUNING_SPLITS + SPLITS)]
    target = score[order]
    # The score is already centred on what label and covariates predict: without the feature, the best guess is 0.
    baseline = np.array([np.mean(target[held] ** 2) for held in splits[TUNING_SPLITS:]])
    inputs = np.column_stack([design.labels, *own])[order].astype(np.float32)

    def error(smallest: float, held: Bools) -> float:
        leaf = max(1, int(smallest * design.n / 10))
        tree = DecisionTreeRegressor(min_samples_split=smallest, min_samples_leaf=leaf, random_state=0)
        return float(np.mean((tree.fit(inputs[~held], target[~held]).predict(inputs[held]) - target[held]) ** 2))

    best = min(SMALLEST_SPLITS, key=lambda smallest: sum(error(smallest, held) for held in splits[:TUNING_SPLITS]))
    errors = np.array([error(best, held) for held in splits[TUNING_SPLITS:]])
    gains = np.log((baseline + 1e-12) / (errors + 1e-12))
    # The splits share rows, so their gains are not independent (Nadeau and Bengio's correction).
    spread = gains.std(ddof=1) * np.sqrt(1 / SPLITS + HELD_OUT / (1 - HELD_OUT))
    return float(np.exp(gains.mean())), float(stdtr(SPLITS - 1, -gains.mean() / max(spread, 1e-9)))


def _held_out(units: Ints, rng: np.random.Generator) -> Bools:
    count = units.max() + 1
    return rng.permutation(count)[units] < max(2, round(HELD_OUT * count))
