"""The ways to retrain a model against a feature, and choosing among them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from featureuse._base.arrays import Floats, Ints
from featureuse.data.kinds import Column
from featureuse.training.losses import ConditionalHSIC, ConditionalMI, MaximumPartialCorrelation
from featureuse.training.trainer import Penalty, Schedule

PENALTIES = {"hsic": ConditionalHSIC, "cmi": ConditionalMI, "mpcc": MaximumPartialCorrelation}
SCHEDULES = {
    "head": Schedule(epochs=10, rate=0.02, batch=384, decay=0.003, least_steps=30),
    "network": Schedule(epochs=3, rate=1e-4, batch=64),
}
SLACK = 0.02  # of accuracy, that the proposal may give up


@dataclass(frozen=True)
class Bias:
    values: torch.Tensor
    levels: Ints  # a few; -1 where missing
    names: list[str]
    categorical: tuple[int, ...]

    def penalty(self, name: str) -> Penalty:
        return PENALTIES[name](self.categorical)


def bias_of(column: Column) -> Bias:
    values, known = column.values, ~np.isnan(column.values)
    distinct = np.unique(values[known])
    if column.kind == "category" or len(distinct) <= 3:
        levels, names = np.searchsorted(distinct, values), [column.spell(one) for one in distinct]
    else:
        middle = np.median(values[known])
        cut = middle if middle < distinct[-1] else distinct[-2]
        levels, names = (values > cut).astype(int), [f"up to {column.spell(cut)}", f"above {column.spell(cut)}"]
    turn = 2 * np.pi * values / column.period
    # Ranks, so that one outlier does not set the scale.
    columns = np.c_[np.cos(turn), np.sin(turn)] if column.kind == "angle" else pd.Series(values).rank().to_numpy()
    return Bias(
        torch.tensor(columns, dtype=torch.float32),
        np.where(known, levels, -1),
        names,
        (0,) * (column.kind == "category"),
    )


def candidates(schedule: Schedule, weights: list[float]) -> dict[str, Schedule]:
    """The penalty comes with reweighting: a batch must hold the rare combinations for it to see anything."""
    penalised = {f"Penalty {weight:g}": replace(schedule, weight=weight, reweigh=True) for weight in weights}
    return {"Plain retraining": schedule, "Reweighting": replace(schedule, reweigh=True), **penalised}


def proposal(reliance: Floats, accuracy: Floats, worst_group: Floats) -> int:
    """The least reliance among those that are about as accurate as the original, which comes first."""
    fit = np.ones(len(reliance) - 1, bool)
    for measure in map(np.nan_to_num, (accuracy, worst_group)):
        fit &= measure[1:] >= min(measure[0], measure[1:][fit].max()) - SLACK
    return 1 + int(np.argmin(np.where(fit, np.nan_to_num(reliance[1:], nan=1), np.inf)))
