"""Running the tests on every cell. Columns that lack the same rows are prepared together, once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from featureuse._base.arrays import Bools, Floats
from featureuse._base.parallel import single_threaded_blas
from featureuse._base.progress import Progress
from featureuse.data.kinds import Column
from featureuse.independence.design import Design
from featureuse.independence.tails import simes
from featureuse.usage import obstacles
from featureuse.usage.batch import MOST_LEVELS, PER_TEST, FeatureBatches, ScoreBatch
from featureuse.usage.question import Question, Rules

VALUES_AT_ONCE = 2**20  # scores x rows; bounds the memory
READINGS = np.array([0.7, 0.3])  # shares of the error rate: as quantities, and as codes
BOTH_READINGS = "Its whole numbers may be codes or quantities, so both readings were tested. Give its kind."
NUMBERS = (
    "p_value",
    "correlation",
    "correlation_low",
    "correlation_high",
    "explained",
    "explained_low",
    "explained_high",
    "gap",
)
WORDS = ("obstacle", "caution", "highest", "lowest")


@dataclass
class Matrix:
    """Everything measured, as (predictions, features), and per test as (predictions, features, tests)."""

    cells: dict[str, np.ndarray] = field(default_factory=dict)
    tests: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def empty(cls, predictions: int, features: int, tests: int) -> "Matrix":
        shape = predictions, features
        cells: dict[str, np.ndarray] = {name: np.full(shape, np.nan) for name in NUMBERS}
        cells |= {name: np.full(shape, "", object) for name in WORDS}
        cells |= {name: np.zeros(shape, np.intp) for name in ("n", "groups")}
        cells |= {name: np.zeros(shape, bool) for name in ("reversed", "as_codes")}
        return cls(cells, {name: np.full((*shape, tests), np.nan) for name in PER_TEST})


@single_threaded_blas()
def measure(question: Question, rules: Rules, progress: Progress, *, sizes: bool = True) -> Matrix:
    """`sizes=False` skips the effect sizes."""
    matrix = _measure(question, rules, progress, sizes)
    coded = {name: column.as_categories() for name, column in question.features.items() if column.may_be_codes}
    if coded:
        other = _measure(replace(question, features=coded), rules, progress, sizes)
        for index, name in enumerate(coded):
            _unite_readings(matrix, list(question.features).index(name), other, index)
    return matrix


def _unite_readings(matrix: Matrix, place: int, coded: Matrix, index: int) -> None:
    """Whole numbers that repeat are tested as quantities and as codes. The cell shows the reading that tells more."""
    p = np.stack([matrix.cells["p_value"][:, place], coded.cells["p_value"][:, index]], axis=1)
    both = ~np.isnan(p).any(axis=1)
    surer = p[:, 1] / READINGS[1] <= p[:, 0] / READINGS[0]
    taken = both & surer & ~(coded.cells["explained"][:, index] <= 1.25 * matrix.cells["explained"][:, place])
    for ours, theirs in ((matrix.cells, coded.cells), (matrix.tests, coded.tests)):
        for name, values in ours.items():
            values[taken, place] = theirs[name][taken, index]
    matrix.cells["as_codes"][:, place] = taken
    matrix.cells["p_value"][both, place] = simes(p[both], READINGS)
    cautions = matrix.cells["caution"]
    cautions[both, place] = [f"{caution} {BOTH_READINGS}".strip() for caution in cautions[both, place]]


def scores_at_once(design: Design, features: Sequence[Column]) -> int:
    """What bounds the memory is scores x rows, or scores x labels x the functions of both sides.

    The 2 keeps the latter under the 32 MB from which glibc asks the system for every array anew.
    """
    functions = max(14, *(min(len(column.levels), MOST_LEVELS) for column in features)) + len(design.modifiers)
    return max(1, VALUES_AT_ONCE // max(design.n, 2000, 2 * len(design.spans) * functions))


def _measure(question: Question, rules: Rules, progress: Progress, sizes: bool) -> Matrix:
    scores, features = list(question.predictions.values()), list(question.features.items())
    matrix = Matrix.empty(len(scores), len(features), len(rules.tests))
    total, done = matrix.cells["n"].size, 0
    for chosen, score_indices, feature_indices in blocks(question):
        count = int(chosen.sum())
        prepared = question.design(chosen) if count else None
        block = np.ix_(score_indices, feature_indices)
        matrix.cells["n"][block] = count
        matrix.cells["groups"][block] = count if question.groups is None else len(np.unique(question.groups[chosen]))
        obstacle = obstacles.of_design(prepared and prepared[0], count, question.group)
        matrix.cells["obstacle"][block] = obstacle
        if prepared is None or obstacle:
            continue
        design, rows = prepared
        columns = [features[position][1] for position in feature_indices]
        batches = FeatureBatches(design, columns, rows, sizes)
        # Slow tests take one score at a time, so that progress shows and a cancel is heard.
        step = scores_at_once(design, columns) if rules.closed_form else 1
        for start in range(0, len(score_indices), step):
            indices = score_indices[start : start + step]
            batch = ScoreBatch(design, np.stack([scores[index][rows] for index in indices]), rules, sizes)
            results = batch.against_each(batches)
            for position, (cells, tests) in zip(feature_indices, results, strict=True):
                progress("Testing", done, total)
                for name, values in cells.items():
                    matrix.cells[name][indices, position] = values
                for name, values in tests.items():
                    matrix.tests[name][indices, position] = values
                done += len(indices)
    for position, (name, _) in enumerate(features):
        if name in question.unreadable:
            matrix.cells["obstacle"][:, position] = question.unreadable[name]
        if name in question.predictions:
            matrix.cells["obstacle"][list(question.predictions).index(name), position] = "The feature is this score."
    blocked = matrix.cells["obstacle"] != ""
    for values in [*(matrix.cells[name] for name in NUMBERS), *matrix.tests.values()]:
        values[blocked] = np.nan
    for name in WORDS[1:]:
        matrix.cells[name][blocked] = ""
    return matrix


def blocks(question: Question) -> Iterator[tuple[Bools, list[int], list[int]]]:
    usable = question.usable
    score_patterns = by_pattern(question.predictions, usable)
    feature_patterns = by_pattern({name: column.values for name, column in question.features.items()}, usable)
    for score_rows, score_indices in score_patterns:
        for feature_rows, feature_indices in feature_patterns:
            yield score_rows & feature_rows, score_indices, feature_indices


def by_pattern(columns: Mapping[str, Floats], usable: Bools) -> list[tuple[Bools, list[int]]]:
    patterns: dict[bytes, list[int]] = defaultdict(list)
    for index, values in enumerate(columns.values()):
        patterns[(usable & ~np.isnan(values)).tobytes()].append(index)
    return [(np.frombuffer(pattern, bool), indices) for pattern, indices in patterns.items()]
