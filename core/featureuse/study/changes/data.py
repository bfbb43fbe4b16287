"""Adding tables, data sets and images to a study, with proposals for what they hold."""

import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from featureuse._base.errors import InputError, unknown
from featureuse.data import dicom, folders, proposals
from featureuse.data.cells import as_text
from featureuse.data.edits import ColumnEdit
from featureuse.data.kinds import read_column
from featureuse.data.layouts import recognise
from featureuse.data.tables import is_table, read_table
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Data, TableFile
from featureuse.study.dataset import Dataset, load_dataset, table_of


def add_data(study: StudyFolder, path: Path, id_column: str | None = None, header: bool | None = None) -> bool:
    """A table or a data set. Returns whether it is new: one that the study has already stays as it is."""
    is_new = all(file.path != study.stored(path) for file in study.settings().data.tables)
    if is_new and is_table(path) and not path.is_dir():
        _add_table(study, path, header)
    elif is_new:
        _add_data_set(study, path)
    if id_column:
        set_id(study, study.stored(path), id_column)
    return is_new


def set_id(study: StudyFolder, path: str, column: str | None) -> None:
    with study.editing() as settings:
        for file in (file for file in settings.data.tables if file.path == path):
            if column is not None and column not in (frame := table_of(study, file).frame):
                raise unknown("column", column, frame.columns)
            file.id = column


def _add_table(study: StudyFolder, path: Path, header: bool | None = None) -> None:
    """Propose its id and, while there are none, the label and the group."""
    new = TableFile(path=study.stored(path), header=header)
    frame = table_of(study, new).frame
    with study.editing() as settings:
        data = settings.data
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


def _propose_images(study: StudyFolder, data: Data, base: Path) -> None:
    """Where a column holds the paths of files that exist."""
    frame = table_of(study, data.tables[0]).frame
    for name in proposals.id_columns(frame):
        if folder := folders.folder_of_paths(frame[name], base):
            data.images, data.image_column = study.stored(folder), None if name == data.tables[0].id else name
            return


def _propose_columns(dataset: Dataset, data: Data) -> None:
    if dataset.image_files is not None and dataset.image_files["header"].notna().any():
        _propose_patients(dataset, data)
    had_label = bool(data.label) and all(map(dataset.has, data.label))
    data.label = data.label if had_label else proposals.propose_label(dataset.frame) or data.label
    had_group = data.group is None or dataset.has(data.group)
    if data.label and not (had_label and had_group):
        data.group = (had_group and data.group) or next(iter(group_candidates(load_dataset(dataset.study, data))), None)


def group_candidates(dataset: Dataset) -> list[str]:
    return proposals.group_columns(dataset.frame, dataset.labels.codes, dataset.data.label)


def remove_table(study: StudyFolder, path: str) -> None:
    """What was chosen from its columns stays, and waits for them."""
    with study.editing() as settings:
        settings.data.tables = [file for file in settings.data.tables if file.path != path]


def _add_data_set(study: StudyFolder, root: Path) -> None:
    """A folder or an array file, with whatever it holds: labels, images and masks."""
    files = folders.find_images(root)
    layout = recognise(root)
    assert layout  # any folder may be one of classes
    tables = [file for file in root.glob("*") if is_table(file) and file.suffix != ".txt"]
    table = TableFile(path=study.stored(root), id="id", layout=layout.name)
    if layout.name in ("folders", "dicom"):
        table = _table_of_images(study, sorted(tables), files["id"]) or table
    frame = table_of(study, table).frame
    whole = table.layout in ("folders", "dicom", "arrays")
    images, masks = (root, None) if whole else folders.propose_folders(root, files, as_text(frame[table.id]))
    with study.editing() as settings:
        data = settings.data
        data.tables = [*data.tables, table]
        known = images is not None and data.images == study.stored(images)  # it is added again, and keeps all choices
        if not known:
            data.images, data.masks = (study.stored(folder) if folder else None for folder in (images, masks))
        if table.layout and not (known and data.label):
            data.label = [name for name in frame if re.fullmatch(layout.label, name)]
            data.group = next((name for name in layout.group if name in frame), None)
        _propose_columns(load_dataset(study, data), data)


def _table_of_images(study: StudyFolder, tables: list[Path], ids: pd.Series) -> TableFile | None:
    """Of those that name these images, the one with a label, and then the one that names most."""
    ranked = []
    for path in tables:
        try:
            frame = read_table(path).frame
        except InputError:
            if len(tables) == 1:
                raise
            continue
        name, shared = proposals.propose_id(frame, ids)
        if shared:
            ranked.append(((bool(proposals.propose_label(frame)), shared), TableFile(path=study.stored(path), id=name)))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _propose_patients(dataset: Dataset, data: Data) -> None:
    """A table's own `patient_id` has the same name, and is as good. One id for everybody was put there to hide them."""
    with suppress(InputError):  # the page shows why the tables do not join
        if not data.group and dicom.PATIENT_ID in dataset.frame and dataset.frame[dicom.PATIENT_ID].nunique() > 1:
            data.group = dicom.PATIENT_ID


def set_images(study: StudyFolder, folder: Path) -> None:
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
        if found["header"].notna().any():
            _propose_patients(load_dataset(study, data), data)


def edit_column(study: StudyFolder, name: str, edit: ColumnEdit) -> None:
    with study.editing() as settings:
        values = edit.applied(load_dataset(study, settings.data).unedited.frame[name])
        read_column(values, edit.kind)
        others = {column: saved for column, saved in settings.data.columns.items() if column != name}
        settings.data.columns = others if edit == ColumnEdit() else {**others, name: edit}
        for feature in (feature for feature in settings.features if feature.name == name):
            feature.kind = None
