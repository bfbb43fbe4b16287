"""A closer look at one cell: by label and by level."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Floats
from featureuse._base.errors import unknown
from featureuse.data.kinds import Column
from featureuse.independence import effects
from featureuse.independence.bases import FeatureBasis, Scores
from featureuse.usage import levels, obstacles
from featureuse.usage.batch import MOST_LEVELS
from featureuse.usage.question import Question, as_variable

SIZES = ["correlation", "correlation_low", "correlation_high", "explained"]

MOST_RELATED_ROWS = 20_000


def cell(question: Question, prediction: str, feature: str) -> tuple[Floats, Column, Bools]:
    """The scores, the feature, and the rows that have both."""
    if prediction not in question.predictions:
        raise unknown("audited prediction", prediction, question.predictions)
    if feature not in question.features:
        raise unknown("audited feature", feature, question.features)
    scores, column = question.predictions[prediction], question.features[feature]
    return scores, column, question.usable & ~np.isnan(scores) & ~np.isnan(column.values)


def by_label(question: Question, prediction: str, feature: str) -> pd.DataFrame:
    scores, column, chosen = cell(question, prediction, feature)
    codes = question.labels.codes
    rows = [
        [question.labels.names[code], count, *_sizes(question, scores, column, chosen & (codes == code))]
        for code, count in zip(*np.unique(codes[chosen], return_counts=True), strict=True)
    ]
    return pd.DataFrame(rows, columns=["label", "n", *SIZES])


def _sizes(question: Question, scores: Floats, column: Column, chosen: Bools) -> list[float]:
    prepared = question.design(chosen) if chosen.any() else None
    if (
        prepared is None
        or obstacles.of_design(prepared[0], int(chosen.sum()), None)
        or len(column.levels) > MOST_LEVELS
    ):
        return [np.nan] * 4
    design, rows = prepared
    feature, ranked = FeatureBasis(design, as_variable(column).take(rows)), Scores(design, scores[rows][None])
    if not (feature.basis.flat.any() and ranked.line.any()):
        return [np.nan] * 4
    ranking = feature.ordered and effects.Ranking(feature.ordered)
    interval = effects.RankCorrelation(ranked)(ranking) if ranking else np.full((3, 1), np.nan)
    return [*(float(value[0]) for value in interval), float(effects.CurveFit(feature, ranked).share[0])]


def by_level(question: Question, prediction: str, feature: str) -> pd.DataFrame:
    scores, column, chosen = cell(question, prediction, feature)
    prepared = question.design(chosen) if chosen.any() else None
    if prepared is None or len(column.levels) > MOST_LEVELS:
        return pd.DataFrame(columns=["level", "n", "score"])
    design, rows = prepared
    codes, names = levels.levels_or_bins(column, column.values[rows])
    means = levels.level_effects(design, codes, scores[rows][None])[0]
    return pd.DataFrame({"level": names, "n": np.bincount(codes), "score": means})


def related_features(question: Question) -> pd.DataFrame:
    question = replace(question, adjusted=())
    usable = question.usable
    if usable.sum() > MOST_RELATED_ROWS:  # a hint for what to adjust for needs no more
        usable &= np.random.default_rng(0).random(len(usable)) < MOST_RELATED_ROWS / usable.sum()
    rows = []
    for (name, first), (other, second) in combinations(question.features.items(), 2):
        chosen = usable & ~np.isnan(first.values) & ~np.isnan(second.values)
        if second.kind in ("category", "angle") and first.kind not in ("category", "angle"):
            first, second = second, first
        sizes = np.array([_sizes(question, side, first, chosen) for side in _as_scores(second)])
        explained = np.fmax.reduce(sizes[:, 3])
        rows.append((name, other, sizes[0, 0], np.fmax(abs(sizes[0, 0]), np.sqrt(explained))))
    frame = pd.DataFrame(rows, columns=["feature", "other", "correlation", "strength"])
    return frame.sort_values("strength", ascending=False, ignore_index=True)


def _as_scores(column: Column) -> list[Floats]:
    """Ordered columns that stand for this one: itself, its cosine and sine, or its commonest categories."""
    if column.kind == "angle":
        radians = as_variable(column).values
        return [np.cos(radians), np.sin(radians)]
    if column.kind == "category" and column.levels:
        return [(column.values == code).astype(float) for code in pd.Series(column.values).value_counts().index[:4]]
    return [column.values]
