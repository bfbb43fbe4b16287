"""Feature use in each checkpoint of one training run."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import multimode

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.errors import InputError
from featureuse._base.files import file_hash, value_hash
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfClass
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data.names import Names
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid
from featureuse.models.spec import WEIGHT_SUFFIXES
from featureuse.study.columns import network_key
from featureuse.study.models import load_network
from featureuse.study.results import results_of
from featureuse.usage.verdicts import USED

MOST_IMAGES = 2000


class CheckpointsOptions(OfClass):
    folder: str = Field(
        title="Folder of checkpoints", description="Of this model's architecture, with the epoch in each name."
    )
    epochs: dict[str, int] | None = Field(None, title="Epochs", description="By file name, where that does not tell.")


class CheckpointsResult(Result[CheckpointsOptions]):
    verdicts_by_epoch: Frame
    """The verdicts, with each `checkpoint` and its `Epoch`."""


def epochs_of(files: list[Path]) -> dict[Path, int]:
    """A number after "epoch", "ep" or "e" or, in names without that, the first whole number in which they differ.

    A file called "last" or "final" follows the others.
    """
    marked: dict[Path, int] = {}
    for mark in (r"(?<![a-z])ep(?:och)?\D?", r"(?<![a-z\d.])e[_=]?"):  # and never the e of a rate such as 1e-4
        marked = marked or {
            file: int(found[1]) for file in files if (found := re.search(rf"(?i){mark}(\d+)", file.stem))
        }
    numbers = {file: digits for file in files if (digits := re.findall(r"(?<![\d.])\d+(?!\d|\.\d)", file.stem))}
    if not marked and numbers:
        usual = max(multimode(map(len, numbers.values())))  # 'resnet18_best' has one less
        numbers = {file: digits for file, digits in numbers.items() if len(digits) == usual}
        varying = (column for column in zip(*numbers.values(), strict=True) if len(set(column)) > 1)
        marked = dict(zip(numbers, map(int, next(varying, ())), strict=False))
    last = [file for file in files if file not in marked and re.search(r"(?i)last|final", file.stem)]
    return marked | dict.fromkeys(last[:1], max(marked.values(), default=0) + 1)


def checkpoints_in(folder: Path, corrected: Mapping[str, int] | None) -> dict[Path, int | None]:
    """Each file's epoch, as the user or else its name gives it."""
    files = [file for file in sorted(folder.glob("*")) if file.suffix in WEIGHT_SUFFIXES]
    read = epochs_of(files)
    return {file: (corrected or {}).get(file.name, read.get(file)) for file in files}


def run(task: Task, options: CheckpointsOptions) -> CheckpointsResult:
    from featureuse.models.architectures import load_into
    from featureuse.models.weights import read_weights

    state, target, folder = task.state, task.output(options.target), task.state.study.path(options.folder)
    files = checkpoints_in(folder, options.epochs)
    epochs = {file: epoch for file, epoch in files.items() if epoch is not None}
    if len(epochs) < 2 or not state.feature_names:
        raise InputError(
            f"This needs a feature, and at least two checkpoints with a number in their names in '{folder.name}'."
        )
    rows, scores = np.sort(task.rows(MOST_IMAGES)), {}
    warnings = [f"'{file.name}' is left out: its name gives no epoch." for file in files if file not in epochs]
    for file in sorted(epochs, key=epochs.__getitem__):
        network = load_network(state.study, task.model)
        try:
            load_into(network.body, read_weights(file))
        except (InputError, OSError) as error:
            cause = error if isinstance(error, InputError) else "It is damaged or cut short."
            warnings.append(f"'{file.name}' is left out. {cause}")
            continue
        network.spec = network.spec.model_copy(update={"weights": ""})
        key = value_hash("checkpoint", network_key(state.study, task.model, task.seed), file_hash(file))
        scores[file.name] = network.spec.scores(task.outputs(network, key, rows))[:, target]
    if not scores:
        raise InputError(warnings[-1])
    verdicts = results_of(state).of_scores(pd.DataFrame(scores, rows)).rename(columns={"prediction": "checkpoint"})
    verdicts.insert(0, "Epoch", verdicts["checkpoint"].map({file.name: epoch for file, epoch in epochs.items()}))
    return CheckpointsResult(verdicts_by_epoch=verdicts, warnings=warnings)


@draw.register
def _blocks(result: CheckpointsResult, names: Names) -> Iterator[Block]:
    verdicts = result.verdicts_by_epoch
    verdicts = verdicts.assign(Feature=verdicts["feature"].map(names.feature), Strength=verdicts["strength"])
    first_use = verdicts[verdicts["verdict"] == USED].groupby("Feature", sort=False)["Epoch"].min()
    text = "No checkpoint shows evidence of using a feature."
    if len(first_use):
        uses = ", ".join(f"{title} at epoch {epoch}" for title, epoch in first_use.items())
        text = f"The “{names.label(result.options.target)}” score is first seen to use {uses}."
    figure = charts.curves(verdicts, "Epoch", "Strength", "Feature")
    for trace, (_, cells) in zip(figure.data, verdicts.groupby("Feature", sort=False), strict=True):
        trace.marker.symbol = [
            trace.marker.symbol + ("" if verdict == USED else "-open") for verdict in cells["verdict"]
        ]
        trace.mode = "lines+markers"
    files = verdicts[["checkpoint", "Epoch"]].drop_duplicates().rename(columns={"checkpoint": "File"})
    yield blocks.finding(text)
    yield blocks.chart("Each feature's strength", figure)
    yield blocks.note("A filled marker is used, an open one is not. A file called “last” is put after the others.")
    yield Grid("epochs", files)


KIND = Kind(
    name="checkpoints",
    title="During training",
    description="Each feature's strength in each checkpoint of one training run.",
    options=CheckpointsOptions,
    result=lambda _: CheckpointsResult,
    run=run,
    all_features=True,
    added=("epochs",),
)
