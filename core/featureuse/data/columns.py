"""Giving each column of a table its own name, and one plain value in each cell."""

from decimal import Decimal

import numpy as np
import pandas as pd

from featureuse._base.errors import listing
from featureuse.data.cells import as_text, composed, spell

MOST_SPREAD = 100  # numbers in a cell. More are an embedding, not a score per class


def plain_columns(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The table, and a note on each decision. One that is plain already comes back as it is."""
    notes: list[str] = []
    if frame.columns.is_unique and not any(_nested(values) for _, values in frame.items()):
        return frame, notes
    versions: dict[object, list[pd.Series]] = {}
    for _, values in frame.items():
        for name, part in _flat(values, notes).items():
            versions.setdefault(name, []).append(part)
    columns = {}
    for name, parts in versions.items():
        first = as_text(parts[0]) if len(parts) > 1 else None
        if all(as_text(part).equals(first) for part in parts[1:]):
            columns[name] = parts[0]
            if len(parts) > 1:
                notes.append(f"The {len(parts)} columns named '{name}' are equal, and are read as one.")
        else:
            # None keeps the bare name, so that nobody gets the wrong one unawares.
            numbered = {f"{name} ({number})": part for number, part in enumerate(parts, 1)}
            columns.update(numbered.items())
            notes.append(f"The columns named '{name}' differ, and are now {listing(numbered)}.")
    return pd.DataFrame({name: part.array for name, part in columns.items()}, frame.index), notes


def with_composed_names(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.rename(columns=lambda name: composed(str(name)))


def _nested(values: pd.Series) -> bool:
    if values.dtype != object or not len(known := values.dropna()):
        return False
    return isinstance(known.iloc[0], list | tuple | set | np.ndarray | dict | bytes | Decimal)


def _flat(values: pd.Series, notes: list[str]) -> dict[object, pd.Series]:
    name = values.name
    if not _nested(values):
        return {name: values}
    known = values.dropna()
    try:
        match known.iloc[0]:
            case Decimal():
                return {name: values.astype(float)}
            case bytes():
                return {name: values.map(bytes.decode, na_action="ignore")}
            case dict():
                fields = pd.DataFrame([cell if isinstance(cell, dict) else {} for cell in values], values.index)
                named = [_flat(part.rename(f"{name}.{field}"), notes) for field, part in fields.items()]
                return {key: part for parts in named for key, part in parts.items()}
        return _lists(values, notes)
    except (TypeError, ValueError):
        notes.append(f"'{name}' is left out: its cells are neither single values nor short lists of them.")
        return {}


def _lists(values: pd.Series, notes: list[str]) -> dict[object, pd.Series]:
    """Numbers of one length, such as probabilities, get a column each. Other lists name findings."""
    name, known = values.name, values.dropna()
    lengths = set(known.map(len))
    if max(lengths) > MOST_SPREAD:
        raise ValueError
    kind = pd.api.types.infer_dtype([item for cell in known for item in cell])
    if len(lengths) == 1 and kind in ("floating", "integer", "boolean", "mixed-integer-float"):
        numbers = np.full((len(values), width := lengths.pop()), np.nan)
        numbers[values.notna().to_numpy()] = [list(cell) for cell in known]
        if width == 1:
            return {name: pd.Series(numbers[:, 0], values.index)}
        notes.append(f"The lists in '{name}' are now the columns '{name}_0' to '{name}_{width - 1}'.")
        return {f"{name}_{index}": pd.Series(numbers[:, index], values.index) for index in range(width)}
    if kind not in ("string", "integer", "empty"):
        raise TypeError
    return {name: values.map(lambda cell: "|".join(map(spell, cell)) or "none", na_action="ignore").astype("str")}
