"""Writing tables that are safe to open in a spreadsheet."""

import pandas as pd

from featureuse.data.cells import is_number

FORMULA_START = r"\s*[=+\-@]|[\t\r]"


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """UTF-8 CSV in which no text can run as a formula."""
    safe = frame.reset_index(drop=True)
    for name in frame.columns:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            safe[name] = _defused(safe[name])
    safe.columns = pd.Index(_defused(pd.Series(frame.columns)))
    return safe.to_csv(index=False, lineterminator="\n").encode()


def _defused(values: pd.Series) -> pd.Series:
    words = values.astype("string").fillna("")
    risky = words[words.str.match(FORMULA_START)].astype("str")
    formulas = risky.index[~is_number(risky)]
    words[formulas] = "'" + words[formulas]
    return words
