"""A closed model's stress test: one folder of images goes out, and one table comes back."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from featureuse._base.arrays import Pixels
from featureuse._base.errors import InputError, listing
from featureuse._base.files import value_hash, write_bytes
from featureuse.analyses.confirming.tally import ByRow
from featureuse.data.export import csv_bytes
from featureuse.data.folding import keyed
from featureuse.data.ids import match_ids
from featureuse.data.kinds import numbers_of
from featureuse.data.scores import matching_label
from featureuse.data.tables import read_table
from featureuse.storage.settings import Model

EXPORTED, MANIFEST = "edited", "scores.csv"


def name_of(salt: str, key: str, row: int) -> str:
    """It tells neither the image nor the edit."""
    return f"x{value_hash(salt, key, int(row))[:14]}.png"


def export(folder: Path, images: Iterable[tuple[str, Pixels]], model: Model) -> int:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    names = []
    for name, pixels in images:
        Image.fromarray(pixels).save(folder / name, compress_level=1)
        names.append(name)
    write_bytes(
        folder / MANIFEST, csv_bytes(pd.DataFrame({"file": sorted(names)}).reindex(columns=["file", *model.classes]))
    )
    return len(names)


def returned(path: Path, wanted: Mapping[tuple[str, int], str], model: Model) -> dict[str, ByRow]:
    """`wanted` has each trial's and row's file. One that the table lacks has no score."""
    table, names = read_table(path), pd.Series(list(wanted.values()))
    matches = {column: (match_ids(names, table.frame[column].drop_duplicates()) >= 0).sum() for column in table.frame}
    if not matches[key := max(matches, key=matches.__getitem__)]:
        raise InputError(
            f"'{table.name}' names none of the exported files, such as '{names[0]}'. Score the current export."
        )
    ids, samples = keyed(table, key)
    frame = samples.frame.drop(columns=key).dropna(axis=1, how="all")
    own = {column: name for name, column in model.scores.columns.items()} if model.scores else {}
    columns = {own.get(column) or matching_label(column, model.classes): column for column in frame}
    if len(model.classes) == frame.shape[1] == 1:
        columns = {model.classes[0]: frame.columns[0]}
    if lacking := [name for name in model.classes if name not in columns]:
        raise InputError(
            f"'{table.name}' has no filled column for {listing(lacking)}. Name the columns as in {MANIFEST}."
        )
    frame = frame.reindex(match_ids(names, ids))
    values, found = np.column_stack([numbers_of(frame[columns[name]]) for name in model.classes]), dict[str, ByRow]()
    for (trial, row), scores in zip(wanted, values.tolist(), strict=True):
        found.setdefault(trial, {})[row] = scores
    return found
