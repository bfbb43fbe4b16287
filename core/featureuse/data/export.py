"""Writing tables that are safe to open in a spreadsheet."""

import codecs
import io
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from featureuse._base.files import write_bytes
from featureuse._base.progress import warn
from featureuse.data.cells import is_number

LARGE = 2_000_000  # cells. Arrow writes them ten times as fast as pandas, but quotes every word
FORMULA_START = r"\s*[=+\-@]|[\t\r]"


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """UTF-8 CSV in which no text can run as a formula. Excel reads accents right only after a byte order mark."""
    safe = frame.reset_index(drop=True)
    for name in frame.columns:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            safe[name] = _defused(safe[name])
    safe.columns = pd.Index(_defused(pd.Series(frame.columns)))
    if safe.size < LARGE:
        content = safe.to_csv(index=False, lineterminator="\n").encode()
    else:
        csv.write_csv(pa.Table.from_pandas(safe, preserve_index=False), file := io.BytesIO())
        content = file.getvalue()
    return content if content.isascii() else codecs.BOM_UTF8 + content


def write_copy(path: Path, frame: pd.DataFrame | None) -> None:
    """Write, or remove, a table that is also kept elsewhere. Windows locks a file while Excel has it open."""
    try:
        write_bytes(path, csv_bytes(frame)) if frame is not None else path.unlink(missing_ok=True)
    except PermissionError:
        warn(f"'{path}' is open in another program or read-only, so it is out of date. Close it, and run again.")


def _defused(values: pd.Series) -> pd.Series:
    words = values.astype("string").fillna("")
    risky = words[words.str.match(FORMULA_START)].astype("str")
    if risky.empty:
        return words
    formulas = risky.index[~is_number(risky)]
    words[formulas] = "'" + words[formulas]
    return words
