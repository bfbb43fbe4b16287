"""A study as it stands: one table with a row per sample, and what is still missing from it."""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools
from featureuse._base.errors import InputError, listing, unknown
from featureuse._base.files import value_hash
from featureuse.data.filters import Filter
from featureuse.data.findings import labels_covered
from featureuse.data.join import unmatched
from featureuse.data.kinds import Column, read_column
from featureuse.data.names import Names
from featureuse.data.proposals import labels_meant
from featureuse.features.options import PATH_OPTIONS
from featureuse.models.performance import Performance, ScoreByScore, assess
from featureuse.storage import cache, hashes
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Feature, Model, Settings
from featureuse.study import columns, duplicates
from featureuse.study.columns import Computed
from featureuse.study.dataset import Dataset, load_dataset
from featureuse.study.features import FeatureColumns, recipe_of
from featureuse.study.naming import names_in


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A model or a feature with a mistake in it holds its error, and does not stop the others."""

    dataset: Dataset
    settings: Settings

    @property
    def study(self) -> StudyFolder:
        return self.dataset.study

    @cached_property
    def hashed(self) -> pd.DataFrame:
        return columns.file_keys(self.dataset)

    def held_out(self, model: Model) -> Bools:
        """The labelled rows that the model was not trained on."""
        rows = (self.dataset.labels.codes >= 0) & ~columns.training_rows(self.dataset, model)
        if not rows.any():
            raise InputError(f"'{model.name}' was trained on every labelled row. Add data that it has not seen.")
        return rows

    @cached_property
    def models(self) -> dict[str, Computed | InputError]:
        result: dict[str, Computed | InputError] = {}
        for model in self.settings.models:
            try:
                wanted = self.held_out(model)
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
        feature = next((one for one in self.settings.features if one.name == name), Feature(name=name))
        return read_column(self.feature(name).values[name], self.kind_of(feature))

    def labels_meant(self, model: str, target: str) -> list[str]:
        """Those that a model's score for this class stands for."""
        names, given = self.dataset.labels.names, self.settings.model(model).stands_for.get(target)
        return labels_covered(given, names) if given else labels_meant(target, names)

    @cached_property
    def names(self) -> Names:
        return names_in(self.dataset, self.settings)

    def runs(self, model: Model) -> bool:
        """Whether it can score new images here."""
        return all(
            one.network for one in (map(self.settings.model, model.ensemble.members) if model.ensemble else [model])
        )

    def sources_of(self, model: Model) -> list[Model]:
        """The model, and those that it was made from."""
        earlier = self.settings.models[: self.settings.models.index(model)]
        names = model.ensemble.members if model.ensemble else [model.derived_from]
        return [model, *(source for one in earlier if one.name in names for source in self.sources_of(one))]

    @cached_property
    def _images(self) -> pd.Series:
        """The hash of each labelled row's image."""
        return self.hashed["image"].where((self.dataset.labels.codes >= 0) & self.dataset.files["image"].notna(), "")

    @cached_property
    def duplicate_images(self) -> pd.DataFrame:
        return duplicates.duplicate_images(
            self.dataset.joined.ids, self.dataset.label_text, self._images.mask(self._images == "")
        )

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
        trains_on_others = any(one.kind == "debias" and one.options.get("column") for one in self.settings.analyses)
        wanted = self.dataset.labels.codes >= 0 if trains_on_others else self.rows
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

    def kind_of(self, feature: Feature) -> str | None:
        """None where its values decide."""
        return feature.kind or (
            recipe_of(self.dataset, feature).kind if feature.scorer else self.dataset.kinds.get(feature.name)
        )

    def title_of(self, feature: Feature) -> str:
        return self.names.feature(feature.name)

    @property
    def errors(self) -> dict[str, str]:
        parts = [*self.models.items(), *self.features.items()]
        return {name: str(part) for name, part in parts if isinstance(part, InputError)}

    @cached_property
    def pending(self) -> bool:
        return bool(self.pending_rows.any())

    @property
    def pending_rows(self) -> Bools:
        # Identical images show only once all are hashed.
        unhashed = (
            (self.dataset.labels.codes >= 0) & self.hashed.isna().any(axis=1).to_numpy() if self._in_use else self.rows
        )
        return np.logical_or.reduce([unhashed, *(part.pending for _, part in self._computed)])

    @property
    def _in_use(self) -> bool:
        return bool(self.rows.any() or (self.settings.analyses and self.settings.data.label))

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

    def rows_with_images(self, ids: Sequence[str]) -> list[int]:
        files = self.dataset.files.dropna(subset="image")
        rows = dict(zip(files["id"], files.index, strict=True))
        for name in ids:
            if name not in rows:
                raise unknown("image", name, files["id"].head(2000))
        return [rows[name] for name in ids]

    @property
    def feature_names(self) -> list[str]:
        return list(_working(self.features))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The data and every computed column, on the rows that have a score."""
        added = [computed.values for _, computed in self._computed]
        table = pd.concat([self.dataset.frame, *added], axis=1)
        return table.loc[self.rows, ~table.columns.duplicated(keep="last")]

    @property
    def filters(self) -> list[Filter]:
        """Those that are in force."""
        return [condition for condition in self.settings.audit.filters if condition.column in self.table]

    @property
    def adjusted_for(self) -> list[str]:
        return [name for name in self.settings.audit.adjust_for if name in self.table]

    @property
    def waiting(self) -> list[str]:
        """In words, the filters and adjustments whose column is gone."""
        audit = self.settings.audit
        idle = {f"The filter {one}": one.column for one in audit.filters if one not in self.filters}
        idle |= {f"The adjustment for '{name}'": name for name in audit.adjust_for if name not in self.table}
        return [
            f"{what} is not applied: it is waiting for '{name}'. Bring that back, or remove it."
            for what, name in idle.items()
        ]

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

    @cached_property
    def performance(self) -> dict[str, Performance | ScoreByScore | str]:
        """Of each model whose scores are complete."""
        return self.performance_on(slice(None))

    def performance_on(self, rows: pd.Index | slice) -> dict[str, Performance | ScoreByScore | str]:
        kept = pd.Series(False, self.dataset.frame.index)
        kept[rows] = True
        return {
            model.name: assess(
                computed.values.where(kept, axis=0).set_axis(model.classes, axis=1),
                self.dataset.labels,
                model.stands_for,
            )
            for model in self.settings.models
            if isinstance(computed := self.models[model.name], Computed) and not computed.pending.any()
        }

    def performance_table(self, rows: pd.Index | slice = slice(None)) -> pd.DataFrame:
        parts = []
        whole_table = isinstance(rows, slice) or len(rows) == self.rows.sum()
        for name, found in (self.performance if whole_table else self.performance_on(rows)).items():
            if isinstance(found, Performance):
                whole = {"Samples": found.n, "Accuracy": found.accuracy, "Balanced accuracy": found.balanced_accuracy}
                parts.append(
                    pd.DataFrame({"Model": name, "Score": found.aucs.index, "AUC": found.aucs.to_numpy(), **whole})
                )
            elif isinstance(found, ScoreByScore):
                parts.append(pd.concat([pd.Series(name, found.table.index, name="Model"), found.table], axis=1))
        return pd.concat(parts or [pd.DataFrame()], ignore_index=True)

    def before_and_after(self, model: Model) -> str:
        """Its accuracy beside that of the model that it was made from, on the same rows. Empty until it has run."""
        pair = self.sources_of(model)[:2]
        if len(pair) < 2 or any(one.name not in self.performance for one in pair):
            return ""
        values = [_working(self.models)[one.name].values.set_axis(one.classes, axis=1) for one in pair]
        after, before = (
            assess(one.where(values[0].notna().all(axis=1), axis=0), self.dataset.labels, model.stands_for)
            for one in values
        )
        if not (isinstance(before, Performance) and isinstance(after, Performance)):
            return ""
        return (
            f"Accuracy went from {before.accuracy:.1%} to {after.accuracy:.1%}, and balanced accuracy from "
            f"{before.balanced_accuracy:.1%} to {after.balanced_accuracy:.1%}."
        )

    def unscored(self, model: Model, computed: Computed) -> pd.DataFrame:
        """For each label, the rows that the model should have a score for, and how many lack one."""
        rows = self.held_out(model)
        scored = pd.DataFrame({"the scores": computed.values.notna().all(axis=1)})
        return unmatched(scored[rows], self.dataset.label_text[rows])

    def training_note(self, model: Model) -> str:
        """The answer to "which rows was it trained on?", to be shown with the results."""
        training = model.trained_on
        if model.ensemble:
            members = " ".join(map(self.training_note, self.sources_of(model)[1:]))
            return f"'{model.name}' is the {model.ensemble.aggregate} of {listing(model.ensemble.members)}. {members}"
        if model.network and model.network.removed and training.also:
            return (
                f"'{model.name}' lacks a concept, and is tested apart from the {self.dataset.nouns.subject}s that it "
                "was found in."
            )
        if model.network and model.network.removed and len(sources := self.sources_of(model)) > 1:
            return (
                f"'{model.name}' lacks a concept that was found in some of these rows, which can flatter it. "
                f"{self.training_note(sources[1])}"
            )
        if training.also:
            before = self.training_note(self.sources_of(model)[1]) if len(self.sources_of(model)) > 1 else ""
            tested = self.held_out(model).sum()
            return (
                f"'{model.name}' was trained here, and is tested on the {tested:,} rows that were kept apart. {before}"
            ).strip()
        if training.rows == "none":
            return f"'{model.name}' was trained on none of these rows."
        if training.rows == "unknown":
            return (
                f"It is unknown which rows '{model.name}' was trained on. A model can behave differently on rows that "
                "it has seen, so its verdicts may not hold for new data."
            )
        trained = columns.training_rows(self.dataset, model)
        note = f"'{model.name}' was trained on the {trained.sum():,} rows where {training.column} is "
        note += f"{' or '.join(training.values)}. They are left out."
        if shared := int((self.groups[~trained].isin(self.groups[trained])).sum()):
            note += f" {shared:,} other rows share a group or an image with one of them, and are kept."
        return note


def frame_key(frame: pd.DataFrame) -> str:
    texts = {name: "str" for name in frame if frame[name].dtype == object}
    return value_hash(int(pd.util.hash_pandas_object(frame.astype(texts)).sum()), list(frame.columns))


def _working(parts: dict[str, Computed | InputError]) -> dict[str, Computed]:
    return {name: part for name, part in parts.items() if isinstance(part, Computed)}


def snapshot(study: StudyFolder) -> Snapshot:
    """The same object as before while no setting, file or cached value has changed."""
    settings = study.settings()
    files = [
        str(file)
        for model in settings.models
        if model.network
        for file in columns.located(study, model.network).contents()
    ]
    files += [model.scores.table.path for model in settings.models if model.scores and model.scores.table]
    files += [str(one.options[key]) for one in settings.features for key in PATH_OPTIONS if key in one.options]
    stamps = (*(hashes.stamp(study.path(file)) for file in files), *cache.parts(study.folder))
    return _snapshot(load_dataset(study, settings.data), settings.model_dump_json(), stamps)


@lru_cache(maxsize=4)
def _snapshot(dataset: Dataset, settings: str, stamps: tuple[str, ...]) -> Snapshot:
    return Snapshot(dataset, Settings.model_validate_json(settings))
