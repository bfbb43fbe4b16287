"""Computed values as immutable Parquet parts. Resuming is computing the rows that no part holds."""

import io
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from featureuse._base.files import write_bytes

SAVE_SECONDS = 5
MOST_PARTS, MERGED_BYTES = 8, 2**24
KEPT_STORES = 128
FAILED = ".failed"
_NO_ROWS = pd.DataFrame(index=pd.Index([], dtype="str"))


class Store:
    """Rows of one recipe, looked up by a key that stands for each row's inputs."""

    def __init__(self, study_folder: Path, recipe: str) -> None:
        self.folder = study_folder / "cache" / recipe

    def look_up(self, keys: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
        """The row of each key, and whether there is one."""
        rows = _read(self.folder)
        found = rows.index.get_indexer(keys.fillna(""))
        return rows.reset_index(drop=True).reindex(found).set_axis(keys.index), pd.Series(found >= 0, keys.index)

    def fail(self, reason: str) -> None:
        """Say why no rows can be added. The next run tries again."""
        write_bytes(self.folder / f"{uuid.uuid4().hex}{FAILED}", reason.encode())

    def failure(self) -> str | None:
        return next((file.read_text(encoding="utf-8") for file in self.folder.glob(f"*{FAILED}")), None)

    @contextmanager
    def adding(self) -> Iterator["Writer"]:
        """What was added is saved even if the block fails or is cancelled."""
        writer = Writer(self.folder)
        try:
            yield writer
        finally:
            writer.save()
        self._merge()

    def _merge(self) -> None:
        """Many small parts take seconds to read. Their rows are in the new one before any of them goes."""
        present = sorted(self.folder.glob("*.parquet"))
        with suppress(OSError, ValueError):
            if len(present) >= MOST_PARTS and sum(part.stat().st_size for part in present) < MERGED_BYTES:
                write_part(self.folder, uuid.uuid4().hex[:8], pd.concat(map(read_part, present), ignore_index=True))
                for part in present:
                    part.unlink()


class Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._rows: list[dict[str, Any]] = []
        self._saved = time.monotonic()

    def add(self, key: str, **values: Any) -> None:
        self._rows.append({"key": key, **values})
        if time.monotonic() > self._saved + SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        rows, self._rows, self._saved = self._rows, [], time.monotonic()
        if rows:
            write_part(self._folder, uuid.uuid4().hex[:8], pd.DataFrame(rows))


def write_part(folder: Path, stem: str, frame: pd.DataFrame) -> None:
    """Its name ends in its checksum."""
    content = frame.to_parquet()
    write_bytes(folder / f"{stem}.{zlib.crc32(content):08x}.parquet", content)


def read_part(file: Path) -> pd.DataFrame:
    """A damaged one raises ValueError and is deleted, so that its rows are computed again."""
    content, (*_, checksum) = file.read_bytes(), file.stem.partition(".")
    if checksum and checksum != f"{zlib.crc32(content):08x}":  # release 4dd9fc7 wrote none
        file.unlink()
        raise ValueError(file)
    return pd.read_parquet(io.BytesIO(content))


_loaded: dict[Path, tuple[frozenset[Path], pd.DataFrame]] = {}


def _read(folder: Path) -> pd.DataFrame:
    """Only the parts that are new since the last time."""
    present = frozenset(folder.glob("*.parquet"))
    known, rows = _loaded.pop(folder, (frozenset(), _NO_ROWS))
    if not known <= present:
        known, rows = frozenset(), _NO_ROWS
    new = []
    for part in sorted(present - known):
        with suppress(OSError, ValueError):
            read = read_part(part).set_index("key")
            # That release also kept an outage of the image folder as a fact about the images.
            new.append(read[~read["problem"].astype("str").str.contains("No such file")] if "problem" in read else read)
    if new:
        rows = pd.concat([rows, *new] if len(rows) else new).infer_objects()
        rows = rows[~rows.index.duplicated()]
    _loaded[folder] = present, rows
    for old in list(_loaded)[:-KEPT_STORES]:
        _loaded.pop(old, None)
    return rows


def failures(study_folder: Path) -> list[Path]:
    return list((study_folder / "cache").glob(f"*/*{FAILED}"))


def forget_failures(study_folder: Path) -> None:
    for file in failures(study_folder):
        file.unlink(missing_ok=True)


def parts(study_folder: Path) -> tuple[str, ...]:
    """Changes whenever something is added to the cache."""
    return tuple(
        sorted(part.name for part in (study_folder / "cache").glob("*/*") if part.suffix in (".parquet", FAILED))
    )
