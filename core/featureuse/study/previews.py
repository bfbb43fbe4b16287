"""What a feature measures in a few images, whether or not it is saved or computed."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from featureuse._base.arrays import Ints, Pixels
from featureuse.data.images import Unreadable
from featureuse.data.kinds import Column
from featureuse.features import overlays, scoring
from featureuse.features.ratings import rating_order
from featureuse.features.sample import Missing
from featureuse.storage.settings import Feature
from featureuse.study.dataset import Dataset
from featureuse.study.features import inputs_of, recipe_of
from featureuse.study.snapshot import Snapshot


@dataclass(frozen=True)
class Preview:
    id: str
    picture: Pixels | None  # with the overlay, where one can be drawn
    measured: scoring.Measured | None  # None where the value does not come from this image alone


def previews(dataset: Dataset, feature: Feature, rows: Iterable[int], seed: int) -> list[Preview]:
    rows = list(rows)
    recipe = recipe_of(dataset, feature)
    for kind in recipe.needs:
        dataset.require(kind, feature.name)
    inputs = inputs_of(dataset, recipe, seed)[0]
    alone = (recipe.scorer.measure or recipe.scorer.plugin) and not recipe.scorer.finish
    result = []
    for task in scoring.tasks(dataset.files.iloc[rows], ({0: inputs[row]} for row in rows)):
        sample = task.sample(recipe.has_masks)
        try:
            try:
                picture = recipe.draw(sample, task.inputs[0])
            except Missing:
                picture = overlays.picture(sample)
        except (Missing, Unreadable):
            picture = None
        result.append(Preview(task.id, picture, scoring.measure(recipe, sample, task.inputs[0]) if alone else None))
    return result


@lru_cache(maxsize=2)
def browsing_order(state: Snapshot) -> list[int]:
    """The rows with an image that will be tested, shuffled so that any first few are balanced over the labels."""
    dataset = state.dataset
    rows = (state.rows if state.rows.any() else dataset.labels.codes >= 0) & dataset.files["image"].notna().to_numpy()
    ids, labels, groups = (values[rows] for values in (dataset.joined.ids, dataset.label_text, dataset.groups))
    return rating_order(ids, labels, groups, state.settings.seed).to_list()


def spread_rows(column: Column, rows: Ints, count: int) -> Ints:
    """Rows from the lowest value to the highest, evenly spaced by rank, with every one of a few levels among them."""
    rows = rows[~np.isnan(column.values[rows])]
    rows = rows[column.values[rows].argsort(kind="stable")]
    levels = np.split(rows, np.flatnonzero(np.diff(column.values[rows])) + 1)
    if len(levels) <= count:
        return np.concatenate([level[: count // len(levels)] for level in levels])
    return rows[np.linspace(0, len(rows) - 1, count).round().astype(int)]
