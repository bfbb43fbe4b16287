"""Matching ids that are written differently: 'ISIC_01', 'isic_01.jpg' and 'data/test/ISIC_01.jpg'."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from featureuse._base.arrays import Ints
from featureuse._base.errors import InputError, listing
from featureuse.data.cells import as_text
from featureuse.data.dicom import SUFFIXES as DICOM_SUFFIXES

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".pgm", ".jp2")
IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, *DICOM_SUFFIXES)
_SUFFIX = "(?i)\\.(?:" + "|".join(suffix[1:] for suffix in IMAGE_SUFFIXES) + ")$"


def _spellings(ids: pd.Series) -> Iterator[pd.Series]:
    """The ids, ever more loosely."""
    ids = as_text(ids).reset_index(drop=True)
    yield ids
    ids = ids.str.replace("\\", "/", regex=False).str.replace(_SUFFIX, "", regex=True)
    yield ids
    ids = ids.str.lower()
    yield ids
    for folders in (3, 2, 1):
        ids = ids.str.replace(rf"^.*/((?:[^/]*/){{{folders}}}[^/]*)$", r"\1", regex=True)
        yield ids
    ids = ids.str.replace(r"^.*/", "", regex=True)
    yield ids
    ids = ids.str.replace(r"^[0-9a-f]{8}-", "", regex=True)  # Label Studio puts this before each upload's name
    yield ids
    yield ids.str.replace(r"^0+(\d+)$", r"\1", regex=True)


def match_ids(wanted: pd.Series, offered: pd.Series) -> Ints:
    """For each wanted id, the position of the offered one, or -1. A looser spelling counts only where it is unique."""
    found = np.full(len(wanted), -1, np.intp)
    taken = np.zeros(len(offered), bool)
    distinct = None
    for ours, theirs in zip(_spellings(wanted), _spellings(offered), strict=True):
        distinct = distinct if distinct is not None else ours.dropna().drop_duplicates()
        own = ours[distinct.index]
        clear = ours.notna() & ~ours.isin(own[own.duplicated()])
        theirs = theirs[theirs.notna() & ~theirs.duplicated(keep=False) & ~taken]
        open_rows = np.flatnonzero((found < 0) & clear)
        position = pd.Index(theirs).get_indexer(ours.iloc[open_rows])
        found[open_rows[position >= 0]] = theirs.index[position[position >= 0]]
        taken[found[found >= 0]] = True
        if taken.all() or (found >= 0).all():
            break
    return found


def loosest(ids: pd.Series) -> pd.Series:
    return list(_spellings(ids))[-1]


def require_unique(ids: pd.Series, table: str) -> None:
    repeated = as_text(ids[ids.notna() & ids.duplicated()]).unique()
    if len(repeated):
        raise InputError(
            f"In '{table}', the id column '{ids.name}' repeats {listing(repeated, 3)}. "
            "Remove the repeated rows, or choose a column with one value per row."
        )
