"""Changes to a study that come with proposals: adding data or a feature."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from featureuse._base.errors import InputError
from featureuse._base.files import value_hash, write_bytes
from featureuse.data import folders, proposals
from featureuse.data.cells import as_text
from featureuse.data.edits import ColumnEdit
from featureuse.data.kinds import read_column
from featureuse.data.layouts import recognise
from featureuse.data.tables import TABLE_SUFFIXES, read_table
from featureuse.features.ratings import read_ratings
from featureuse.features.scorers import FAMILIES, SCORERS
from featureuse.study.dataset import Dataset, load_dataset, table_of
from featureuse.study.folder import Study
from featureuse.study.settings import Data, Feature, Settings, TableFile


def add_table(study: Study, path: Path, header: bool | None = None) -> None:
    """Propose its id and, while there are none, the label and the group."""
    new = TableFile(path=study.stored(path), header=header)
    frame = table_of(study, new).frame
    with study.editing() as settings:
        data = settings.data
        if any(file.path == new.path for file in data.tables):
            raise InputError(f"'{path.name}' is already one of the tables.")
        data.tables = [*data.tables, new]
        if len(data.tables) <= 2:
            proposed = proposals.propose_ids([table_of(study, file).frame for file in data.tables])
            for file, name in zip(data.tables, proposed, strict=True):
                file.id = name or file.id
        else:
            new.id = proposals.propose_id(frame, table_of(study, data.tables[0]).frame.get(data.tables[0].id))[0]
        if not data.images and len(data.tables) == 1:
            _propose_images(study, data, path.parent)
        with suppress(InputError):  # the page shows why the tables do not join
            _propose_columns(load_dataset(study, data), data)


def _propose_images(study: Study, data: Data, base: Path) -> None:
    """Where a column holds the paths of files that exist."""
    frame = table_of(study, data.tables[0]).frame
    for name in proposals.id_columns(frame):
        if folder := folders.folder_of_paths(frame[name], base):
            data.images, data.image_column = study.stored(folder), None if name == data.tables[0].id else name
            return


def _propose_columns(dataset: Dataset, data: Data) -> None:
    had_label = bool(data.label)
    data.label = data.label or proposals.propose_label(dataset.frame)
    if data.label and not had_label:
        data.group = data.group or next(iter(group_candidates(load_dataset(dataset.study, data))), None)


def group_candidates(dataset: Dataset) -> list[str]:
    return proposals.group_columns(dataset.frame, dataset.labels.codes, dataset.data.label)


def remove_table(study: Study, index: int) -> None:
    """What was chosen from its columns goes with it."""
    with study.editing() as settings:
        data = settings.data
        data.tables = [file for position, file in enumerate(data.tables) if position != index]
        try:
            columns = {name for file in data.tables for name in table_of(study, file).frame}
        except InputError:
            return
        data.label = [name for name in data.label if name in columns]
        data.group = data.group if data.group in columns else None
        data.image_column = data.image_column if data.image_column in columns else None
        keep_features(settings, [one for one in settings.features if one.scorer or one.name in columns])
        settings.audit.filters = [one for one in settings.audit.filters if one.column in columns]


def add_data_set(study: Study, root: Path) -> None:
    """A folder or an array file, with whatever it holds: labels, images and masks."""
    files = folders.find_images(root)
    layout = recognise(root)
    assert layout  # any folder may be one of classes
    tables = [file for file in root.glob("*") if file.suffix.lower() in TABLE_SUFFIXES and file.suffix != ".txt"]
    table = TableFile(path=study.stored(root), id="id", layout=layout.name)
    if layout.name == "folders" and len(tables) == 1:
        name, shared = proposals.propose_id(read_table(tables[0]).frame, files["id"])
        table = TableFile(path=study.stored(tables[0]), id=name) if shared else table
    frame = table_of(study, table).frame
    whole = table.layout in ("folders", "arrays")
    images, masks = (root, None) if whole else folders.propose_folders(root, files, as_text(frame[table.id]))
    with study.editing() as settings:
        data = settings.data
        data.tables = [*data.tables, table]
        data.images, data.masks = (study.stored(one) if one else None for one in (images, masks))
        if table.layout:
            data.label = [name for name in frame if re.fullmatch(layout.label, name)]
            data.group = next((name for name in layout.group if name in frame), None)
        _propose_columns(load_dataset(study, data), data)


def set_images(study: Study, folder: Path) -> None:
    """Finds the column that names these images. With one table, that becomes its id."""
    found = folders.find_images(folder)
    with study.editing() as settings:
        data = settings.data
        data.images, data.image_column = study.stored(folder), None
        if len(data.tables) == 1:
            name, shared = proposals.propose_id(table_of(study, data.tables[0]).frame, found["id"])
            data.tables[0].id = name if shared else data.tables[0].id
        elif isinstance((dataset := load_dataset(study, data)).found["image"], InputError):
            name, shared = proposals.propose_id(dataset.frame, found["id"])
            data.image_column = name if shared else None


def edit_column(study: Study, name: str, edit: ColumnEdit) -> None:
    with study.editing() as settings:
        values = edit.applied(load_dataset(study, settings.data).unedited.frame[name])
        read_column(values, edit.kind)
        others = {column: one for column, one in settings.data.columns.items() if column != name}
        settings.data.columns = others if edit == ColumnEdit() else {**others, name: edit}
        for feature in (one for one in settings.features if one.name == name):
            feature.kind = None


def scorer_feature(dataset: Dataset, scorer: str) -> Feature:
    name = f"{scorer}_measured" if scorer in dataset.frame else scorer
    return Feature(name=name, scorer=scorer, role=FAMILIES[SCORERS[scorer].family])


def keep_features(settings: Settings, features: list[Feature]) -> None:
    """A feature that is dropped is no longer adjusted for or filtered on, unless it is a column of the data."""
    dropped = {one.name for one in settings.features} - {one.name for one in features}
    computed = {one.name for one in settings.features if one.scorer}
    settings.features = features
    settings.audit.adjust_for = [name for name in settings.audit.adjust_for if name not in dropped]
    settings.audit.filters = [one for one in settings.audit.filters if one.column not in dropped & computed]


def put_feature(study: Study, feature: Feature, replacing: str | None = None) -> None:
    with study.editing() as settings:
        taken = {*load_dataset(study, settings.data).frame, *(one.name for one in settings.features)}
        if not feature.name:
            raise InputError("Give the feature a name.")
        if feature.name != replacing and feature.name in taken:
            raise InputError(f"There is already a column or a feature named '{feature.name}'. Choose another name.")
        features = [feature if one.name == replacing else one for one in settings.features]
        keep_features(settings, features if feature in features else [*features, feature])


def feature_from_examples(study: Study, name: str, positives: list[str], negatives: list[str]) -> str:
    """Returns its name, which is made unique."""
    taken = {one.name for one in study.settings().features}
    name = next(one for number in count(1) if (one := f"{name} ({number})" if number > 1 else name) not in taken)
    put_feature(study, Feature(name=name, scorer="examples", options={"positives": positives, "negatives": negatives}))
    return name


def mark_examples(study: Study, name: str, marks: Mapping[str, bool | None]) -> None:
    """Whether each image shows the concept. None takes a mark back."""
    with study.editing() as settings:
        for options in (one.options for one in settings.features if one.name == name):
            for key, side in (("positives", True), ("negatives", False)):
                kept = [one for one in options.get(key, []) if one not in marks]
                options[key] = kept + [one for one, mark in marks.items() if mark is side]


def rate(study: Study, file: str, levels: Mapping[str, str | None]) -> None:
    """None takes a rating back."""
    with study.editing():  # for its lock
        ratings = {**read_ratings(study.path(file)), **levels}
        kept = {name: level for name, level in ratings.items() if level is not None}
        write_bytes(study.path(file), json.dumps(kept, indent=1).encode())


def ratings_file(name: str) -> str:
    """It outlives its feature, so that one added again under this name has its ratings back."""
    return f"files/ratings/{value_hash(name)[:12]}.json"
