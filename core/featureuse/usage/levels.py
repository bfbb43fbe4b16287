"""A feature as a few named levels, and how the score differs between them."""

import numpy as np

from featureuse._base.arrays import Floats, Ints
from featureuse.data.kinds import MOST_ORDINAL_LEVELS, Column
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


def ordered_levels(column: Column) -> list[str]:
    if column.kind == "category":
        return []
    known = column.values[~np.isnan(column.values)]
    return natural[1] if len(known) and (natural := natural_levels(column, known)) else []


def levels_or_thirds(column: Column, values: Floats) -> tuple[Ints, list[str]]:
    if natural := natural_levels(column, values):
        return natural
    if column.kind == "angle":
        values = values % column.period
    codes = np.searchsorted(np.quantile(values, [1 / 3, 2 / 3]), values)
    codes = np.unique(codes, return_inverse=True)[1]
    ends = [(values[codes == code].min(), values[codes == code].max()) for code in range(codes.max() + 1)]
    return codes, [" to ".join(dict.fromkeys(map(column.spell, pair))) for pair in ends]


def level_effects(design: Design, codes: Ints, scores: Floats) -> Floats:
    """(S, levels): each level's mean score, as if all levels had the same mix of labels and covariates.

    NaN for a level that is never seen beside another in one label.
    """
    members = design.centre((np.arange(codes.max() + 1)[:, None] == codes).astype(float))
    gram = members @ members.T
    effects = scores @ members.T @ np.linalg.pinv(gram, rtol=1e-10, hermitian=True)
    effects += (scores.mean(axis=1) - effects @ np.bincount(codes) / len(codes))[:, None]
    return np.where(np.diag(gram) > 0, effects, np.nan)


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
