"""The columns that features add to a study."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools
from featureuse._base.errors import InputError
from featureuse.features import ratings
from featureuse.features.concepts import Concept
from featureuse.features.formula import Parsed
from featureuse.features.inputs import Inputs, Rows
from featureuse.features.options import Examples, Formula, Rating
from featureuse.features.presence import Presence
from featureuse.features.recipe import Recipe
from featureuse.features.scorers import scorer_named
from featureuse.storage.cache import Store
from featureuse.storage.settings import Feature, Settings
from featureuse.study.by_example import learnt
from featureuse.study.columns import Computed, Origin, cached
from featureuse.study.dataset import Dataset
from featureuse.study.embeddings import Embeddings
from featureuse.study.naming import names_in

VALUE_COLUMNS = {str: "word", bytes: "bytes", float: "number"}  # a Parquet column holds one type


def recipe_of(dataset: Dataset, feature: Feature) -> Recipe:
    return Recipe.checked(scorer_named(feature.scorer or ""), feature.options, "mask" in dataset.listings)


def kind_of(dataset: Dataset, feature: Feature) -> str | None:
    """None where its values decide."""
    return feature.kind or (recipe_of(dataset, feature).kind if feature.scorer else dataset.kinds.get(feature.name))


def inputs_of(dataset: Dataset, recipe: Recipe, seed: int) -> Inputs:
    return recipe.inputs(Rows(dataset.files, dataset.frame, dataset.study.folder, seed))


@dataclass(frozen=True, eq=False)
class FeatureColumns:
    """Works out each feature's column once, on the `wanted` rows."""

    dataset: Dataset
    settings: Settings
    hashed: pd.DataFrame
    models: Mapping[str, Computed]
    wanted: Bools
    groups: Callable[[], pd.Series]
    concepts: dict[str, Concept | Presence] = field(default_factory=dict)
    chances: dict[str, pd.Series] = field(default_factory=dict)  # of the same, by row
    _done: dict[str, Computed] = field(default_factory=dict)

    def of(self, feature: Feature, needed_by: tuple[str, ...] = ()) -> Computed:
        if feature.name in needed_by:
            raise InputError(f"The formula of '{feature.name}' depends on itself. Remove that reference.")
        if feature not in self.settings.features:  # a preview
            return self._column(feature, needed_by)
        if feature.name not in self._done:
            self._done[feature.name] = self._column(feature, needed_by)
        return self._done[feature.name]

    def _column(self, feature: Feature, needed_by: tuple[str, ...]) -> Computed:
        dataset, name = self.dataset, feature.name
        if feature.scorer is None:
            if not dataset.has(name) and name not in dataset.joined.conflicts:
                raise InputError(f"It is waiting for the column '{name}'. Add its table, or remove the feature.")
            return Computed.complete(dataset.column(name).to_frame(name))
        if name in dataset.frame or any(name in model.values for model in self.models.values()):
            raise InputError(f"The study already has a column '{name}'. Remove this feature, and add it again.")
        recipe = recipe_of(dataset, feature)
        for kind in recipe.needs:
            dataset.require(kind, names_in(dataset, self.settings).feature(name))
        match recipe.options:
            case Formula() as options:
                return self._formula(name, Parsed(options.formula), (*needed_by, name))
            case Examples() as options:
                return self._by_example(name, options)
            case Rating() as options:
                values = ratings.column(options, dataset.study.path(options.file), dataset.joined.ids)
            case _ if of_ids := recipe.scorer.of_ids:
                values = of_ids(dataset.joined.ids, dataset.groups, self.settings.seed)
            case _:
                return self._measured(name, recipe)
        return Computed.complete(pd.DataFrame({name: values}))

    def _measured(self, name: str, recipe: Recipe) -> Computed:
        keys = "|" + pd.Series(inputs_of(self.dataset, recipe, self.settings.seed)[1], dtype="str")
        for kind in recipe.needs:
            keys = self.hashed[kind] + keys
        store = Store(self.dataset.study.folder, recipe.key)
        rows, problems, pending = cached(store, keys, self.wanted)
        parts = [rows[column].astype(object) for column in VALUE_COLUMNS.values() if column in rows]
        values = reduce(lambda a, b: a.where(a.notna(), b), parts, pd.Series(np.nan, rows.index, object))
        column = recipe.finished(values).to_frame(name)
        return Computed(
            column, problems, pending, store, keys, origin=Origin(recipe.estimated or bool(recipe.scorer.estimates))
        )

    def _formula(self, name: str, formula: Parsed, needed_by: tuple[str, ...]) -> Computed:
        scored = {feature.name: feature for feature in self.settings.features if feature.scorer}
        scores = [column for part in self.models.values() for column in part.values]
        known = [*self.dataset.frame, *(other for other in scored if other != name), *scores]
        if name not in formula.columns:
            try:
                formula.require(known)
            except InputError as error:
                saved = any(feature.name == name for feature in self.settings.features)
                raise InputError(f"It is waiting for a column. {error}" if saved else str(error)) from None
        parts = [self.of(scored[column], needed_by) for column in formula.columns if column in scored]
        for model, part in self.models.items():
            if set(formula.columns) & set(part.values):
                parts.append(replace(part, origin=Origin(models=frozenset([model]))))
        values = formula.values(pd.concat([self.dataset.frame, *(part.values for part in parts)], axis=1))
        return replace(
            Computed.complete(values.to_frame(name)),
            pending=reduce(or_, (part.pending for part in parts), np.zeros(len(values), bool)),
            origin=reduce(or_, (part.origin for part in parts), Origin()),
        )

    def _by_example(self, name: str, options: Examples) -> Computed:
        ids, groups = self.dataset.joined.ids, self.groups()
        marked = ids.isin([*options.positives, *options.negatives]).to_numpy()
        wanted = (self.wanted | marked) & self.dataset.files["image"].notna().to_numpy()
        embeddings = Embeddings(self.dataset.study.folder, self.hashed["image"], options.backbone, options.parts)
        state = embeddings.state(wanted)
        if state.pending.any():
            return replace(state, values=pd.DataFrame({name: np.nan}, ids.index), origin=Origin(True))
        concept, values, self.chances[name] = learnt(options, embeddings, wanted, ids, groups)
        self.concepts[name] = concept
        origin = Origin(True, check=concept.check)
        return replace(state, values=values.to_frame(name), notes=[concept.summary()], origin=origin)
