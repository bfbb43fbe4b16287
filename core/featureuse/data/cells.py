"""Turning the text of a table's cells into numbers, levels and missing values."""

import unicodedata
from datetime import datetime, time

import numpy as np
import pandas as pd

BLANKS = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!"]
# Among numbers these mean "not known". Among words they are answers like any other.
NO_NUMBER = {"unknown", "none", "missing", "na", "n/a", "n.a.", "nan", "null", "?", "-", "--", "–", "—", "."}
MOST_LEVELS_MERGED = 100

_POINT = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf|Inf|Infinity)"
_GROUPED = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"
_DATE = r"\d{4}-\d\d-\d\d"
_NOT_ASCII = r"[^\x00-\x7f]"
_CODE = r"0\d+|\d{16,}"  # leading zeros, or too long for a float: an id


def as_numbers(words: pd.Series, decimal: str = ".") -> pd.Series:
    """The number that each word spells with this decimal mark, or NaN."""
    words = words.str.replace("−", "-").str.replace("(?<=\\d)[ \u00a0\u202f'’](?=\\d{3}(?:\\D|$))", "", regex=True)
    if decimal == ",":
        words = words.str.translate(str.maketrans(",.", ".,"))
    percent = words.str.endswith("%")
    words = words.str.removesuffix("%").str.rstrip()
    valid = words.str.fullmatch(f"{_POINT}|{_GROUPED}")
    numbers = pd.Series(np.nan, index=words.index)
    numbers[valid] = words[valid].str.replace(",", "").to_numpy(object).astype(float)
    return numbers.where(~percent, numbers / 100)


def is_number(words: pd.Series) -> pd.Series:
    return as_numbers(words).notna() | as_numbers(words, ",").notna()


def parse_column(cells: pd.Series, decimal: str | None = ".") -> tuple[pd.Series, str]:
    """A column of text as numbers, truth values or words, and a note where that took a decision.

    `decimal` settles columns such as 1,234 that can be read with either mark. With None, they stay text.
    """
    codes, distinct = pd.factorize(cells.fillna(""))
    words = pd.Series(distinct, dtype="str").str.strip()
    blank = words.isin(BLANKS)
    lowered = words.str.lower()
    absent = blank | lowered.isin(NO_NUMBER)
    note = ""
    values = words.mask(blank)
    if blank.all():
        values = pd.Series(np.nan, index=words.index)
    elif not absent.all() and lowered[~absent].isin(["true", "false"]).all():
        values = (lowered == "true").astype("boolean").mask(absent)
    elif (numbers := _numbers(words[~absent], decimal)) is not None:
        values = numbers.reindex(words.index)
        if (absent & ~blank).any():
            note = f"'{words[absent & ~blank].iloc[0]}' counts as missing"
    elif words[~blank].head(20).str.match(_DATE).all() and (dates := _dates(values)).notna().equals(~blank):
        values = dates
    elif len(words) <= MOST_LEVELS_MERGED:
        values, note = _merge_spellings(values, np.bincount(codes))
    return pd.Series(values.array.take(codes), index=cells.index), note


def _numbers(words: pd.Series, decimal: str | None) -> pd.Series | None:
    if words.empty or not is_number(words.iloc[:20]).all() or words.str.fullmatch(_CODE).any():
        return None
    readings = {".": as_numbers(words)}
    if words.str.contains(",", regex=False).any() or decimal != ".":
        readings[","] = as_numbers(words, ",")
    complete = {mark: numbers for mark, numbers in readings.items() if numbers.notna().all()}
    if len(complete) == 2 and not complete["."].equals(complete[","]):
        return complete[decimal] if decimal else None
    return next(iter(complete.values()), None)


def _dates(words: pd.Series) -> pd.Series:
    """Only year first: 01/02/2024 can be either day."""
    return pd.to_datetime(words, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None)


def _merge_spellings(words: pd.Series, counts: np.ndarray) -> tuple[pd.Series, str]:
    """'Male' and 'male' are one level, under its commonest spelling."""
    spellings = pd.DataFrame({"word": words, "folded": words.str.casefold(), "count": counts}).dropna()
    totals = spellings.groupby(["folded", "word"], as_index=False)["count"].sum()
    commonest = totals.sort_values(["count", "word"]).groupby("folded")["word"].last()
    merged = words.str.casefold().map(commonest).astype(words.dtype)
    changed = words.notna() & (merged != words)
    return merged, f"'{words[changed].iloc[0]}' is read as '{merged[changed].iloc[0]}'" if changed.any() else ""


def as_text(values: pd.Series) -> pd.Series:
    """Values as a person would write them: 3, not 3.0. Missing ones stay missing."""
    codes, distinct = pd.factorize(values)
    if not pd.api.types.is_string_dtype(distinct):
        distinct = pd.Index([spell(value) for value in distinct], dtype="str")
    if distinct.str.contains(_NOT_ASCII).any():
        distinct = pd.Index(list(map(composed, distinct)), dtype="str")
    return pd.Series(distinct.array.take(codes, allow_fill=True), index=values.index)


def composed(text: str) -> str:
    """macOS writes 'é' as an 'e' and an accent, which looks the same and matches nothing."""
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """For comparing names."""
    return composed(text).casefold()


def without_placeholders(ids: pd.Series) -> pd.Series:
    """Ids as text. 'unknown' names nobody, so rows that carry it do not belong together."""
    codes, distinct = pd.factorize(as_text(ids))
    placeholder = np.append(distinct.str.strip().str.lower().isin({*NO_NUMBER, ""}), True)
    return pd.Series(distinct.array.take(np.where(placeholder[codes], -1, codes), allow_fill=True), index=ids.index)


def spell(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
