"""Which rows a model was trained on, and so is not tested on."""

import json

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools
from featureuse._base.errors import InputError, listing
from featureuse.data.filters import Filter
from featureuse.storage.settings import Model, Settings
from featureuse.study.dataset import Dataset


def training_rows(dataset: Dataset, model: Model) -> Bools:
    training = model.trained_on
    rows = np.zeros(len(dataset.frame), bool)
    if training.rows == "column" and training.column:
        rows |= Filter(column=dataset.joined.resolve(training.column), values=training.values).rows(dataset.frame)
    if training.also:
        try:
            rows |= dataset.joined.ids.isin(json.loads(dataset.study.path(training.also).read_bytes())).to_numpy()
        except (OSError, ValueError, TypeError):
            raise InputError(
                f"The list of its training rows, '{training.also}', cannot be read. Train it again."
            ) from None
    return rows


def held_out(dataset: Dataset, model: Model) -> Bools:
    """The labelled rows that the model was not trained on."""
    rows = (dataset.labels.codes >= 0) & ~training_rows(dataset, model)
    if not rows.any():
        raise InputError(f"'{model.name}' was trained on every labelled row. Add data that it has not seen.")
    return rows


def training_note(dataset: Dataset, settings: Settings, groups: pd.Series, model: Model) -> str:
    """To be shown with its results."""
    training, name = model.trained_on, f"'{model.name}'"
    earlier = [training_note(dataset, settings, groups, source) for source in settings.sources_of(model)[1:]]
    lacks_concept = model.network and model.network.removed
    if model.ensemble:
        return " ".join([f"{name} is the {model.ensemble.aggregate} of {listing(model.ensemble.members)}.", *earlier])
    if lacks_concept and training.also:
        return f"{name} lacks a concept, and is tested apart from the {dataset.nouns.subject}s that it was found in."
    if lacks_concept and earlier:
        return f"{name} lacks a concept that was found in some of these rows, which can flatter it. {earlier[0]}"
    if training.also:
        tested = f"is tested on the {held_out(dataset, model).sum():,} rows that were kept apart"
        return " ".join([f"{name} was trained here, and {tested}.", *earlier[:1]])
    if training.rows == "none":
        return f"{name} was trained on none of these rows."
    if training.rows == "unknown":
        return (
            f"It is unknown which rows {name} was trained on. A model can behave differently on rows that it has seen, "
            "so its verdicts may not hold for new data."
        )
    trained = training_rows(dataset, model)
    note = f"{name} was trained on the {trained.sum():,} rows where {training.column} is "
    note += f"{' or '.join(training.values)}. They are left out."
    if shared := int(groups[~trained].isin(groups[trained]).sum()):
        note += f" {shared:,} other rows share a group or an image with one of them, and are kept."
    return note
