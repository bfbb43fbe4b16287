"""Copying a study."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from featureuse.storage.folder import StudyFolder
from featureuse.storage.paths import with_paths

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
