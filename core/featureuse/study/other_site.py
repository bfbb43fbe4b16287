"""The study's models and features on another site's images or table. It shares the study's cache."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from featureuse._base.cluster import Machine
from featureuse._base.errors import InputError, listing
from featureuse._base.progress import Progress
from featureuse.data import folders, proposals
from featureuse.data.join import Joined, join
from featureuse.data.labels import Labels
from featureuse.data.modalities import ANY
from featureuse.data.tables import Table
from featureuse.features.concepts import presence
from featureuse.features.options import Examples
from featureuse.features.presence import DOUBTFUL, Presence
from featureuse.storage.settings import Feature, Model, ScoreColumns, Settings, TableFile, Training
from featureuse.study.columns import Computed
from featureuse.study.compute import compute_columns
from featureuse.study.dataset import Dataset, listings_of, table_of
from featureuse.study.embeddings import Embeddings
from featureuse.study.features import recipe_of
from featureuse.study.snapshot import Snapshot, snapshot_of

ID, GROUP = "(id)", "(group)"


@dataclass(frozen=True, eq=False)
class _Unlabelled(Dataset):
    """Every row counts, and a folder of images needs no table."""

    @cached_property
    def _tables(self) -> Joined:
        if self.data.tables:
            return super()._tables
        return join([Table("images", folders.without_masks(self.image_files)[["id"]])], ["id"])

    @cached_property
    def labels(self) -> Labels:
        return Labels(np.zeros(len(self.frame), np.intp), ("all",), (), ())


def dataset_at(state: Snapshot, table: str | None, images: str | None, masks: str | None) -> Dataset:
    """Its columns are read as the study's are."""
    study, own = state.study, state.settings.data
    if not (table or images):
        raise InputError("Give the other site's images, a table of its scores and features, or both.")
    data = own.model_copy(deep=True, update={"tables": [], "prefer": {}, "images": images, "masks": masks})
    data.modality, data.image_column = (state.dataset.modality or ANY).name, None
    listings = listings_of(study, data)[0]
    for problem in (files for files in listings.values() if isinstance(files, InputError)):
        raise problem
    if table:
        frame = table_of(study, file := TableFile(path=table)).frame
        file.id = proposals.propose_id(
            frame, files["id"] if isinstance(files := listings.get("image"), pd.DataFrame) else None
        )[0]
        data.tables = [file]
    found = _Unlabelled(study, data, *listings_of(study, data))
    if images:
        found.require("image", "The forecast")
    return found


def _at_site(settings: Settings, site: Dataset) -> Settings:
    """A column of its table comes before a measurement. What was rated or marked by hand exists only here."""
    there = settings.model_copy(deep=True, update={"data": site.data, "analyses": []})
    there.data.group = settings.data.group if site.has(settings.data.group or "") else None
    there.models = [_model_at(model, site) for model in there.models]
    there.features = [
        Feature(name=feature.name) if site.has(feature.name) else feature
        for feature in there.features
        if site.has(feature.name) or feature.scorer not in ("rating", "examples")
    ]
    return there


def _model_at(model: Model, site: Dataset) -> Model:
    """Its scores may be in the table, under the names that the study gives them or read them from."""
    model.trained_on = Training(rows="none")
    for columns in (dict(zip(model.classes, model.columns, strict=True)), model.scores and model.scores.columns):
        if columns and all(map(site.has, columns.values())):
            return model.model_copy(update={"scores": ScoreColumns(columns=columns), "network": None, "ensemble": None})
    if model.scores:
        model.scores.table = None
    return model


def measured_at(state: Snapshot, site: Dataset, progress: Progress, machine: Machine) -> tuple[pd.DataFrame, list[str]]:
    """A row per sample with its scores, features and any labels; and warnings."""
    settings = _at_site(state.settings, site)
    there = compute_columns(state.study, progress, machine, lambda _: snapshot_of(site, settings))
    models = [part.values for part in there.models.values() if isinstance(part, Computed)]
    warnings = [
        f"'{model.name}' is left out. It needs {'the images there, or ' if model.network else ''}a table with the "
        f"columns {listing(model.scores.columns.values() if model.scores else model.columns)}."
        for model in state.settings.models
        if model.name in there.errors
    ]
    if not models:
        raise InputError(" ".join(warnings) or "The study has no model yet.")
    features = [there.feature(name).values for name in there.feature_names]
    for feature in state.settings.features if site.data.images else ():
        if feature.name in state.feature_columns.concepts and feature.name not in there.features:
            features.append(_by_example(state, there, feature, progress, machine))
    labels = {name: site.column(name) for name in settings.data.label if site.has(name)}
    values = pd.concat([pd.DataFrame({ID: site.joined.ids, GROUP: there.groups, **labels}), *models, *features], axis=1)
    if state.settings.data.group and not settings.data.group:
        warnings.append(f"The other site gives no '{state.settings.data.group}', so its rows are taken as independent.")
    if state.settings.data.masks and site.data.images and not site.data.masks:
        warnings.append("The other site has no masks, so what rests on an outline is measured in another way there.")
    if shared := int(there.hashed["image"][site.files["image"].notna()].isin(state.hashed["image"]).sum()):
        warnings.append(f"{shared:,} of its {len(values):,} images are in the study too.")
    return values.loc[:, ~values.columns.duplicated()], warnings


def _by_example(state: Snapshot, there: Snapshot, feature: Feature, progress: Progress, machine: Machine) -> pd.Series:
    """As it was learnt here."""
    options, concept = recipe_of(state.dataset, feature).options, state.feature_columns.concepts[feature.name]
    assert isinstance(options, Examples)
    store = Embeddings(state.study.folder, there.hashed["image"], options.backbone, options.parts)
    images = there.dataset.files["image"]
    store.compute(images, images.notna().to_numpy(), progress, machine)
    rows, embeddings = store.of(np.flatnonzero(images.notna()))
    values = concept.chances_of(embeddings.astype(np.float32))
    if isinstance(concept, Presence):
        values = np.select([values <= DOUBTFUL[0], values >= DOUBTFUL[1]], [0.0, 1.0], np.nan)
    elif options.found:
        values = presence(values)
    return pd.Series(values, rows, name=feature.name).reindex(images.index)
