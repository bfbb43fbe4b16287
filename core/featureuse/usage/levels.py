"""A feature as a few named levels, and how the score differs between them."""

from dataclasses import dataclass

import numpy as np

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse.data.cells import NO_NUMBER
from featureuse.data.kinds import MOST_ORDINAL_LEVELS, Column
from featureuse.data.names import ESTIMATED, Wording, uncapitalised
from featureuse.independence.covariates import indicators
from featureuse.independence.design import Design

FEWEST_NAMED_ROWS = 5


def natural_levels(column: Column, values: Floats) -> tuple[Ints, list[str]] | None:
    """Categories, a few values, or the value that most rows share against the rest. None for a spread-out feature."""
    distinct, counts = np.unique(values, return_counts=True)
    if column.kind == "category" or (len(distinct) <= MOST_ORDINAL_LEVELS and column.kind != "angle"):
        return np.searchsorted(distinct, values), [column.spell(value) for value in distinct]
    if counts.max() < len(values) / 2:
        return None
    usual = distinct[counts.argmax()]
    sides, codes = np.unique(np.sign(values - usual), return_inverse=True)
    return codes, [{-1: "below ", 0: "", 1: "above "}[side] + column.spell(usual) for side in sides]


def levels_or_bins(column: Column, values: Floats, bins: int = 3) -> tuple[Ints, list[str]]:
    if natural := natural_levels(column, values):
        return natural
    if column.kind == "angle":
        values = values % column.period
    codes = np.searchsorted(np.quantile(values, np.arange(1, bins) / bins), values)
    codes = np.unique(codes, return_inverse=True)[1]
    ends = [(values[codes == code].min(), values[codes == code].max()) for code in range(codes.max() + 1)]
    return codes, [" to ".join(dict.fromkeys(map(column.spell, pair))) for pair in ends]


@dataclass(frozen=True)
class Levels:
    codes: Ints
    names: list[str]
    phrases: list[str]  # for a sentence: "on darker skin", "where sex is male"
    meaningful: Bools  # not 'unknown'
    ends: tuple[int, int]  # the lowest and the highest level that are more than a handful of rows


def named_levels(column: Column, values: Floats, wording: Wording, bins: int = 3) -> Levels:
    """A feature's usual bands are all there, also those without a row."""
    if wording.bands and column.kind != "category":
        codes, phrases = np.searchsorted(list(wording.bands.values()), values), list(wording.bands)
        names = [phrase.partition(" ")[2] for phrase in phrases]
        return Levels(codes, names, phrases, np.ones(len(phrases), bool), (0, len(phrases) - 1))
    codes, names = levels_or_bins(column, values, bins)
    title, counts = uncapitalised(wording.title.removesuffix(ESTIMATED)), np.bincount(codes)
    phrases = [f"where {title} is {name.replace('_', ' ')}" for name in names]
    common = np.flatnonzero(counts >= min(FEWEST_NAMED_ROWS + len(codes) // 50, np.sort(counts)[-2:][0]))
    if wording.ends and column.kind != "category" and 1 < len(names) <= 3:
        phrases = [wording.ends[0], *[f"where {title} is middling"] * (len(names) - 2), wording.ends[1]]
    meaningful = np.array([name.lower() not in NO_NUMBER - {"none"} | {"(other)"} for name in names])
    return Levels(codes, names, phrases, meaningful, (int(common[0]), int(common[-1])))


def level_effects(design: Design, codes: Ints, scores: Floats) -> Floats:
    """(S, levels): each level's mean score, as if all levels had the same mix of labels and covariates.

    NaN for a level that is never seen beside another in one label.
    """
    members = indicators(codes)
    if design.covariates:
        gram = design.centre(members.T.toarray()) @ members
    else:
        counts = (members.T @ indicators(design.labels)).toarray()
        gram = np.diag(counts.sum(axis=1)) - counts / design.sizes @ counts.T
    effects = design.centre(scores.copy()) @ members @ np.linalg.pinv(gram, rtol=1e-10, hermitian=True)
    effects += (scores.mean(axis=1) - effects @ np.bincount(codes) / len(codes))[:, None]
    return np.where(np.diag(gram) > 1e-9, effects, np.nan)


def extremes(design: Design, codes: Ints, names: list[str], scores: Floats) -> dict[str, object]:
    """For each score, the levels with the highest and the lowest mean, and the gap between them."""
    effects = level_effects(design, codes, scores)
    comparable = ~np.isnan(effects[0])
    large = comparable & (np.bincount(codes) >= FEWEST_NAMED_ROWS)
    named = large if large.sum() >= 2 else comparable
    if named.sum() < 2:
        return {}
    effects, levels = effects[:, named], np.array(names, object)[named]
    return {
        "highest": levels[effects.argmax(axis=1)],
        "lowest": levels[effects.argmin(axis=1)],
        "gap": np.ptp(effects, axis=1),
    }
