"""The table of tests, and how their results combine into one p-value. docs/method.md, "The tests"."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from featureuse._base.arrays import Floats
from featureuse._base.methods import Method, MethodTable
from featureuse.independence import cmi, fcit, hsic, mpcc, pc, rcot
from featureuse.independence.bases import FeatureBasis, Scores
from featureuse.independence.cells import Cells, Outcome
from featureuse.independence.shuffles import shuffle_p_values
from featureuse.independence.tails import simes

SHUFFLED_ROWS = 40  # up to here, shuffling is cheap, and sharper than a formula


@dataclass(frozen=True, kw_only=True)
class TestMethod(Method[Callable[[Cells], Outcome]]):
    weight: float  # its share of the error rate in the combined verdict
    closed_form: bool = True  # fast enough to rerun on every click


TESTS = MethodTable(
    "test",
    TestMethod(
        name="pc",
        title="Partial correlation",
        description="Does the score rise or fall with the feature?",
        load=lambda: pc.pooled,
        weight=0.33,
    ),
    TestMethod(
        name="pc_by_label",
        title="Partial correlation, label by label",
        description="Does it do so in one label only, or in opposite directions?",
        load=lambda: pc.by_label,
        weight=0.18,
    ),
    TestMethod(
        name="mpcc",
        title="Maximum partial correlation",
        description="Is there a U-shape, a threshold, a wave, or a change in spread?",
        load=lambda: mpcc.test,
        weight=0.43,
    ),
    TestMethod(
        name="hsic",
        title="Conditional HSIC",
        description="Is there a smooth dependence of any shape, in any label?",
        load=lambda: hsic.test,
        weight=0.06,
    ),
    TestMethod(
        name="rcot",
        title="RCoT",
        description="Is there a smooth dependence that the labels share?",
        load=lambda: rcot.test,
        weight=0.1,
    ),
    TestMethod(
        name="cmi",
        title="Conditional mutual information",
        description="Does the feature's bin tell anything about the score's bin?",
        load=lambda: cmi.test,
        weight=0.1,
        closed_form=False,
    ),
    TestMethod(
        name="fcit",
        title="FCIT",
        description="Does a decision tree predict the score better with the feature?",
        load=lambda: fcit.test,
        weight=0.05,
        closed_form=False,
    ),
)


def run_tests(cells: Cells, names: Sequence[str]) -> tuple[dict[str, Outcome], Floats]:
    """Each test's outcome, and the combined p-value of each score."""
    outcomes: dict[str, Outcome] = {name: TESTS[name].load()(cells) for name in names}
    fast = [name for name in names if TESTS[name].closed_form]
    if not (fast and cells.design.exchangeable and cells.design.n <= SHUFFLED_ROWS):
        return outcomes, _combined(outcomes)
    exact = np.stack([_shuffled(cells, score, fast) for score in cells.scores.values], axis=1)
    for name, p in zip(fast, exact, strict=False):
        outcomes[name] = replace(outcomes[name], p_value=p)
    return outcomes, exact[-1] if len(fast) == len(names) else _combined(outcomes)


def _combined(outcomes: dict[str, Outcome]) -> Floats:
    p = np.stack([outcome.p_value for outcome in outcomes.values()], axis=-1)
    return simes(p, np.array([TESTS[name].weight for name in outcomes]))


def _shuffled(cells: Cells, score: Floats, names: Sequence[str]) -> Floats:
    """The tests' p-values and, last, their combination, each judged against its own values on shuffled scores."""
    design, variable = cells.design, cells.feature.variable
    order = np.lexsort((score, variable.values, design.labels))
    feature = FeatureBasis(design, variable.take(order))

    def formulas(scores: Floats) -> Floats:
        shuffled = Cells(feature, Scores(design, scores), cells.seed)
        outcomes = {name: TESTS[name].load()(shuffled) for name in names}
        return np.stack([*(outcome.p_value for outcome in outcomes.values()), _combined(outcomes)])

    return shuffle_p_values(design, score[order], formulas, formulas(score[order][None])[:, 0], cells.seed)
