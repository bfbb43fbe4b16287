"""What the analyses that train a network share: their options, their split of the rows, and their record."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from pydantic import Field

from featureuse._base.arrays import Bools, Ints
from featureuse._base.errors import InputError
from featureuse.analyses.options import Options
from featureuse.analyses.result import Chosen, Frame, Result
from featureuse.analyses.task import Task
from featureuse.data.filters import Filter
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.study.changes.models import ProposedModel


class TrainingOptions(Options):
    part: Literal["head", "network"] = Field("head", title="What to train")
    validation_share: float = Field(0.2, ge=0.05, le=0.45, title="Validation share")
    test_share: float = Field(0.3, ge=0.05, le=0.5, title="Test share")
    column: str | None = Field(None, title="Or split by the column")
    training: list[str] = Field([], title="Its values for training")
    validation: list[str] = Field([], title="For validation")
    test: list[str] = Field([], title="For testing")
    epochs: int | None = Field(None, ge=1, le=1000, title="Epochs")
    rate: float | None = Field(None, ge=1e-8, le=1, title="Learning rate")


class TrainingResult(Result[Chosen]):
    models: list[ProposedModel]
    """The best comes first."""
    split: Frame
    """Each `id`'s `part`."""
    training_curves: Frame
    schedule: str


def split(task: Task, options: TrainingOptions, codes: Ints, unseen: Bools) -> Ints:
    """Each row's part, or -1. Validation and test rows are `unseen` by the original model."""
    from featureuse.training import splits

    usable, groups = (codes >= 0) & task.files["image"].notna().to_numpy(), task.state.groups.to_numpy()
    parts, shares = np.full(len(codes), -1), (options.validation_share, options.test_share)
    if options.column is None:
        usable &= unseen
        parts[usable] = splits.by_group(groups[usable], codes[usable], (1 - sum(shares), *shares), task.seed)
        return parts

    sides, dataset = (options.training, options.validation, options.test), task.state.dataset
    named = [value for side in sides for value in side]
    if not (options.training and options.test) or len(set(named)) < len(named):
        raise InputError(
            f"Choose the values of '{options.column}' for training and for testing, and none for two parts."
        )
    column = dataset.joined.resolve(options.column)
    for part, values in enumerate(sides):
        if values:
            parts[Filter(column=column, values=values).rows(dataset.frame) & usable] = part
    if not options.validation:  # a model has learnt its own training rows by heart, so they cannot validate
        source = splits.TRAINING if (unseen & (parts == splits.TRAINING)).any() else splits.TEST
        rows, share = unseen & (parts == source), shares[0] / (1 if source == splits.TRAINING else sum(shares))
        validates = splits.by_group(groups[rows], codes[rows], (1 - share, share), task.seed)
        parts[rows] = np.where(validates, splits.VALIDATION, source)
    return splits.without_leaks(np.where((parts > splits.TRAINING) & ~unseen, -1, parts), groups)


def training_record(result: TrainingResult[Any]) -> Iterator[Block]:
    counts = result.split["part"].value_counts()
    yield blocks.chart("Training curves", charts.curves(result.training_curves, "Epoch", "Loss", "Method"))
    yield blocks.note(
        f"It was trained on {counts['training']:,} images and validated on "
        f"{counts['validation']:,}; {counts['test']:,} are kept for testing. No group is in two of these. "
        f"{result.schedule}."
    )
