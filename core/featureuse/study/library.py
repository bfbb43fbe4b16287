"""Where new studies go, and which ones this user has."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from featureuse._base.errors import InputError
from featureuse._base.files import write_bytes
from featureuse._base.home import home
from featureuse.study import moving
from featureuse.study.folder import SETTINGS_FILE, StudyFolder
from featureuse.study.jobs import Job
from featureuse.study.settings import Settings

REMOVED = "removed"  # within the home folder


def file_stem(name: str) -> str:
    return re.sub(r"[^\w]+", "-", name.lower()).strip("-")[:60] or "study"


def unused_folder(name: str, parent: Path | None = None) -> Path:
    stem = file_stem(name)
    folders = ((parent or home()) / (stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists() and folder != home() / REMOVED)


def recent() -> list[StudyFolder]:
    """Those that were opened, the newest first, and then any others in the home folder."""
    file = home() / "recent.txt"
    opened = map(Path, filter(None, file.read_text(encoding="utf-8").splitlines() if file.is_file() else []))
    folders = [*opened, *sorted(found.parent for found in home().glob(f"*/{SETTINGS_FILE}"))]
    return [StudyFolder(folder) for folder in dict.fromkeys(folders) if folder.is_dir()]


def _save(studies: list[StudyFolder]) -> None:
    with suppress(OSError):  # a full disk must not keep a study from opening
        write_bytes(home() / "recent.txt", "\n".join(str(one.folder) for one in studies).encode())


def remember(study: StudyFolder) -> None:
    _save(list(dict.fromkeys([study, *recent()])))


def remove(study: StudyFolder) -> Path:
    """Take it off the list, and return where its files are. Nothing is deleted."""
    if (status := Job(study.folder).status()) and status.active:
        raise InputError("This study is being computed. Open it, and cancel that first.")
    _save([other for other in recent() if other != study])
    if study.folder.parent != home() or not study.folder.exists():
        return study.folder
    kept = StudyFolder(unused_folder(study.folder.name, home() / REMOVED))
    kept.folder.parent.mkdir(exist_ok=True)
    study.folder.rename(kept.folder)
    with suppress(InputError):  # settings that cannot be read stay as they are
        moving.relink(kept, moving.seen_from(kept, study))
    return kept.folder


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
