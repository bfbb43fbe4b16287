"""A feature by example as a graded chance, which is how earlier releases saved it. New ones are in presence.py."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from featureuse._base.arrays import Bools, Floats
from featureuse._base.errors import InputError
from featureuse.evaluation.estimates import Check

FEWEST = 4  # groups on each side
GOOD_AUC = 0.85
PENALTY = 0.02  # scikit-learn's C: there are far more dimensions than examples
UNSURE = (0.4, 0.6)


@dataclass(frozen=True)
class Concept:
    chances: Floats  # of every row
    auc: float  # cross-validated, with a group never on both sides
    examples: int
    weights: Floats
    offset: float
    check = Check()

    def chances_of(self, embeddings: Floats) -> Floats:
        return expit(embeddings[:, : len(self.weights)] @ self.weights + self.offset)

    @property
    def poor(self) -> bool:
        return not self.auc >= GOOD_AUC

    def summary(self) -> str:
        quality = f"Learned from {self.examples} marked images, with a cross-validated AUC of {self.auc:.2f}."
        return quality + " That is poor, so 'no evidence' would mean little: mark more images." * self.poor


def presence(chances: Floats) -> Floats:
    """0 without it, 1 with it. The order of the chances among images that lack it reflects other things in them."""
    return np.interp(chances, UNSURE, (0, 1))


def require_marks(positive: Bools, negative: Bools, groups: pd.Series) -> list[int]:
    """Returns the number of groups on each side."""
    counts = [groups[side].nunique() for side in (positive, negative)]
    if min(counts) < FEWEST:
        raise InputError(
            f"Mark at least {FEWEST} unrelated images that show it and {FEWEST} that do not. "
            f"So far there are {counts[0]} and {counts[1]}."
        )
    return counts


def learn(embeddings: np.ndarray, positive: Bools, negative: Bools, groups: pd.Series) -> Concept:
    """`embeddings` is (rows, dimensions), and the others say which rows were marked."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score

    counts = require_marks(positive, negative, groups)
    centre, spread = embeddings.mean(axis=0), embeddings.std(axis=0) + 1e-6
    marked = positive | negative
    inputs, targets = (embeddings[marked] - centre) / spread, positive[marked]

    def fitted(rows: Bools) -> LogisticRegression:
        return LogisticRegression(C=PENALTY, class_weight="balanced", max_iter=500).fit(inputs[rows], targets[rows])

    # Groups are dealt to the folds side by side, so that every fold leaves both sides to learn from.
    order = pd.Series(targets).groupby(groups[marked].to_numpy()).mean().sort_values(kind="stable").index
    folds = order.get_indexer(groups[marked]) % min(5, min(counts))
    held_out = np.zeros(len(targets))
    for fold in np.unique(folds):
        if len(set(targets[folds != fold])) == 2:
            held_out[folds == fold] = fitted(folds != fold).decision_function(inputs[folds == fold])
    model = fitted(np.ones(len(targets), bool))
    chances, weights = model.predict_proba((embeddings - centre) / spread)[:, 1], model.coef_[0] / spread
    auc = float(roc_auc_score(targets, held_out))
    return Concept(chances.astype(float), auc, len(targets), weights, model.intercept_[0] - centre @ weights)
