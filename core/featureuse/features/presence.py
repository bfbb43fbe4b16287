"""Whether each image shows a thing, from a few marked ones. docs/method.md, "Features by example"."""

from dataclasses import dataclass

import numpy as np

from featureuse._base.arrays import Bools, Floats
from featureuse._base.errors import counted
from featureuse.evaluation.estimates import Check
from featureuse.features.splitting import Smoother

ROUNDS, PENALTY = 10, 10  # the latter is scikit-learn's C. Chosen on benchmarks/artefacts.py
DOUBTFUL = (0.35, 0.65)
POOR = 0.15  # the share of marks that it may contradict


@dataclass(frozen=True)
class Presence:
    chances: Floats  # of every row, each as the other rows predict it
    weights: Floats
    offset: float
    marks: Floats  # 1, 0 or NaN
    checks: Bools  # the marks that were drawn at random. Nothing is learnt from them

    def chances_of(self, embeddings: Floats) -> Floats:
        return embeddings @ self.weights + self.offset

    @property
    def estimates(self) -> Floats:
        return np.select([self.chances <= DOUBTFUL[0], self.chances >= DOUBTFUL[1]], [0.0, 1.0], np.nan)

    @property
    def values(self) -> Floats:
        """A doubtful image has none until it is marked."""
        return np.where(np.isnan(self.marks), self.estimates, self.marks)

    @property
    def check(self) -> Check:
        judged = self.checks & ~np.isnan(self.estimates)
        return Check(int((self.estimates != self.marks)[judged].sum()), int(judged.sum()))

    @property
    def poor(self) -> bool:
        taught = ~np.isnan(self.marks) & ~self.checks
        contradicted = ((self.chances > 0.5) != self.marks)[taught].mean()
        return bool(contradicted > POOR or self.check.wrong > POOR * self.check.images)

    def summary(self) -> str:
        values, wrong, checked = self.values, self.check.wrong, self.check.images
        text = f"It is found in {np.nansum(values):,.0f} of {len(values):,} images."
        if doubtful := int(np.isnan(values).sum()):
            text += f" {counted(doubtful, 'is', 'are')} doubtful, and left out until you mark them."
        if checked:
            text += f" In a random check, it was right in {checked - wrong} of {checked}."
            text += f" Up to {self.check.errors / 2:.0%} may still be wrong, among those with it and those without."
        else:
            text += " It has not been checked on a random sample yet."
        return text + (
            " It often disagrees with your marks, so 'no evidence' would mean little: mark more." if self.poor else ""
        )


def learn_presence(smoother: Smoother, fitted: Bools, embeddings: Floats, marks: Floats, checks: Bools) -> Presence:
    """`smoother` is of the `fitted` rows, which include all that teach. They divide the rest, as in a scan."""
    from sklearn.linear_model import LogisticRegression

    taught = (~np.isnan(marks) & ~checks)[fitted]
    truth = marks[fitted][taught]
    start = LogisticRegression(C=PENALTY, class_weight="balanced").fit(smoother.inputs[taught], truth)
    values, rounds = start.predict_proba(smoother.inputs)[:, [1]], []
    for _ in range(ROUNDS):
        sides = (values > 0.5).astype(np.float32)
        sides[taught, 0] = truth
        values = smoother.predicted(sides)
        rounds.append((((values[taught, 0] > 0.5) != truth).sum(), sides, values))
    # Where the thing does not divide the images cleanly, the rounds drift to one that does, and away from the marks.
    fewest = min(wrong for wrong, _, _ in rounds)
    _, sides, values = next(found for found in rounds[::-1] if found[0] <= fewest + 1)
    weights, offset = smoother.line(sides)
    chances = embeddings @ weights[:, 0] + offset[0]
    chances[fitted] = values[:, 0]
    return Presence(chances.astype(float), weights[:, 0], float(offset[0]), marks, checks)
