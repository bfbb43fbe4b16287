"""A study as one ZIP file for a colleague. A file goes in only if it is known here as one that the study uses."""

import os
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from featureuse._base.errors import InputError
from featureuse._base.files import replacing
from featureuse.data import folders
from featureuse.data.export import csv_bytes
from featureuse.data.grey import MARK
from featureuse.data.images import files_of
from featureuse.models.spec import WEIGHT_SUFFIXES
from featureuse.report.content import finished
from featureuse.report.files import report_bytes
from featureuse.runner.records import records
from featureuse.storage.folder import SETTINGS_FILE, StudyFolder
from featureuse.storage.paths import stored_paths, with_paths
from featureuse.storage.settings import Settings
from featureuse.study.dataset import FILE_KINDS, files_behind
from featureuse.study.snapshot import Snapshot
from featureuse.study.tables import tables_of

PACKED = Path("files/packed")
# What analyses and raters wrote. An analysis can offer a model that the settings do not name yet.
MADE_HERE = ("models/*.safetensors", "models/rows-*.json", "concepts/*.safetensors", "ratings/*.json")
Entry = tuple[str, Path, Path]  # its part of the study, its place in the pack, and the file


@dataclass(frozen=True, eq=False)
class Pack:
    state: Snapshot
    images: bool

    @cached_property
    def listing(self) -> pd.DataFrame:
        """Beside these, a pack has only the settings, the report and the tables of results, all written afresh."""
        if lost := self.state.study.missing():
            raise InputError(f"'{lost[0]}' is missing. Locate it before you pack the study.")
        entries = {place: (part, file) for part, place, file in reversed(list(self._entries())) if file.is_file()}
        rows = [(part, place.as_posix(), str(file), file.stat().st_size) for place, (part, file) in entries.items()]
        return pd.DataFrame(rows[::-1], columns=["part", "name", "source", "bytes"])

    def write(self, archive: Path) -> None:
        listing, written = self.listing, dict(self._written_afresh())
        with (
            replacing(archive) as temporary,
            zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as zipped,
        ):
            for name, content in written.items():
                zipped.writestr(f"{archive.stem}/{name}", content)
            for name, source in zip(listing["name"], listing["source"], strict=True):
                zipped.write(source, f"{archive.stem}/{name}")

    @cached_property
    def _places(self) -> dict[Path, Path]:
        """For each path of the settings. What lies within a data set keeps its place there."""
        study, settings, numbers = self.state.study, self.state.settings, dict[Path, int]()
        data_sets = [study.path(table.path) for table in settings.data.tables if table.layout]
        if not self.images:  # one that is read from its images must be absent, so that it can be located
            data_sets = [top for top in data_sets if top != study.path(settings.data.images or ".")]
        places = {}
        for path in map(study.path, stored_paths(settings)):
            root = next((top for top in data_sets if path.is_relative_to(top)), path)
            outside = PACKED / str(numbers.setdefault(root, len(numbers) + 1)) / root.name / path.relative_to(root)
            places[path] = path.relative_to(study.folder) if path.is_relative_to(study.folder / "files") else outside
        return places

    def _entries(self) -> Iterator[Entry]:
        study, settings = self.state.study, self.state.settings
        pictures = self._pictures()
        for table in settings.tables:
            files = [file for file in files_behind(study, table) if self.images or table.layout != "arrays"]
            yield from self._below("Tables", table.path, files)
        for network in settings.networks:
            yield from self._below("Models", network.weights, network.with_paths(study.path).contents())
        for stored, files in pictures.items() if self.images else []:
            yield from self._below("Images", stored, files)
        for analysis in (analysis for analysis in settings.analyses if analysis.kind == "checkpoints"):
            files = sorted(study.path(stored := analysis.options["folder"]).glob("*"))
            yield from self._below("Models", stored, (file for file in files if file.suffix in WEIGHT_SUFFIXES))
        done = {*pictures, *(table.path for table in settings.tables)}
        named = [study.path(stored) for stored in stored_paths(settings) if stored not in done]
        yield from (("Other files that the settings name", self._places[path], path) for path in named)
        yield from self._of_study("Made by analyses and ratings", "files", MADE_HERE)
        for record in (record for record in records(self.state) if self.images and record.result):
            yield from self._of_study("Analyses", record.folder.relative_to(study.folder), ["**/*"], but=".csv")
        yield from self._of_study("Computed values", "cache", ["**/*.parquet"])

    def _pictures(self) -> dict[str, list[Path]]:
        """By stored path. Of the study's own images and masks, only those of its rows."""
        study, dataset, found = self.state.study, self.state.dataset, dict[str, list[str]]()
        own = {stored: kind for kind, key in FILE_KINDS.items() if (stored := getattr(dataset.data, key))}
        tables = {table.path for table in self.state.settings.tables}
        for stored in (stored for stored in stored_paths(self.state.settings) if stored not in {*own, *tables}):
            with suppress(InputError):  # it holds none
                found[stored] = folders.find_images(study.path(stored))["path"].to_list()
        for kind, key in FILE_KINDS.items():
            if stored := getattr(dataset.data, key):
                used = dataset.files[kind].dropna().astype("str")
                if kind == "image" and dataset.image_files is not None and not dataset.data.grey_range:
                    # Together, all images of the folder may decide what black and white are.
                    used = dataset.image_files["path"] if used.str.contains(MARK).any() else used
                found[stored] = [*found.get(stored, []), *used]
        return {stored: sorted(map(Path, files_of(paths))) for stored, paths in found.items()}

    def _below(self, part: str, stored: str, files: Iterable[Path]) -> Iterator[Entry]:
        """Files that lie in a stored folder, or beside a stored file."""
        path = self.state.study.path(stored)
        base, place = (path, self._places[path]) if path.is_dir() else (path.parent, self._places[path].parent)
        return (
            (part, Path(os.path.normpath(place / file.relative_to(base))), file)
            for file in files
            if file.is_relative_to(base)
        )

    def _of_study(self, part: str, folder: str | Path, patterns: Iterable[str], but: str = "") -> Iterator[Entry]:
        top = self.state.study.folder
        files = sorted(file for pattern in patterns for file in (top / folder).glob(pattern))
        return ((part, file.relative_to(top), file) for file in files if not (but and file.suffix == but))

    def _settings(self) -> Settings:
        study = self.state.study
        packed = with_paths(self.state.settings, lambda stored: self._places[study.path(stored)].as_posix())
        present = {parent.as_posix() for name in self.listing["name"] for parent in Path(name).parents}
        for key in FILE_KINDS.values() if not self.images else []:
            if (folder := getattr(packed.data, key)) in present:  # for its table: nobody would be asked to locate it
                setattr(packed.data, key, (PACKED / key / Path(folder).name).as_posix())
        return packed

    def _written_afresh(self) -> Iterator[tuple[str, bytes]]:
        """Files under `results` may be from an earlier run, so none is copied."""
        with tempfile.TemporaryDirectory() as scratch:
            yield (
                SETTINGS_FILE,
                (StudyFolder.create(Path(scratch), self._settings()).folder / SETTINGS_FILE).read_bytes(),
            )
        tables: dict[str, pd.DataFrame | None] = {}
        with suppress(InputError):  # the results are not up to date
            yield "report.html", report_bytes(self.state, self.images)
            tables = tables_of(results) if (results := finished(self.state)) else {}
        for record in records(self.state):
            if record.result:
                tables |= {
                    f"analyses/{record.folder.name}/{name}": frame for name, frame in record.result.tables.items()
                }
        yield from ((f"results/{name}.csv", csv_bytes(frame)) for name, frame in tables.items() if frame is not None)
