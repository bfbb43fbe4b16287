"""Copying a study, and packing it for a colleague."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from featureuse._base.errors import InputError
from featureuse._base.files import replacing
from featureuse.data import folders
from featureuse.data.images import files_of
from featureuse.storage.folder import StudyFolder
from featureuse.storage.paths import missing, stored_paths, with_paths

OWN_FOLDERS = ("files", "results", "cache")


def _seen_from(target: StudyFolder, study: StudyFolder) -> Callable[[str], str]:
    """Converts a study's paths for another place, to which its own folders come along."""

    def convert(stored: str) -> str:
        path = study.path(stored)
        comes_along = any(path.is_relative_to(study.folder / part) for part in OWN_FOLDERS)
        return (
            stored if comes_along or (path.is_relative_to(study.folder) and not path.exists()) else target.stored(path)
        )

    return convert


def duplicate(study: StudyFolder, folder: Path, name: str, *, data: bool = True, models: bool = True) -> StudyFolder:
    """With all that has been computed. Without its data, its models and features wait for other data."""
    target = StudyFolder(folder.resolve())
    settings = with_paths(study.settings(), _seen_from(target, study))
    settings.name = name
    if not data:
        settings.data.tables, settings.data.images, settings.data.masks = [], None, None
    if not models:
        settings.models, settings.analyses = [], [analysis for analysis in settings.analyses if analysis.model is None]
    for part in OWN_FOLDERS:
        if (study.folder / part).is_dir() and (part != "results" or (data and models)):
            # Only the contents, so that the copy of a read-only study can be written to.
            for file in (file for file in (study.folder / part).rglob("*") if file.is_file()):
                _copy(file, target.folder / file.relative_to(study.folder))
    return StudyFolder.create(target.folder, settings)


def _copy(file: Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, to)


def pack(study: StudyFolder, archive: Path, *, images: bool, report: bytes | None = None) -> None:
    """One ZIP file that unpacks to a whole study. Without `images`, nothing in it shows a patient."""
    if lost := missing(study):
        raise InputError(f"'{lost[0]}' is missing. Locate it before you pack the study.")
    settings, files, places = study.settings(), {}, dict[Path, int]()
    pictures = set() if images else _pictures(study)
    data_sets = [study.path(table.path) for table in settings.data.tables if table.layout]
    for stored in stored_paths(settings):
        path = study.path(stored)
        inside = path.is_relative_to(study.folder / "files")
        # A folder keeps its place under the data set that it belongs to.
        root = next((top for top in data_sets if path.is_relative_to(top)), path)
        number = places.setdefault(root, len(places) + 1)
        place = path.relative_to(study.folder) if inside else Path(f"files/packed/{number}", root.name)
        place = place if inside else place / path.relative_to(root)
        files[stored] = place, path
    packed = {
        place / file.relative_to(path): file
        for place, path in files.values()
        for file in (path.rglob("*") if path.is_dir() else [path])
    }
    for network in settings.networks:
        place, path = files[network.weights]
        beside = [file for file in network.with_paths(study.path).contents() if file.parent == path.parent]
        packed |= {place.parent / file.name: file for file in beside if file not in packed.values()}
    for part in OWN_FOLDERS:
        packed |= {file.relative_to(study.folder): file for file in (study.folder / part).rglob("*")}
    with tempfile.TemporaryDirectory() as scratch, replacing(archive) as temporary:
        moved = StudyFolder.create(Path(scratch), with_paths(settings, lambda stored: files[stored][0].as_posix()))
        packed |= {Path(file.name): file for file in moved.folder.glob("*.toml")}
        with zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as zipped:
            if report:
                zipped.writestr(f"{archive.stem}/report.html", report)
            for place, file in packed.items():
                if file.is_file() and file not in pictures and (images or not _may_show_patients(place)):
                    zipped.write(file, os.fspath(archive.stem / place))


def _pictures(study: StudyFolder) -> set[Path]:
    """Every image in any of the study's folders, whatever its name."""
    found = set()
    for path in [study.folder, *map(study.path, stored_paths(study.settings()))]:
        try:
            found |= set(map(Path, files_of(folders.find_images(path)["path"])))
        except InputError:  # it holds none
            continue
    return found


def _may_show_patients(place: Path) -> bool:
    """Of what the study made itself, only tables and weights surely do not."""
    return place.parts[0] in ("results", "cache") and place.suffix not in (".csv", ".parquet")


@contextmanager
def writable(study: StudyFolder) -> Iterator[StudyFolder]:
    """The study itself or, where it is read-only, a passing copy."""
    try:
        tempfile.TemporaryFile(dir=study.folder).close()
    except OSError:
        with tempfile.TemporaryDirectory() as scratch:
            yield duplicate(study, Path(scratch), study.settings().name)
    else:
        yield study
