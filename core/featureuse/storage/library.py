"""Where new studies go, and which ones this user has."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from featureuse._base.errors import InputError
from featureuse._base.files import write_bytes
from featureuse._base.home import home
from featureuse.storage.folder import SETTINGS_FILE, StudyFolder
from featureuse.storage.jobs import Job
from featureuse.storage.settings import Settings

UNLISTED = "unlisted"  # an empty file in a study of the home folder that was taken off the list


def file_stem(name: str) -> str:
    return re.sub(r"[^\w]+", "-", name.lower()).strip("-")[:60] or "study"


def unused_folder(name: str, parent: Path | None = None) -> Path:
    return _unused(parent or home(), name, "")


def unused_archive(name: str) -> Path:
    return _unused(home(), name, ".zip")


def _unused(parent: Path, name: str, suffix: str) -> Path:
    stem = file_stem(name)
    paths = (parent / ((stem if number == 1 else f"{stem}-{number}") + suffix) for number in count(1))
    return next(path for path in paths if not path.exists())


def recent() -> list[StudyFolder]:
    """Those that were opened, the newest first, and then any others in the home folder."""
    file = home() / "recent.txt"
    opened = map(Path, filter(None, file.read_text(encoding="utf-8").splitlines() if file.is_file() else []))
    at_home = sorted(found.parent for found in home().glob(f"*/{SETTINGS_FILE}"))
    folders = [*opened, *(folder for folder in at_home if not (folder / UNLISTED).exists())]
    return [StudyFolder(folder) for folder in dict.fromkeys(folders) if folder.is_dir()]


def _save(studies: list[StudyFolder]) -> None:
    with suppress(OSError):  # a full disk must not keep a study from opening
        write_bytes(home() / "recent.txt", "\n".join(str(study.folder) for study in studies).encode())


def remember(study: StudyFolder) -> None:
    _save(list(dict.fromkeys([study, *recent()])))


def remove(study: StudyFolder) -> None:
    """Take it off the list, until it is opened again. Its files stay where they are."""
    if (status := Job(study.folder).status()) and status.active:
        raise InputError("This study is being computed. Open it, and cancel that first.")
    _save([other for other in recent() if other != study])
    if study.folder.parent == home() and study.exists():
        (study.folder / UNLISTED).touch()


def started(name: str, *, reuse: bool = False) -> StudyFolder:
    """A study of this name that is still empty, or with `reuse` any; failing that, a new one."""
    for study in recent():
        with suppress(InputError):
            settings = study.settings()
            if settings == Settings(name=name) or (reuse and settings.name == name and not settings.data.tables):
                return study
    return StudyFolder.create(unused_folder(name), Settings(name=name))


def example_folder(name: str) -> Path:
    """That of an example which is still being prepared or was cancelled, or a new one."""
    for study in recent():
        status = Job(study.folder).status()
        if study.folder.name.startswith(f"{name}-example") and (not study.exists() or (status and status.active)):
            return study.folder
    return unused_folder(f"{name}-example")
