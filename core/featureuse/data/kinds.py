"""A column's kind, and its values as numbers."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featureuse._base.arrays import Floats
from featureuse._base.errors import InputError
from featureuse.data.cells import NO_NUMBER, as_text, is_number, parse_column, spell

KINDS = ("numeric", "ordinal", "category", "angle")
MOST_ORDINAL_LEVELS = 12
ROWS_A_CODE = 5  # on average, from which whole numbers count as repeating
QUANTITIES = r"(?<![a-z])(age|years|days|count|height|width|weight|length|diameter|mm|cm|kg|percent)(?![a-z])"
# What a built-in scorer's name implies, where its values alone would suggest another kind.
SCORER_KINDS = {"orientation": "angle:180", "mnist_class": "category"}


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    values: Floats  # NaN where missing; a category's values index its levels
    levels: tuple[str, ...] = ()
    period: float = 360.0
    may_be_codes: bool = False  # whole numbers that repeat, of which nobody has said whether they are quantities
    first_date: pd.Timestamp | None = None  # of dates, whose values are the days since this one

    def as_categories(self) -> "Column":
        codes, levels = pd.factorize(self.values, sort=True)
        values = np.where(codes < 0, np.nan, codes)
        return Column(self.name, "category", values, tuple(map(self.spell, levels)), may_be_codes=self.may_be_codes)

    def spell(self, value: float) -> str:
        if self.first_date is not None:
            return str(self.first_date + pd.Timedelta(seconds=round(value * 86400)))[:19].removesuffix(" 00:00:00")
        return self.levels[int(value)] if self.levels else spell(float(f"{value:.4g}") if abs(value) < 1e4 else value)


def infer_kind(values: pd.Series) -> str:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "ordinal" if values.dtype.ordered else "category"
    if _is_time(values):
        return "numeric"
    values = values.dropna().infer_objects()
    if not pd.api.types.is_numeric_dtype(values):
        distinct = pd.Series(values.unique())
        many_numbers = len(distinct) > MOST_ORDINAL_LEVELS and _mostly_numbers(as_text(distinct.head(200)))
        return "numeric" if many_numbers else "category"
    numbers = values.to_numpy(float)
    implied = SCORER_KINDS.get(str(values.name))
    if implied and len(numbers) and np.ptp(numbers) <= split_kind(implied)[1]:
        return implied
    whole = bool((numbers == numbers.round()).all())
    return "ordinal" if whole and len(pd.unique(numbers)) <= MOST_ORDINAL_LEVELS else "numeric"


def may_be_codes(values: pd.Series) -> bool:
    """Sites numbered 101 to 160 look just like counts. Up to 12 values need no choice: any curve can follow them."""
    if values.dtype.kind not in "iuf" or re.search(QUANTITIES, str(values.name).lower()) or values.name in SCORER_KINDS:
        return False
    numbers = values.dropna().to_numpy(float)
    if not (numbers[:100] == numbers[:100].round()).all() or not (numbers == numbers.round()).all():
        return False
    return MOST_ORDINAL_LEVELS < len(pd.unique(numbers)) <= len(numbers) / ROWS_A_CODE


def _is_time(values: pd.Series) -> bool:
    """Dates and durations count in days from the first."""
    return values.dtype.kind in "mM" or (values.dtype.kind == "O" and pd.api.types.infer_dtype(values) == "date")


def _mostly_numbers(words: pd.Series) -> bool:
    return bool((is_number(words) & ~words.str.match(r"0\d")).mean() > 0.6)


def split_kind(kind: str) -> tuple[str, float]:
    """'angle:180' is an angle that repeats after 180."""
    name, _, period = str(kind).partition(":")
    if name in KINDS and not period:
        return name, 360.0
    length = pd.to_numeric(period, errors="coerce")
    if name == "angle" and 0 < length < np.inf:
        return name, float(length)
    raise InputError(f"'{kind}' is not a kind. Use numeric, ordinal, category, angle (in degrees) or angle:PERIOD.")


def read_column(values: pd.Series, kind: str | None = None) -> Column:
    name, codes_possible = str(values.name), kind is None and may_be_codes(values)
    kind, period = split_kind(kind or infer_kind(values))
    if kind == "category":
        codes, levels = pd.factorize(as_text(values), sort=True)
        return Column(name, kind, np.where(codes < 0, np.nan, codes), tuple(levels))
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
        codes = values.cat.codes.to_numpy()
        return Column(name, kind, np.where(codes < 0, np.nan, codes), tuple(map(spell, values.cat.categories)))
    first_date = pd.Timestamp(values.dropna().min()) if _is_time(values) and values.dtype.kind != "m" else None
    return Column(name, kind, numbers_of(values), (), period, codes_possible, first_date)


def numbers_of(values: pd.Series) -> Floats:
    """The column as finite floats, NaN where missing. An infinite value lies just beyond all others."""
    name = values.name
    if _is_time(values):
        values = values if values.dtype.kind in "mM" else pd.to_datetime(values)
        values = (values - values.min()).dt.total_seconds() / 86400
    if not pd.api.types.is_numeric_dtype(values):
        words = as_text(values)
        values, _ = parse_column(words, decimal=None)
        if not pd.api.types.is_numeric_dtype(values):
            raise _not_numbers(name, words)
    numbers = values.to_numpy(float, na_value=np.nan)
    if np.isinf(numbers).any():
        finite = np.r_[numbers[np.isfinite(numbers)], 0]
        numbers = numbers.clip(finite.min() - 1, finite.max() + 1)
    return numbers


def _not_numbers(name: object, words: pd.Series) -> InputError:
    words = words.dropna().str.strip()
    odd = words[~is_number(words) & ~words.str.lower().isin({*NO_NUMBER, ""})]
    if odd.empty:
        return InputError(
            f"'{name}' holds numbers such as '{words.iloc[0]}' that can be read in more than one way. "
            "Write them with a decimal point and without thousands separators or leading zeros."
        )
    return InputError(
        f"'{name}' should hold numbers, but {len(odd):,} of its cells do not, such as '{odd.iloc[0]}'. "
        "Correct or empty those cells, number its levels in their order, or make its kind 'category'."
    )
