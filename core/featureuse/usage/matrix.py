"""Running the tests on every cell. Columns that lack the same rows are prepared together, once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.parallel import cores, in_threads, single_threaded_blas
from featureuse._base.progress import Progress
from featureuse.data.kinds import Column
from featureuse.independence import effects
from featureuse.independence.bases import Feature, Scores
from featureuse.independence.cells import Cells
from featureuse.independence.design import Design
from featureuse.independence.methods import TESTS, run_tests
from featureuse.usage import levels, obstacles
from featureuse.usage.question import Question, Rules, as_variable

VALUES_AT_ONCE = 2**20  # scores x rows; bounds the memory
SHARED_FROM = 50_000  # scores x rows; on less, threads would only wait for each other
MOST_LEVELS = 300
LEVEL_VALUES = 2**25  # levels x rows
NUMBERS = ("p_value", "correlation", "correlation_low", "correlation_high", "explained", "gap")
WORDS = ("obstacle", "caution", "highest", "lowest")
PER_TEST = ("statistic", "p_value", "noise", "freedom", "damping")

Measured = tuple[dict[str, object], dict[str, Floats]]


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
    for chosen, score_indices, feature_indices in _blocks(question):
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
            batch = _Batch(design, np.stack([scores[index][rows] for index in indices]), rules, sizes)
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


def _blocks(question: Question) -> Iterator[tuple[Bools, list[int], list[int]]]:
    usable = question.usable
    score_patterns = _by_pattern(question.predictions, usable)
    feature_patterns = _by_pattern({name: column.values for name, column in question.features.items()}, usable)
    for score_rows, score_indices in score_patterns:
        for feature_rows, feature_indices in feature_patterns:
            yield score_rows & feature_rows, score_indices, feature_indices


def _by_pattern(columns: Mapping[str, Floats], usable: Bools) -> list[tuple[Bools, list[int]]]:
    patterns: dict[bytes, list[int]] = defaultdict(list)
    for index, values in enumerate(columns.values()):
        patterns[(usable & ~np.isnan(values)).tobytes()].append(index)
    return [(np.frombuffer(pattern, bool), indices) for pattern, indices in patterns.items()]


class _Batch:
    """Some scores, ready to meet one feature after another."""

    def __init__(self, design: Design, values: Floats, rules: Rules, sizes: bool) -> None:
        self.design, self.rules = design, rules
        self.scores = Scores(design, values)
        self.varies = obstacles.varying_labels(design, self.scores.line[:, None])
        self.obstacles = [
            obstacles.of_column("score", design, *column)
            for column in zip(values, self.varies.sum(axis=0) > 0, strict=True)
        ]
        self.cautions = obstacles.score_cautions(self.scores)
        self.correlation = effects.RankCorrelation(self.scores) if sizes else None

    def against_each(self, columns: list[Column], rows: Ints) -> Iterator[Measured]:
        yield self.against(columns[0], rows)  # alone, since it prepares what all share
        workers = min(cores(), max(1, VALUES_AT_ONCE // len(rows))) if self.scores.values.size >= SHARED_FROM else 1
        yield from in_threads(lambda column: self.against(column, rows), columns[1:], workers)

    def against(self, whole: Column, rows: Ints) -> Measured:
        column, pooling = _with_rare_levels_pooled(whole, rows)
        if column is None:
            return {"obstacle": pooling}, {}
        feature = Feature(self.design, as_variable(column))
        varies = obstacles.varying_labels(self.design, feature.basis.functions[:, feature.linear])
        if obstacle := obstacles.of_column("feature", self.design, column.values, bool(varies.any())):
            ticks = np.ptp(column.values) == 0 and np.isnan(whole.values).any()
            return {"obstacle": obstacles.ONLY_TICKS if ticks else obstacle}, {}
        overlap = (varies & self.varies).sum(axis=0) > 0
        tested = Cells(feature, self.scores, self.rules.seed)
        outcomes, p = run_tests(tested, self.rules.tests)
        absent = np.full(len(p), np.nan)
        tests = {
            name: np.stack([absent if (value := getattr(one, name)) is None else value for one in outcomes.values()], 1)
            for name in PER_TEST
        }
        if self.rules.rule == "majority":
            p = np.sort(tests["p_value"], axis=1)[:, len(outcomes) // 2]
        cells: dict[str, object] = {
            "p_value": p,
            "obstacle": [
                own or ("" if both else obstacles.NO_OVERLAP) for own, both in zip(self.obstacles, overlap, strict=True)
            ],
        }
        if self.correlation is None:
            return cells, tests
        caution = obstacles.feature_caution(feature)
        cells["caution"] = [" ".join(filter(None, [caution, pooling, own])) for own in self.cautions]
        cells["explained"] = effects.explained(feature, self.scores)
        if feature.ordered:
            r, low, high = self.correlation(feature.ordered)
            cells |= {"correlation": r, "correlation_low": low, "correlation_high": high}
            cells["reversed"] = effects.reversed_in_a_label(tested, r)
        if named := levels.natural_levels(column, column.values):
            cells |= levels.extremes(self.design, *named, self.scores.values)
        return cells, tests


def _with_rare_levels_pooled(column: Column, rows: Ints) -> tuple[Column | None, str]:
    """The column on these rows, and a note where it had more categories than can be tested."""
    values = column.values[rows]
    names, note = column.levels, ""
    if column.kind == "category":
        counts = np.bincount(values.astype(np.intp))
        if (counts > 0).sum() > max(len(rows) / 2, 12):
            return None, "Nearly every row has its own category, as in an id. Choose another kind, or merge categories."
        most = int(np.clip(LEVEL_VALUES // len(rows), 30, MOST_LEVELS))
        if (counts > 0).sum() > most:
            kept = np.argsort(-counts, kind="stable")[: most - 1]
            values, names = np.where(np.isin(values, kept), values, len(names)), (*names, "(other)")
            note = f"All but the {most - 1} commonest categories are tested as one."
    return Column(column.name, column.kind, values, names, column.period), note
