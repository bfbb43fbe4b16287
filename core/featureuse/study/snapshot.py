"""A study as it stands: one table with a row per sample, and what is still missing from it."""

import traceback
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools
from featureuse._base.errors import InputError, unknown
from featureuse._base.files import value_hash
from featureuse.data.kinds import Column, read_column
from featureuse.data.names import Names
from featureuse.data.scores import Score
from featureuse.evaluation.meaning import ModelScores
from featureuse.evaluation.performance import Measured, performance_of
from featureuse.features.options import PATH_OPTIONS
from featureuse.storage import cache, hashes
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Model, Settings
from featureuse.study import columns, duplicates
from featureuse.study.columns import Computed
from featureuse.study.dataset import Dataset, load_dataset
from featureuse.study.decision import Decisions, decisions_of
from featureuse.study.features import FeatureColumns, kind_of
from featureuse.study.naming import names_in
from featureuse.study.training_rows import held_out


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A model or a feature with a mistake in it holds its error, and does not stop the others."""

    dataset: Dataset
    settings: Settings
    stamp: str = ""  # changes with any setting, input file or cached value

    @property
    def study(self) -> StudyFolder:
        return self.dataset.study

    @cached_property
    def hashed(self) -> pd.DataFrame:
        return columns.file_keys(self.dataset)

    @cached_property
    def models(self) -> dict[str, Computed | InputError]:
        result: dict[str, Computed | InputError] = {}
        for model in self.settings.models:
            try:
                wanted = held_out(self.dataset, model)
                if model.scores:
                    computed = columns.score_columns(self.dataset, model, model.scores)
                elif model.ensemble:
                    computed = columns.ensemble_columns(model, model.ensemble, result)
                else:
                    computed = columns.network_columns(self.dataset, self.hashed, model, wanted, self.settings.seed)
                computed.values.loc[~wanted] = np.nan
                result[model.name] = computed
            except InputError as error:
                result[model.name] = error
        return result

    def feature(self, name: str) -> Computed:
        if name not in self.features:
            raise unknown("feature", name, self.features)
        if isinstance(part := self.features[name], InputError):
            raise part
        return part

    def column(self, name: str) -> Column:
        """A feature's values in every row, as its kind."""
        return read_column(self.feature(name).values[name], kind_of(self.dataset, self.settings.feature(name)))

    @cached_property
    def names(self) -> Names:
        return names_in(self.dataset, self.settings)

    @cached_property
    def duplicate_images(self) -> pd.DataFrame:
        dataset = self.dataset
        images = self.hashed["image"].where((dataset.labels.codes >= 0) & dataset.files["image"].notna())
        return duplicates.duplicate_images(dataset.joined.ids, dataset.label_text, images)

    @cached_property
    def groups(self) -> pd.Series:
        """A number for each row's lesion or patient, the same for identical images."""
        return duplicates.merged_groups(self.dataset.groups, self.duplicate_images)

    @cached_property
    def rows(self) -> Bools:
        """The rows that some model has, or will have, a score for. Only these need features."""
        rows = np.zeros(len(self.dataset.frame), bool)
        for computed in _working(self.models).values():
            rows |= computed.pending | computed.values.notna().any(axis=1).to_numpy()
        return rows

    @cached_property
    def feature_columns(self) -> FeatureColumns:
        # Retraining on a column's split may use rows that no model is tested on.
        trains_on_others = any(
            analysis.kind == "debias" and analysis.options.get("column") for analysis in self.settings.analyses
        )
        wanted = self.dataset.labels.codes >= 0 if trains_on_others or not self.settings.models else self.rows
        return FeatureColumns(
            self.dataset, self.settings, self.hashed, _working(self.models), wanted, lambda: self.groups
        )

    @cached_property
    def features(self) -> dict[str, Computed | InputError]:
        result: dict[str, Computed | InputError] = {}
        for feature in self.settings.features:
            try:
                result[feature.name] = self.feature_columns.of(feature)
            except InputError as error:
                result[feature.name] = error
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:  # it must not close the study
                traceback.print_exc()
                result[feature.name] = InputError(f"It cannot be worked out ({error}). Change or remove it.")
        return result

    @property
    def errors(self) -> dict[str, str]:
        parts = [*self.models.items(), *self.features.items()]
        return {name: str(part) for name, part in parts if isinstance(part, InputError)}

    @cached_property
    def pending(self) -> bool:
        return bool(self.pending_rows.any())

    @property
    def pending_rows(self) -> Bools:
        unhashed = self.rows
        if self.rows.any() or (self.settings.analyses and self.settings.data.label):
            # Identical images show only once all are hashed.
            unhashed = (self.dataset.labels.codes >= 0) & self.hashed.isna().any(axis=1).to_numpy()
        return np.logical_or.reduce([unhashed, *(part.pending for _, part in self._computed)])

    @cached_property
    def data_key(self) -> str:
        """Changes with any row's id, label, group, image or mask."""
        parts = self.hashed.assign(id=self.dataset.joined.ids, label=self.dataset.label_text, group=self.groups)
        return frame_key(parts[self.dataset.labels.codes >= 0])

    @property
    def _computed(self) -> list[tuple[str, Computed]]:
        return [*_working(self.models).items(), *_working(self.features).items()]

    @property
    def predictions(self) -> list[str]:
        working = _working(self.models)
        return [name for model in self.settings.models if model.name in working for name in model.tested_columns]

    @property
    def testable(self) -> bool:
        return bool(self.predictions and self.feature_names)

    @property
    def feature_names(self) -> list[str]:
        return list(_working(self.features))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The data and every computed column, on the rows that have a score."""
        added = [computed.values for _, computed in self._computed]
        table = pd.concat([self.dataset.frame, *added], axis=1)
        return table.loc[self.rows, ~table.columns.duplicated(keep="last")]

    @cached_property
    def problems(self) -> pd.DataFrame:
        """Each sample that lacks a value, and why."""
        rows = [
            (self.dataset.joined.ids[row], problem, name)
            for name, computed in self._computed
            for row, problem in computed.problems.items()
        ]
        frame = pd.DataFrame(rows, columns=["id", "problem", "missing"])
        return frame.groupby(["id", "problem"], as_index=False)["missing"].agg(", ".join)

    def scores_so_far(self, model: Model) -> ModelScores:
        if isinstance(part := self.models[model.name], InputError):
            raise part
        return self.read(model, part.values)

    def read(self, model: Model, values: pd.DataFrame) -> ModelScores:
        stands_for = {Score(model.name, name).column: labels for name, labels in model.stands_for.items()}
        scale = self.settings.known_scale(model)
        return ModelScores.read(values, self.dataset.labels, stands_for, scale, model.has_findings)

    @cached_property
    def scores(self) -> dict[str, ModelScores]:
        """Of each model that has run, with their meaning. No filter applies here."""
        complete = [name for name, part in _working(self.models).items() if not part.pending.any()]
        return {name: self.scores_so_far(self.settings.model(name)) for name in complete}

    @cached_property
    def decisions(self) -> dict[str, Decisions]:
        settings = self.settings
        return {
            name: decisions_of(settings.model(name), self.scores[name], settings, self.names) for name in self.scores
        }

    @cached_property
    def performance(self) -> dict[str, Measured]:
        return {
            name: performance_of(scores, next(iter(self.decisions[name].rules), None))
            for name, scores in self.scores.items()
        }


def frame_key(frame: pd.DataFrame) -> str:
    texts = {name: "str" for name in frame if frame[name].dtype == object}
    return value_hash(int(pd.util.hash_pandas_object(frame.astype(texts)).sum()), list(frame.columns))


def _working(parts: dict[str, Computed | InputError]) -> dict[str, Computed]:
    return {name: part for name, part in parts.items() if isinstance(part, Computed)}


def snapshot(study: StudyFolder) -> Snapshot:
    """The same object as before while no setting, file or cached value has changed."""
    settings = study.settings()
    return snapshot_of(load_dataset(study, settings.data), settings)


def snapshot_of(dataset: Dataset, settings: Settings) -> Snapshot:
    study = dataset.study
    files = [str(file) for network in settings.networks for file in network.with_paths(study.path).contents()]
    files += [table.path for table in settings.tables[len(settings.data.tables) :]]  # the dataset watches the others
    files += [
        str(feature.options[key]) for feature in settings.features for key in PATH_OPTIONS if key in feature.options
    ]
    stamps = (*(hashes.stamp(study.path(file)) for file in files), *cache.parts(study.folder))
    return _snapshot(dataset, settings.model_dump_json(), stamps)


@lru_cache(maxsize=4)
def _snapshot(dataset: Dataset, settings: str, stamps: tuple[str, ...]) -> Snapshot:
    return Snapshot(dataset, Settings.model_validate_json(settings), value_hash(dataset.stamp, settings, stamps))
