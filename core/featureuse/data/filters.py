"""Choosing rows by a column's values."""

import pandas as pd
from pydantic import BaseModel, ConfigDict

from featureuse._base.arrays import Bools
from featureuse._base.errors import InputError, listing, unknown
from featureuse.data.cells import as_text, folded
from featureuse.data.kinds import numbers_of


class Filter(BaseModel):
    """Rows whose `column` holds one of `values`, or lies between `low` and `high`, both included."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    column: str
    values: list[str] = []
    low: float | None = None
    high: float | None = None

    @classmethod
    def parse(cls, text: str) -> "Filter":
        """COLUMN=A,B or COLUMN=LOW..HIGH, where either end may be left out."""
        column, equals, choice = text.partition("=")
        if not (column and equals and choice):
            raise InputError(f"'{text}' is not a filter. Write COLUMN=A,B or COLUMN=LOW..HIGH.")
        low, dots, high = choice.partition("..")
        if not dots:
            return cls(column=column, values=choice.split(","))
        try:
            return cls(column=column, low=float(low) if low else None, high=float(high) if high else None)
        except ValueError:
            raise InputError(f"The ends of the range in '{text}' must be numbers, as in age=40..60.") from None

    def rows(self, frame: pd.DataFrame) -> Bools:
        if self.column not in frame:
            raise unknown("column", self.column, frame.columns)
        if self.values:
            text = as_text(frame[self.column])
            chosen = text.str.casefold().isin([folded(value.strip()) for value in self.values]).to_numpy()
            if not chosen.any():
                raise InputError(f"No row has {self}. That column holds {listing(text.dropna().unique())}.")
            return chosen
        numbers = numbers_of(frame[self.column])
        low = -float("inf") if self.low is None else self.low
        return (numbers >= low) & (numbers <= (float("inf") if self.high is None else self.high))

    def in_words(self) -> str:
        """To follow the column's title."""
        return "is " + str(self).removeprefix(self.column).lstrip(" =")

    def __str__(self) -> str:
        if self.values:
            return f"{self.column} = {' or '.join(self.values)}"
        ends = [f"{word} {end:g}" for word, end in (("from", self.low), ("up to", self.high)) if end is not None]
        return f"{self.column} {' '.join(ends) or 'known'}"
