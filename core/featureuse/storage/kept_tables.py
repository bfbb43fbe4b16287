"""Tables that a program passed in memory. Each is named by its content and never rewritten, so Undo finds it."""

import hashlib
import re
from pathlib import Path

from featureuse._base.files import value_hash, write_bytes
from featureuse.storage.folder import StudyFolder
from featureuse.storage.library import file_stem


def keep(study: StudyFolder, name: str, parquet: bytes) -> Path:
    """The file's own name stays readable, since sentences and `TABLE:COLUMN` call the table by it."""
    version = f"{_mark(name)}-{hashlib.sha256(parquet).hexdigest()[:12]}"
    if not (path := study.folder / "files" / "tables" / version / f"{file_stem(name)}.parquet").exists():
        write_bytes(path, parquet)
    return path


def is_version_of(stored: str, name: str) -> bool:
    return stored.startswith(f"files/tables/{_mark(name)}-") or stored == f"files/tables/{file_stem(name)}.parquet"


def without_version(stored: str) -> str:
    """The path as release 0271ae3 gave it."""
    return re.sub(r"^files/tables/[0-9a-f]{8}-[0-9a-f]{12}/", "files/tables/", stored)


def _mark(name: str) -> str:
    """It tells apart names that share a stem, as 'resnet' and 'resnet+' do."""
    return value_hash(name)[:8]
