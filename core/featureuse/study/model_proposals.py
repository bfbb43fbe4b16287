"""What a new model probably is: its architecture, its name, its classes and its columns of scores."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from featureuse.data import proposals
from featureuse.data.folding import keyed
from featureuse.data.scores import Score, matching_label
from featureuse.data.tables import Table
from featureuse.storage import hashes
from featureuse.study.dataset import Dataset

if TYPE_CHECKING:
    from featureuse.models.spec import Proposal


def propose_network(model: str, architecture: str | None) -> "Proposal":
    return _proposal(model, architecture, Path(model).is_file() and hashes.stamp(Path(model)))


@lru_cache(maxsize=8)
def _proposal(model: str, architecture: str | None, stamp: object) -> "Proposal":
    from featureuse.models.network import propose

    return propose(model, architecture)


def needs_architecture(model: str) -> bool:
    """Whether it is a file of weights alone."""
    path = Path(model)
    return path.is_file() and path.name != "config.json" and _format(path, hashes.stamp(path)) == "state_dict"


@lru_cache(maxsize=8)
def _format(path: Path, stamp: str) -> str:
    from featureuse.models.weights import format_of

    return format_of(path)


def architecture_names() -> list[str]:
    from featureuse.models.architectures import names

    return names()


def name_of(source: str) -> str:
    """For a model from this file, folder or published name."""
    path = Path(source.replace(":", " "))
    return path.parent.name if path.name == "config.json" else path.stem if Path(source).is_file() else path.name


def label_guesses(dataset: Dataset) -> list[list[str]]:
    """What a network's classes may be, in the order that training tools give them."""
    return [list(dataset.labels.names), dataset.data.label]


def class_of(dataset: Dataset, column: str) -> str:
    return matching_label(column, dataset.labels.findings) or Score.of(column).target


def propose_scores(
    dataset: Dataset, table: Table | None, id_column: str | None = None
) -> tuple[str | None, pd.DataFrame, list[str]]:
    """Of a model's own table: its id, the table with a row for each, and its score columns. Or those of the data."""
    frame = dataset.frame
    if table is not None:
        id_column = id_column or proposals.propose_id(table.frame, dataset.joined.ids)[0]
        frame = keyed(table, id_column, alone=True)[1].frame
    return id_column, frame, proposals.score_columns(frame, dataset.labels.findings, only_scores=table is not None)


def score_sets(dataset: Dataset, columns: Sequence[str]) -> dict[str, list[str]]:
    """Columns such as `old:mel` and `new:mel`, by the model that they are named after. Empty if no class repeats."""
    classes, sets = [class_of(dataset, column) for column in columns], dict[str, list[str]]()
    for column, name in zip(columns, classes, strict=True) if len(set(classes)) < len(classes) else ():
        rest = re.sub(re.escape(name) + r"(?![^\W_])", "", column, count=1, flags=re.IGNORECASE)
        sets.setdefault(rest.replace(":", " ").strip(" _-.()") or "model", []).append(column)
    return sets


def weights_beside(dataset: Dataset) -> Path | None:
    """The one model file in the folder of the first table, if there is just one."""
    table = dataset.study.path(dataset.data.tables[0].path)
    files = (table if table.is_dir() else table.parent).glob("*")
    found = [file for file in files if file.suffix in (".safetensors", ".pt", ".pth", ".ckpt", ".onnx")]
    return found[0] if len(found) == 1 else None
