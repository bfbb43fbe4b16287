"""One grey range for all the images of a folder. Each in its own range would hide how their brightness differs."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from featureuse._base.errors import counted
from featureuse._base.files import stamp_of
from featureuse.data import arrays, depth, dicom
from featureuse.data.grey import MARK, GreyRange, chosen_range, unmarked
from featureuse.data.ids import PICTURE_SUFFIXES
from featureuse.data.images import Source, Unreadable, stored_extremes

# A range is judged on as many images as decode in a few seconds.
FEWEST_JUDGED, MOST_JUDGED, JUDGED_BYTES = 16, 2000, 100_000_000


def with_range(files: pd.DataFrame, judged: pd.Series) -> pd.DataFrame:
    """A folder's listing, with the range on the path and the stamp of each image that needs one."""
    deep = pd.Series(
        [
            header.needs_range if header else depth.file_is_deep(path, stamp)
            for path, stamp, header in zip(
                *(files[name].to_list() for name in ("path", "stamp", "header")), strict=True
            )
        ]
    )
    if (deep & judged).any():
        files = _marked(files, deep, _fitting(files[deep & judged]))
    chosen = chosen_range.get()
    return with_chosen_range(files, chosen) if chosen else files


def in_one_range(sources: Sequence[Source]) -> list[Source]:
    """Files that were named one by one get a range as a folder's do. Those that have one keep it."""
    rows = {}
    for index, source in enumerate(sources):
        if not isinstance(source, np.ndarray):
            with suppress(OSError):  # a path with a range, an item of an array, or a file that is gone
                path, stamp = str(source), stamp_of(Path(source).stat())
                header = None if path.lower().endswith(PICTURE_SUFFIXES) else dicom.header(path, stamp)
                rows[index] = path, path, stamp, header
    if not rows:
        return list(sources)
    files = pd.DataFrame(rows.values(), columns=["id", "path", "stamp", "header"])
    marked = dict(zip(rows, with_range(files, files["id"].notna())["path"], strict=True))
    return [marked.get(index, source) for index, source in enumerate(sources)]


def with_chosen_range(files: pd.DataFrame, grey: GreyRange) -> pd.DataFrame:
    """It applies to every image of more than 8 bits, and also takes the place of DICOM's windows."""
    deep = [
        header.deep if header else "#grey=" in path or arrays.is_deep(path)
        for path, header in zip(files["path"].to_list(), files["header"].to_list(), strict=True)
    ]
    return _marked(files, pd.Series(deep, files.index), grey)


def about_range(files: pd.DataFrame) -> list[str]:
    """In words. Empty where all images have 8 bits."""
    marked = files["path"].str.contains("#grey=", regex=False)
    notes = []
    if marked.any():
        grey, images = unmarked(files["path"][marked].iloc[0])[1], counted(int(marked.sum()), "image is", "images are")
        notes.append(f"{images} reduced to 8 bits, with {grey}. If your model saw another grey range, set it.")
    if windowed := int((files["header"].notna() & ~marked).sum()):
        notes.append(
            f"{counted(windowed, 'DICOM file is', 'DICOM files are')} windowed and inverted as each header says."
        )
    return notes


def _marked(files: pd.DataFrame, rows: pd.Series, grey: GreyRange) -> pd.DataFrame:
    plain = {name: files[name].str.replace(MARK, "", regex=True) for name in ("path", "stamp")}
    return files.assign(**{name: values.mask(rows, values + grey.mark) for name, values in plain.items()})


def _fitting(files: pd.DataFrame) -> GreyRange:
    # In the order of the ids' hashes: a fair sample, and nearly the same one after some files are added.
    files = files.iloc[pd.util.hash_pandas_object(files["id"], index=False).argsort()[:MOST_JUDGED]]
    found, size = [], 0
    for path, stamp in zip(files["path"], files["stamp"], strict=True):
        with suppress(Unreadable, OSError):
            found.append(_extremes(path, stamp))
            size += Path(path).stat().st_size
        if size > JUDGED_BYTES and len(found) >= FEWEST_JUDGED:
            break
    return GreyRange.around(float(np.min(found)), float(np.max(found))) if found else GreyRange(0, 65535)


@lru_cache(maxsize=4 * MOST_JUDGED)
def _extremes(path: str, stamp: str) -> tuple[float, float]:
    return stored_extremes(path)
