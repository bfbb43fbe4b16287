"""A study's data: its tables joined, and each row's label and files."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import pandas as pd

from featureuse._base.errors import InputError, listing
from featureuse._base.files import value_hash
from featureuse.data import dicom, folders, grey_sets, modalities
from featureuse.data.cells import as_text, without_placeholders
from featureuse.data.grey import GreyRange
from featureuse.data.join import Joined, join, table_names, unmatched
from featureuse.data.labels import Labels, about_unlabelled, read_labels
from featureuse.data.layouts import LAYOUTS
from featureuse.data.modalities import ANY, MODALITIES, Modality
from featureuse.data.names import Nouns
from featureuse.data.tables import Table, read_table
from featureuse.storage.folder import StudyFolder
from featureuse.storage.hashes import stamp
from featureuse.storage.listings import LISTINGS
from featureuse.storage.settings import Data, TableFile

FILE_KINDS = {"image": "images", "mask": "masks"}  # what scorers call a file: the key of its folder
NAMES_READ = 200  # labels or DICOM headers, to tell the modality


def table_of(study: StudyFolder, file: TableFile) -> Table:
    return _table(study.path(file.path), file.header, file.layout, _stamp(study, file))


def files_behind(study: StudyFolder, file: TableFile) -> list[Path]:
    path = study.path(file.path)
    return LAYOUTS.pick(file.layout).reader.sources(path) if file.layout else [path]


def _stamp(study: StudyFolder, file: TableFile) -> str:
    with suppress(InputError):  # reading the table says what is wrong
        return "".join(map(stamp, files_behind(study, file)))
    return ""


@lru_cache(maxsize=16)
def _table(path: Path, header: bool | None, layout: str | None, stamp: str) -> Table:
    if layout is None:
        return read_table(path, header=header)
    known = LAYOUTS.pick(layout)
    if not known.reader.sources(path):
        raise InputError(f"The data set ({known.title}) is no longer at '{path}'. Put it back, or add it again.")
    return Table(path.stem, known.reader.table(path), [f"Recognised as: {known.title}."])


def names_of(data: Data) -> list[str]:
    return table_names([Path(file.path).stem for file in data.tables])


@dataclass(frozen=True, eq=False)
class Dataset:
    """Each part is worked out when it is first needed, so that a mistake in one does not hide the others."""

    study: StudyFolder
    data: Data
    listings: dict[str, pd.DataFrame | InputError]
    stamp: str  # changes with its settings, and with any of its files

    @cached_property
    def _tables(self) -> Joined:
        if not self.data.tables:
            raise InputError("The study has no table yet. Add one with a row per sample and its true label.")
        tables = [
            Table(name, table_of(self.study, file).frame)
            for name, file in zip(names_of(self.data), self.data.tables, strict=True)
        ]
        return join(tables, [file.id for file in self.data.tables], self.data.prefer)

    @cached_property
    def unedited(self) -> Joined:
        """The tables, and what the images' DICOM headers add."""
        tables, listed = self._tables, self.listings.get("image")
        if not (isinstance(listed, pd.DataFrame) and listed["header"].notna().any()):
            return tables
        if isinstance(images := self.found["image"], InputError):
            return tables
        fields = dicom.header_table(images).rename(
            columns=lambda name: f"dicom_{name}" if name in tables.frame else name
        )
        return replace(tables, frame=tables.frame.join(fields.drop(columns=tables.frame.columns, errors="ignore")))

    @cached_property
    def image_files(self) -> pd.DataFrame | None:
        """All that the image folder holds, in the study's grey range."""
        if not isinstance(files := self.listings.get("image"), pd.DataFrame):
            return None
        return grey_sets.with_chosen_range(files, GreyRange(*self.data.grey_range)) if self.data.grey_range else files

    @cached_property
    def image_warnings(self) -> list[str]:
        return [] if self.image_files is None else folders.doubts_about(self.image_files)

    @cached_property
    def edited(self) -> Joined:
        frame = self.unedited.frame.copy(deep=False)
        for name, edit in self.data.columns.items():
            if name in frame:
                frame[name] = edit.applied(frame[name])
        return replace(self.unedited, frame=frame)

    @cached_property
    def joined(self) -> Joined:
        with suppress(InputError):  # `labels` says what is wrong with their columns
            return self.edited.with_labels_settled(self.data.label, self.data.blank_labels, self.data.uncertain_labels)
        return self.edited

    @property
    def kinds(self) -> dict[str, str]:
        """Those that the user chose."""
        return {name: edit.kind for name, edit in self.data.columns.items() if edit.kind and name in self.frame}

    @property
    def frame(self) -> pd.DataFrame:
        return self.joined.frame

    def has(self, name: str) -> bool:
        with suppress(InputError):
            return bool(self.joined.resolve(name))
        return False

    def column(self, name: str) -> pd.Series:
        return self.frame[self.joined.resolve(name)]

    @cached_property
    def labels(self) -> Labels:
        if not self.data.label:
            raise InputError("No label is chosen. Choose the column that holds the true class.")
        return read_labels(self.frame, [self.joined.resolve(name) for name in self.data.label], self.kinds)

    @property
    def label_warning(self) -> str:
        """Empty unless many rows of the label's table have none, or another table contradicts it."""
        names = list(map(self.joined.resolve, self.data.label))
        disputes = [
            f"The tables disagree on '{column}' in {conflict.rows:,} rows, and the label follows '{table}'. Say which "
            "is right under Data and models, or with `prefer`."
            for column, conflict in self.joined.conflicts.items()
            for table in conflict.tables
            if f"{table}:{column}" in names and self.data.prefer.get(column) != table
        ]
        return " ".join([*disputes[:1], about_unlabelled(self.labels, self.joined.listed(names[0]))]).strip()

    @cached_property
    def modality(self) -> Modality | None:
        """The user's answer, or else what the data suggests. None where it does not tell."""
        if self.data.modality:
            return MODALITIES[self.data.modality]
        if found := modalities.by_layout([file.layout for file in self.data.tables]):
            return found
        names: list[str] = []
        with suppress(InputError):
            names += [*self.frame.columns, *self.joined.ids.dropna().head(1)]
            names += self.labels.findings[:NAMES_READ]
        if (found := modalities.by_names(names)) or self.image_files is None:
            return found
        headers = dicom.header_table(self.image_files.head(NAMES_READ))
        return modalities.by_dicom(headers.get("modality", pd.Series()).dropna())

    @property
    def nouns(self) -> Nouns:
        return (self.modality or ANY).nouns

    @property
    def has_outlines(self) -> bool:
        return "mask" in self.listings or (self.modality or ANY).finds_outlines

    @cached_property
    def label_text(self) -> pd.Series:
        return self.labels.text()

    @cached_property
    def groups(self) -> pd.Series:
        return without_placeholders(self.column(self.data.group)) if self.data.group else self.joined.ids

    @cached_property
    def found(self) -> dict[str, pd.DataFrame | InputError]:
        """For each chosen folder, every row's file in it, or what is wrong with the folder."""
        found: dict[str, pd.DataFrame | InputError] = {}
        images = pd.DataFrame({"id": self._tables.ids, "path": None})
        for kind, files in self.listings.items():
            try:
                if isinstance(files, InputError):
                    found[kind] = files
                elif kind == "image":
                    found[kind] = picked = self._images(folders.without_masks(self.image_files))
                    images = picked.assign(id=picked["id"].fillna(self._tables.ids))
                else:
                    found[kind] = folders.masks_of(images, files, self.study.path(getattr(self.data, FILE_KINDS[kind])))
            except InputError as error:
                found[kind] = error
        return found

    def require(self, kind: str, user: str) -> None:
        if kind not in self.found:
            raise InputError(f"'{user}' needs a folder of {FILE_KINDS[kind]}. Choose one under Data and models.")
        if isinstance(error := self.found[kind], InputError):
            raise error

    @cached_property
    def files(self) -> pd.DataFrame:
        """`id`, and for each kind of file its path (`image`) and stamp (`image_stamp`)."""
        files = pd.DataFrame({"id": self.joined.ids})
        for kind in FILE_KINDS:
            picked = self.found.get(kind)
            if not isinstance(picked, pd.DataFrame):
                picked = pd.DataFrame(index=files.index, columns=["path", "stamp"], dtype="str")
            files[kind], files[f"{kind}_stamp"] = picked["path"], f"{kind}|" + picked["stamp"]
        return files

    def _images(self, found: pd.DataFrame) -> pd.DataFrame:
        tables, column = self._tables, self.data.image_column
        names = as_text(tables.frame[tables.resolve(column)]) if column else tables.ids
        picked = folders.pick(found, names)
        if picked["path"].isna().all():
            raise InputError(
                f"No image ({listing(found['id'].head(2))}) is named after an id of the table "
                f"({listing(names.head(2))}). Choose another folder, or the id column that names the images."
            )
        return picked

    def unmatched(self) -> pd.DataFrame:
        """For each label, its rows and how many of them each table and folder lacks."""
        present = self.joined.present.assign(**{FILE_KINDS[kind]: self.files[kind].notna() for kind in self.listings})
        return unmatched(present, self.label_text)


_loaded: dict[str, Dataset] = {}


def listings_of(study: StudyFolder, data: Data) -> tuple[dict[str, pd.DataFrame | InputError], str]:
    """Of its folders; and the stamp of a `Dataset`."""
    listings: dict[str, pd.DataFrame | InputError] = {}
    stamps = [_stamp(study, file) for file in data.tables]
    for kind, key in FILE_KINDS.items():
        if stored := getattr(data, key):
            found = LISTINGS.of(study.path(stored), key)
            listings[kind] = found.files
            stamps.append(found.stamp)
    return listings, value_hash(str(study.folder), data.model_dump(), stamps)


def load_dataset(study: StudyFolder, data: Data) -> Dataset:
    """The same object as before while no setting and no file has changed."""
    listings, key = listings_of(study, data)
    dataset = _loaded.get(key) or Dataset(study, data.model_copy(deep=True), listings, key)
    _loaded[key] = dataset
    for old in list(_loaded)[:-4]:
        _loaded.pop(old, None)
    return dataset
