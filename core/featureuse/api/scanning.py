"""`featureuse.scan`: a scan without a study."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from featureuse._base.cluster import Machine
from featureuse._base.errors import InputError, unknown
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import to_listener
from featureuse.analyses.discovering.scan import ScanResult
from featureuse.api.sources import FilePath
from featureuse.api.study import Study
from featureuse.runner.records import Record
from featureuse.storage.settings import Analysis
from featureuse.study.changes.data import add_data
from featureuse.study.compute import compute_columns
from featureuse.study.dataset import Dataset
from featureuse.study.embeddings import BACKBONE
from featureuse.study.model_proposals import class_of


def scan(
    images: FilePath,
    table: pd.DataFrame,
    *,
    label: str | Sequence[str],
    predictions: str | Sequence[str],
    id: str | None = None,
    group: str | None = None,
    features: str | Sequence[str] = (),
    masks: FilePath | None = None,
    seed: int = 0,
    device: str = "auto",
    n_jobs: int | None = None,
) -> ScanResult:
    """Find what a model's scores follow in the images, without the model and without a guess.

    The first call downloads a pretrained network of 47 MB.

    Args:
        images: The folder of images.
        table: A row per image.
        label: The true label, as for `audit`.
        predictions: Columns of one model's scores.
        id: The column that names the images. By default, the one that matches their names.
        group: The id of the lesion or patient, where one has several rows.
        features: Columns that are known already. The scan prefers what they do not explain.
        masks: The folder of lesion masks, to say what lies outside the lesion.
        seed: Decides which lesions are searched and which are tested.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        n_jobs: How many cores to use. By default all.

    Returns:
        `candidates`, a row each with the best first, and their `values` in every image. A notebook shows their cards.

    Example:
        >>> found = featureuse.scan("demo/files/images", table, label="diagnosis", predictions="shortcut:nevus")
        >>> found.values.columns[:2].to_list()
        ['id', 'candidate_1']
    """
    predictions, features = ([names] if isinstance(names, str) else list(names) for names in (predictions, features))
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"The table must be a pandas DataFrame, not {type(table).__name__}.")
    for name in {*predictions, *features} - set(table.columns):
        raise unknown("column", name, table.columns)
    with tempfile.TemporaryDirectory() as scratch, limited_cores(n_jobs):
        study, machine = Study(Path(scratch), create=True), Machine(device)
        study.add_data(table, label=label, images=images, masks=masks)
        add_data(study._folder, study._folder.path(study._folder.settings().data.tables[0].path), id)
        study.configure(group=group, seed=seed)
        classes = [class_of(study._state.dataset, name) for name in predictions]
        classes = classes if len(set(classes)) == len(classes) else predictions
        study.add_model(name="the model", columns=predictions, classes=classes, trained_on="none")
        for name in features:
            study.add_feature(name)
        state = compute_columns(study._folder, to_listener, machine)
        record = Record(state, Analysis(kind="scan", model="the model", options={"known": features}))
        found = record.computed(to_listener, machine)
        assert isinstance(found, ScanResult)
        columns = dict(zip(state.settings.model("the model").columns, predictions, strict=True))
        found.candidates["prediction"] = found.candidates["prediction"].map(columns)
        found.values = _in_every_image(state.dataset, found, machine)
        return found


def _in_every_image(dataset: Dataset, found: ScanResult, machine: Machine) -> pd.DataFrame:
    """Those that were not scanned pass through in batches, so that memory stays flat."""
    from featureuse.models.backbone import backbone
    from featureuse.models.predict import predict

    listed, files = dataset.image_files, dataset.files.dropna(subset="image")
    assert listed is not None
    unlisted = listed[~listed["path"].isin(files["image"])].rename(columns={"path": "image"})
    files = pd.concat([files, unlisted], ignore_index=True)
    values = found.values.set_index("id").reindex(files["id"]).to_numpy(float, copy=True)
    rest = np.flatnonzero(np.isnan(values).any(axis=1))
    for batch in predict([backbone(BACKBONE)], files["image"][rest].to_list(), machine=machine) if len(rest) else []:
        values[rest[batch.rows]] = found.values_of(batch.outputs[0].astype("f2"))
        to_listener("Describing the other images", batch.rows.stop, len(rest))
    return pd.concat([files["id"], pd.DataFrame(values, columns=found.values.columns[1:])], axis=1)
