"""Where new studies go, and which ones this user opened last."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from featureuse._base.files import write_bytes
from featureuse._base.home import home
from featureuse.study.folder import StudyFolder

REMEMBERED = 8


def file_stem(name: str) -> str:
    return re.sub(r"[^\w]+", "-", name.lower()).strip("-")[:60] or "study"


def unused_folder(name: str, parent: Path | None = None) -> Path:
    stem = file_stem(name)
    folders = ((parent or home()) / (stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def recent() -> list[StudyFolder]:
    """Newest first."""
    file = home() / "recent.txt"
    lines = file.read_text(encoding="utf-8").splitlines() if file.is_file() else []
    return [study for line in lines if line and (study := StudyFolder(Path(line))).folder.is_dir()]


def remember(study: StudyFolder) -> None:
    studies = list(dict.fromkeys([study, *recent()]))[:REMEMBERED]
    with suppress(OSError):  # a full disk must not keep a study from opening
        write_bytes(home() / "recent.txt", "\n".join(str(one.folder) for one in studies).encode())
