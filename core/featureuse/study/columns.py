"""The columns that models add to a study: what is cached of them, and what is still to compute."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Floats
from featureuse._base.errors import InputError, listing, unknown
from featureuse._base.files import value_hash
from featureuse.data.cells import as_text
from featureuse.data.folding import about_spreading, keyed, link_to, why_gone
from featureuse.data.ids import match_ids
from featureuse.data.kinds import numbers_of
from featureuse.evaluation.estimates import Check
from featureuse.models.spec import aggregated, class_names
from featureuse.storage import hashes
from featureuse.storage.cache import Store
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Ensemble, Model, NetworkFile, ScoreColumns
from featureuse.study.dataset import FILE_KINDS, Dataset, table_of

PREDICTION_VERSION = 1
NO_FILE = "none"
SOFTMAX_TWICE = (
    "Its outputs are probabilities already, and get a second softmax. Change the model, and set Outputs to none."
)


@dataclass(frozen=True)
class Origin:
    """Where a column comes from, if it is not simply measured. It passes through formulas."""

    estimated: bool = False
    models: frozenset[str] = frozenset()  # those that it is derived from
    check: Check | None = None  # of a feature by example. Of several, the worst

    def __or__(self, other: "Origin") -> "Origin":
        check = max(filter(None, [self.check, other.check]), key=lambda check: check.errors, default=None)
        return Origin(self.estimated or other.estimated, self.models | other.models, check)

    def __str__(self) -> str:
        if self.models:
            return f"derived from {' and '.join(sorted(self.models))}"
        return "estimated" if self.estimated else "measured"


@dataclass(frozen=True)
class Computed:
    values: pd.DataFrame
    problems: pd.Series  # by row: why a value is missing
    pending: Bools  # the rows still to compute
    store: Store | None = None
    keys: pd.Series | None = None
    notes: list[str] = field(default_factory=list)
    origin: Origin = Origin()

    @classmethod
    def complete(cls, values: pd.DataFrame, notes: list[str] | None = None) -> "Computed":
        return cls(values, pd.Series(dtype="str"), np.zeros(len(values), bool), notes=notes or [])


def file_keys(dataset: Dataset) -> pd.DataFrame:
    """The hash of each row's files; missing where a file has not been hashed yet."""
    files = dataset.files
    return pd.DataFrame(
        {
            kind: hashes.known(dataset.study.folder, files[f"{kind}_stamp"]).where(files[kind].notna(), NO_FILE)
            for kind in FILE_KINDS
        }
    )


def cached(store: Store, keys: pd.Series, wanted: Bools) -> tuple[pd.DataFrame, pd.Series, Bools]:
    rows, found = store.look_up(keys.where(wanted))
    problems = rows.reindex(columns=["problem"])["problem"].astype("string").fillna("")
    pending = wanted & ~found.to_numpy()
    if pending.any() and (failure := store.failure()):
        raise InputError(failure)
    return rows, problems[problems != ""], pending


def model_files(study: StudyFolder, network: NetworkFile) -> pd.DataFrame:
    return pd.DataFrame(
        [(str(path), hashes.stamp(path)) for path in network.with_paths(study.path).contents()],
        columns=["path", "stamp"],
    )


def network_key(study: StudyFolder, model: Model, seed: int) -> str | None:
    """All that decides the network's outputs. None until its files are hashed."""
    network = model.network
    assert network
    files = model_files(study, network)
    if len(lost := files["path"][files["stamp"] == ""]):
        raise InputError(f"The weights of '{model.name}' are not at '{lost.iloc[0]}'. Add the model again.")
    if (contents := hashes.known(study.folder, files["stamp"])).isna().any():
        return None
    # Of one copy the logits are kept, so correcting the class names or the activation recomputes nothing.
    idle = {"weights", "classes", "assumed", *(["activation", "aggregate"] if network.copies == 1 else [])}
    recipe = network.with_paths(lambda _: ".py").model_dump(exclude=idle)
    return value_hash("network", PREDICTION_VERSION, contents.to_list(), recipe, seed * (network.copies > 1))


