"""Some scores against every feature, on one set of rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from featureuse._base.arrays import Floats, Ints
from featureuse._base.lazy import cached_property
from featureuse._base.parallel import cores, in_threads
from featureuse.data.kinds import Column
from featureuse.independence import effects
from featureuse.independence.bases import Basis, FeatureBasis, Scores
from featureuse.independence.cells import Cells
from featureuse.independence.design import Design
from featureuse.independence.methods import run_tests
from featureuse.usage import levels, obstacles
from featureuse.usage.question import Rules, as_variable

FEATURE_ROWS_AT_ONCE = 2**18  # features x rows; bounds the memory
MOST_FEATURES_AT_ONCE = 16
SHARED_FROM = 50_000  # scores x rows; on less, threads would only wait for each other
MOST_LEVELS = 300
LEVEL_VALUES = 2**25  # levels x rows
PER_TEST = ("statistic", "p_value", "noise", "dof", "damping")

Interval = tuple[Floats, Floats, Floats]  # a correlation, and its ends
Measured = tuple[dict[str, object], dict[str, Floats]]  # a value per score; and per score and test


@dataclass(frozen=True)
class _Ready:
    column: Column
    feature: FeatureBasis
    varies: np.ndarray  # by label
    caution: str
    ranking: effects.Ranking | None


class FeatureBatches:
    """Features on one set of rows, a few at a time. Where those are all, they are prepared once for all scores."""

    def __init__(self, design: Design, columns: list[Column], rows: Ints, sizes: bool) -> None:
        self.design, self.columns, self.rows, self.sizes = design, columns, rows, sizes
        self._kept: list[_Ready | str] | None = None

    def batches(self, workers: int) -> Iterator[list[_Ready | str]]:
        step = int(np.clip(FEATURE_ROWS_AT_ONCE // len(self.rows), 1, MOST_FEATURES_AT_ONCE))
        for start in range(0, len(self.columns), step):
            if len(self.columns) <= step:
                self._kept = self._kept or list(in_threads(self._ready, self.columns, workers))
            yield self._kept or list(in_threads(self._ready, self.columns[start : start + step], workers))

    def _ready(self, whole: Column) -> _Ready | str:
        """The feature on these rows, or why it cannot be tested."""
        pooled = with_rare_levels_pooled(whole, self.rows)
        if isinstance(pooled, str):
            return pooled
        column, note = pooled
        feature = FeatureBasis(self.design, as_variable(column))
        varies = feature.basis.power_sums[0][:, feature.linear].sum(axis=1) > 0
        if obstacle := obstacles.of_column("feature", self.design, column.values, varies.any()):
            ticks = np.ptp(column.values) == 0 and np.isnan(whole.values).any()
            return obstacles.ONLY_TICKS if ticks else obstacle
        feature.prepare()
        if not self.sizes:
            return _Ready(column, feature, varies, "", None)
        caution = " ".join(
            filter(None, [obstacles.feature_caution(feature), note, obstacles.design_caution(self.design)])
        )
        return _Ready(column, feature, varies, caution, effects.Ranking(feature.ordered) if feature.ordered else None)


class ScoreBatch:
    def __init__(self, design: Design, values: Floats, rules: Rules, sizes: bool) -> None:
        self.design, self.rules, self.sizes = design, rules, sizes
        self.scores = Scores(design, values)
        self.varies = self.scores.label_squares > 0
        self.obstacles = [
            obstacles.of_column("score", design, own, varies.any())
            for own, varies in zip(values, self.varies.T, strict=True)
        ]
        self.cautions = obstacles.score_cautions(self.scores)

    @cached_property
    def correlation(self) -> effects.RankCorrelation | None:
        return effects.RankCorrelation(self.scores) if self.sizes else None

    def against_each(self, features: FeatureBatches) -> Iterator[Measured]:
        workers = cores() if self.scores.values.size >= SHARED_FROM else 1
        # What all features share is prepared first, so that no two threads do it twice.
        shared: list[Callable[[], object]] = [self.scores.prepare, lambda: (self.correlation, self.scores.contrasts)]
        list(in_threads(lambda prepare: prepare(), shared, workers))
        for ready in features.batches(workers):
            yield from self._against(ready, workers)
            del ready  # before the next ones are prepared

    def _against(self, ready: list[_Ready | str], workers: int) -> Iterator[Measured]:
        intervals = list(in_threads(self._interval, ready, workers))
        bases = [one.feature.basis for one in ready if isinstance(one, _Ready)]
        if len(bases) > 1 and not self.design.small_labels:  # with those, the products are larger than the scores
            list(in_threads(lambda factor: Basis.multiply(bases, *factor), self.scores.prepare(), workers))
        for one, interval in zip(ready, intervals, strict=True):
            yield self._measure(one, interval)  # many steps on small arrays, which threads would only slow down
            if isinstance(one, _Ready):
                one.feature.forget_products()

    def _interval(self, ready: _Ready | str) -> Interval | None:
        if isinstance(ready, str) or not (self.correlation and ready.ranking):
            return None
        return self.correlation(ready.ranking)

    def _measure(self, ready: _Ready | str, interval: Interval | None) -> Measured:
        if isinstance(ready, str):
            return {"obstacle": ready}, {}
        tested = Cells(ready.feature, self.scores, self.rules.seed)
        outcomes, p = run_tests(tested, self.rules.tests)
        absent = np.full(len(p), np.nan)
        tests = {
            name: np.stack([absent if (value := getattr(one, name)) is None else value for one in outcomes.values()], 1)
            for name in PER_TEST
        }
        if self.rules.rule == "majority":
            p = np.sort(tests["p_value"], axis=1)[:, len(outcomes) // 2]
        overlap = ready.varies @ self.varies
        reasons = [
            own or ("" if both else obstacles.NO_OVERLAP) for own, both in zip(self.obstacles, overlap, strict=True)
        ]
        return {"p_value": p, "obstacle": reasons, **self._sizes(ready, tested, interval)}, tests

    def _sizes(self, ready: _Ready, tested: Cells, interval: Interval | None) -> dict[str, object]:
        if self.correlation is None:
            return {}
        fit = effects.CurveFit(ready.feature, self.scores)
        cells: dict[str, object] = {
            "caution": [f"{ready.caution} {own}".strip() for own in self.cautions],
            "explained": fit.share,
            **dict(zip(("explained_low", "explained_high"), fit.interval(), strict=True)),
        }
        if interval:
            r, low, high = interval
            cells |= {"correlation": r, "correlation_low": low, "correlation_high": high}
            cells["reversed"] = effects.reversed_in_a_label(tested, r)
        if named := levels.natural_levels(ready.column, ready.column.values):
            cells |= levels.extremes(self.design, *named, self.scores.values)
        return cells


def with_rare_levels_pooled(column: Column, rows: Ints) -> tuple[Column, str] | str:
    """The column on these rows, and a note where it had more categories than can be tested; or an obstacle."""
    values = column.values[rows]
    names, note = column.levels, ""
    if column.kind == "category":
        counts = np.bincount(values.astype(np.intp))
        if (counts > 0).sum() > max(len(rows) / 2, 12):
            return "Nearly every row has its own category, as in an id. Choose another kind, or merge categories."
        most = int(np.clip(LEVEL_VALUES // len(rows), 30, MOST_LEVELS))
        if (counts > 0).sum() > most:
            kept = np.argsort(-counts, kind="stable")[: most - 1]
            values, names = np.where(np.isin(values, kept), values, len(names)), (*names, "(other)")
            note = f"All but the {most - 1} commonest categories are tested as one."
    return Column(column.name, column.kind, values, names, column.period, column.may_be_codes), note
