"""Computed values as immutable Parquet parts. Resuming is computing the rows that no part holds."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from featureuse._base.files import replacing

SAVE_SECONDS = 5


class Store:
    """Rows of one recipe, looked up by a key that stands for each row's inputs."""

    def __init__(self, study_folder: Path, recipe: str) -> None:
        self.folder = study_folder / "cache" / recipe

    def look_up(self, keys: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
        """The row of each key, and whether there is one."""
        rows = _read(tuple(sorted(self.folder.glob("*.parquet"))))
        found = rows.index.get_indexer(keys.fillna(""))
        return rows.reset_index(drop=True).reindex(found).set_axis(keys.index), pd.Series(found >= 0, keys.index)

    @contextmanager
    def adding(self) -> Iterator["Writer"]:
        """What was added is saved even if the block fails or is cancelled."""
        writer = Writer(self.folder)
        try:
            yield writer
        finally:
            writer.save()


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
            with replacing(self._folder / f"{uuid.uuid4().hex}.parquet") as temporary:
                pd.DataFrame(rows).to_parquet(temporary)


@lru_cache(maxsize=128)
def _read(parts: tuple[Path, ...]) -> pd.DataFrame:
    frames = []
    for part in parts:
        try:
            frames.append(pd.read_parquet(part))
        except (OSError, ValueError):  # cut short by a power failure: its rows are computed again
            continue
    if not frames:
        return pd.DataFrame(index=pd.Index([], dtype="str"))
    return pd.concat(frames).drop_duplicates("key").set_index("key").infer_objects()


def parts(study_folder: Path) -> tuple[str, ...]:
    """Changes whenever something is added to the cache."""
    return tuple(sorted(part.name for part in (study_folder / "cache").glob("*/*.parquet")))
