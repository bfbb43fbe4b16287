"""From what a program passes to what a study keeps: paths, tables in memory, modules and functions."""

import io
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from featureuse._base.errors import InputError, listing
from featureuse._base.progress import warn
from featureuse.data.cells import spell
from featureuse.data.columns import plain_columns
from featureuse.data.tables import is_table
from featureuse.features.folder import score
from featureuse.models.request import ModelRequest
from featureuse.storage import kept_tables
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import TableFile, Training
from featureuse.study.changes.models import ensemble_of, network_file, score_source
from featureuse.study.dataset import Dataset, table_of
from featureuse.study.model_proposals import label_guesses, propose_scores

FilePath = str | PathLike[str]


def table_path(study: StudyFolder, source: FilePath | pd.DataFrame, name: str) -> Path:
    """A table in memory is saved in the study."""
    if not isinstance(source, pd.DataFrame):
        return Path(source).expanduser()
    frame, notes = plain_columns(source.reset_index(drop=source.index.names == [None], allow_duplicates=True))
    for note in notes:
        warn(note)
    frame = frame.rename(columns=str)
    frame.attrs = {}
    try:
        frame.to_parquet(content := io.BytesIO())
    except (ValueError, TypeError) as error:
        raise InputError(f"The table cannot be saved ({error}). Give each column one name and one type.") from None
    return kept_tables.keep(study, name, content.getvalue())


def stored_options(study: StudyFolder, options: Mapping[str, Any], paths: Sequence[str]) -> dict[str, Any]:
    """A program's paths start from its own folder, and a study's from the study."""
    given = {name: value for name, value in options.items() if value is not None}
    return given | {name: study.stored(Path(given[name])) for name in paths if name in given}


def measured(dataset: Dataset, name: str, function: Callable[..., object]) -> pd.DataFrame:
    """A study holds no code, so it keeps the function's values."""
    dataset.require("image", name)
    images, masks = (folder and dataset.study.path(folder) for folder in (dataset.data.images, dataset.data.masks))
    assert images
    values = score(
        images, features={name: function}, masks=masks or None, grey_range=dataset.data.grey_range
    ).set_index("id")[name]
    found = dataset.found["image"]
    assert isinstance(found, pd.DataFrame)
    return pd.DataFrame({"id": dataset.joined.ids, name: found["id"].map(values)})


def training(trained_on: str | Mapping[str, Any]) -> Training:
    if isinstance(trained_on, Mapping) and len(trained_on) == 1:
        [(column, values)] = trained_on.items()
        marked = values if isinstance(values, list | tuple | set) else [values]
        return Training(rows="column", column=column, values=list(map(spell, marked)))
    if trained_on in ("none", "unknown"):
        return Training.model_validate({"rows": trained_on})
    raise InputError('Give `trained_on` as "none", "unknown", or a column with its values: {"split": "train"}.')


def model_source(
    dataset: Dataset, model: Any, name: str, request: ModelRequest, columns: Sequence[str] | None, id_column: str | None
) -> dict[str, Any]:
    """The one of a model's `network`, `scores` and `ensemble` that it has."""
    study = dataset.study
    if isinstance(model, list | tuple):
        return {"ensemble": ensemble_of(study.settings(), model, request.aggregate)}
    is_path = isinstance(model, str | PathLike)
    if model is None or isinstance(model, pd.DataFrame) or (is_path and is_table(Path(model))):
        file = None if model is None else TableFile(path=study.stored(table_path(study, model, f"scores {name}")))
        table = table_of(study, file) if file else None
        id_column, frame, proposed = propose_scores(dataset, table, id_column)
        if file:
            file.id = id_column
        if not (chosen := list(columns or proposed)):
            raise InputError(f"None of {listing(frame.columns)} looks like a score. Name the scores with `columns`.")
        return {"scores": score_source(dataset, chosen, list(request.classes), file)}

    if not (is_path or hasattr(model, "state_dict")):
        raise InputError(
            "A study cannot keep a function or an estimator. Add the scores that `featureuse.predict` gives."
        )
    dataset.require("image", name)
    network, classes = request.network(model, warn, label_guesses(dataset))
    if is_path:
        return {"network": network_file(study, network.spec, classes, str(model))}
    from featureuse.models.saving import saved

    return {"network": network_file(study, saved(network, study.folder / "files" / "models"), classes)}
