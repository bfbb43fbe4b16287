"""A user's changes to one column. The file stays as it is."""

from itertools import pairwise

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, FiniteFloat

from featureuse._base.errors import InputError, listing
from featureuse.data.cells import as_text, parse_column, spell
from featureuse.data.kinds import numbers_of


class ColumnEdit(BaseModel):
    """Applied in the order of the fields."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    missing: list[str] = []  # values that mean "not known"
    merge: dict[str, str] = {}  # from a value to the one that replaces it
    bins: list[FiniteFloat] = []  # each is the lowest value of a new bin
    order: list[str] = []  # of levels that are words
    kind: str | None = None
    title: str | None = None

    def applied(self, values: pd.Series) -> pd.Series:
        if self.missing or self.merge:
            words = as_text(values)
            words = words.mask(words.isin(self.missing)).replace(self.merge)
            # With '>90' gone or replaced, a column of ages is numbers.
            values = parse_column(words, "." if pd.api.types.is_numeric_dtype(values) else None)[0].rename(values.name)
        if self.bins:
            edges = sorted(set(self.bins))
            names = [
                f"under {spell(edges[0])}",
                *(f"{spell(low)} to under {spell(high)}" for low, high in pairwise(edges)),
                f"{spell(edges[-1])} or more",
            ]
            binned = pd.cut(numbers_of(values), [-np.inf, *edges, np.inf], right=False, labels=names)
            return pd.Series(binned, values.index, name=values.name)
        if self.order:
            words = as_text(values)
            if unplaced := sorted(set(words.dropna()) - set(self.order)):
                raise InputError(f"The order of '{values.name}' lacks {listing(unplaced)}. Edit that column again.")
            return words.astype(pd.CategoricalDtype(list(dict.fromkeys(self.order)), ordered=True)).rename(values.name)
        return values