def network_columns(dataset: Dataset, hashed: pd.DataFrame, model: Model, wanted: Bools, seed: int) -> Computed:
    network = model.network
    assert network
    dataset.require("image", model.name)
    key = network_key(dataset.study, model, seed)
    store = Store(dataset.study.folder, key or "nothing")
    rows, problems, pending = cached(store, hashed["image"], wanted & dataset.files["image"].notna().to_numpy())
    outputs = rows.drop(columns="problem", errors="ignore").to_numpy(float)
    if outputs.shape[1]:
        class_names(network.classes, outputs.shape[1])
    scores = pd.DataFrame(network.scores(outputs) if outputs.shape[1] else np.nan, rows.index, model.columns)
    notes = [SOFTMAX_TWICE] if network.activation == "softmax" and network.copies == 1 and _add_up(outputs) else []
    return Computed(scores, problems, pending, store if key else None, hashed["image"], notes)


def _add_up(outputs: Floats) -> bool:
    """To 1, as probabilities do, within the rounding of a network with 8 bits."""
    known = outputs[np.isfinite(outputs).all(axis=1)]
    return bool(known.shape[1] > 1 and len(known) and known.min() >= 0 and np.allclose(known.sum(axis=1), 1, atol=0.05))


def ensemble_columns(model: Model, ensemble: Ensemble, members: Mapping[str, Computed | InputError]) -> Computed:
    """A row has a score only where every member has, so no member's training rows get in."""
    scores, pending = [], []
    for name in ensemble.members:
        columns = [f"{name}:{target}" for target in ensemble.classes]
        if not isinstance(member := members.get(name), Computed) or not set(columns) <= set(member.values):
            raise InputError(f"Its member '{name}' is gone, has a mistake or has other classes. Put that right first.")
        scores.append(member.values[columns].to_numpy())
        pending.append(member.pending)
    values = pd.DataFrame(aggregated(np.stack(scores), ensemble.aggregate), columns=model.columns)
    return replace(Computed.complete(values), pending=np.logical_or.reduce(pending))


def score_columns(dataset: Dataset, model: Model, source: ScoreColumns) -> Computed:
    notes = []
    if source.table is None:
        columns = [dataset.column(name) for name in source.columns.values()]
    else:
        ids, samples = keyed(table := table_of(dataset.study, source.table), source.table.id)
        for name in (name for name in source.columns.values() if name not in samples.frame):
            gone = why_gone(samples, str(ids.name)).get(name)
            raise InputError(gone) if gone else unknown(f"column in '{table.name}' named", name, samples.frame.columns)
        link = link_to(ids, dataset.joined.ids.rename(dataset.data.tables[0].id), dataset.frame)
        found = match_ids(dataset.frame[link] if link else dataset.joined.ids, ids)
        notes += [f"In '{table.name}', {samples.note}"] if samples.note else []
        notes += [about_spreading(table.name, link, found, len(ids))] if link else []
        if (found < 0).all():
            raise InputError(
                f"No id of '{table.name}' ({listing(as_text(ids.head(2)))}) matches one of the data "
                f"({listing(dataset.joined.ids.head(2))}). Choose the id column that names the same samples."
            )
        aligned = samples.frame.reindex(found).reset_index(drop=True)
        columns = [aligned[name] for name in source.columns.values()]
        notes += _label_disagreements(dataset, aligned.drop(columns=list(source.columns.values())), table.name)
    values = {name: numbers_of(column) for name, column in zip(model.columns, columns, strict=True)}
    return Computed.complete(pd.DataFrame(values), notes)


def _label_disagreements(dataset: Dataset, aligned: pd.DataFrame, table: str) -> list[str]:
    notes = []
    for name in dataset.data.label:
        if name in aligned and name not in dataset.data.columns:
            ours, theirs = (as_text(values).str.casefold() for values in (dataset.column(name), aligned[name]))
            if count := int((ours.notna() & theirs.notna() & (ours != theirs)).sum()):
                notes.append(
                    f"'{table}' has its own '{name}', which differs from the study's label in {count:,} rows. The "
                    "study's label is used. To use the other one, add this file as a table of the data too."
                )
    return notes
