"""Running the tests on every cell. Columns that lack the same rows are prepared together, once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from featureuse._base.arrays import Bools, Floats
from featureuse._base.parallel import single_threaded_blas
from featureuse._base.progress import Progress
from featureuse.independence.methods import TESTS
from featureuse.usage import obstacles
from featureuse.usage.batch import PER_TEST, ScoreBatch
from featureuse.usage.question import Question, Rules

VALUES_AT_ONCE = 2**20  # scores x rows; bounds the memory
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
        cells["reversed"] = np.zeros(shape, bool)
        return cls(cells, {name: np.full((*shape, tests), np.nan) for name in PER_TEST})


@single_threaded_blas()
def measure(question: Question, rules: Rules, progress: Progress, *, sizes: bool = True) -> Matrix:
    """`sizes=False` skips the effect sizes."""
    scores, features = list(question.predictions.values()), list(question.features.items())
    matrix = Matrix.empty(len(scores), len(features), len(rules.tests))
    total, done = matrix.cells["n"].size, 0
    quick = all(TESTS[name].closed_form for name in rules.tests)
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
        # Slow tests take one score at a time, so that progress shows and a cancel is heard.
        step = max(1, VALUES_AT_ONCE // max(design.n, 2000)) if quick else 1
        for start in range(0, len(score_indices), step):
            indices = score_indices[start : start + step]
            batch = ScoreBatch(design, np.stack([scores[index][rows] for index in indices]), rules, sizes)
            results = batch.against_each([features[position][1] for position in feature_indices], rows)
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
