"""TCAV: whether a score rises along a feature's direction inside the network."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.arrays import Bools
from featureuse._base.errors import InputError, unknown
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfClass
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data.names import Names
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.study.training_rows import held_out

READABLE = 0.65  # the balanced accuracy below which a concept has no direction
RANDOM = "Random"


class TcavOptions(OfClass):
    feature: str = Field(title="Feature")
    threshold: float | None = Field(None, title="Present above", description="By default, the median.")
    level: str | None = Field(None, title="Present at the level", description="For categories.")
    layer: str | None = Field(None, title="Layer", description="By default, the last feature map but one.")
    images: int = Field(500, ge=40, le=5000, title="Images")


class TcavResult(Result[TcavOptions]):
    tcav: Frame
    """The `TCAV score` of each run, for the `Concept` and for random ones."""
    condition: str
    """Where the feature counts as present, such as "above 0"."""
    layer: str
    accuracy: float
    """How well the layer tells the concept from the rest."""
    p_value: float
    differs: bool

    @property
    def score(self) -> float:
        return float(self.tcav["TCAV score"][self.tcav["Concept"] != RANDOM].mean())

    @property
    def random_score(self) -> float:
        return float(self.tcav["TCAV score"][self.tcav["Concept"] == RANDOM].mean())


def run(task: Task, options: TcavOptions) -> TcavResult:
    from featureuse.explain.tcav import RUNS, tcav
    from featureuse.models import layers

    present, known, condition = _concept(task, options)
    # Above the last map, the gradient is the same for every image, and the score could only be 0 or 1.
    layer = layers.feature_map(task.network, options.layer or list(layers.feature_maps(task.network))[-2:][0])
    rows = np.concatenate([task.rows(options.images // 2, known & side) for side in (present, ~present)])
    pooled = [
        [
            maps.float().mean(dim=(2, 3)).cpu().numpy()
            for maps in layers.with_slopes(task.network, layer, pixels, task.output(options.target))[:2]
        ]
        for _, pixels in task.batches(rows, "Reading the layer")
    ]
    activations, slopes = (np.concatenate(part) for part in zip(*pooled, strict=True))
    if not (of_class := task.of_class(options.target)[rows]).any():
        raise InputError(f"The sample holds no image of '{options.target}'. Use more images.")
    found = tcav(activations, slopes[of_class], present[rows], task.seed)
    concepts = [f"{options.feature} {condition}"] * RUNS + [RANDOM] * RUNS
    unreadable = (
        f"The layer hardly tells images with this feature from the rest ({found.accuracy:.0%} right), so TCAV finds no "
        "direction for it, and says nothing about its use."
    )
    return TcavResult(
        tcav=pd.DataFrame({"Concept": concepts, "TCAV score": np.r_[found.scores, found.random_scores]}),
        condition=condition,
        layer=layer,
        accuracy=found.accuracy,
        p_value=found.p_value,
        differs=found.p_value <= task.state.settings.audit.alpha,
        warnings=[unreadable] if found.accuracy < READABLE else [],
    )


def _concept(task: Task, options: TcavOptions) -> tuple[Bools, Bools, str]:
    """Where the feature is present, where it is known, and that in words."""
    column = task.state.column(options.feature)
    known = ~np.isnan(column.values) & held_out(task.state.dataset, task.model)
    if not known.any():
        raise InputError(f"'{options.feature}' has no values for this model's images. Choose another feature.")
    if column.kind == "category":
        level = options.level or column.levels[-1]
        if level not in column.levels:
            raise unknown(f"level of '{options.feature}' named", level, column.levels)
        return column.values == column.levels.index(level), known, f"is {level}"
    values, threshold = column.values[known], options.threshold
    if threshold is None:
        threshold = min(np.median(values), values[values < values.max()].max(initial=values.min()))
    return column.values > threshold, known, f"above {threshold:.3g}"


@draw.register
def _blocks(result: TcavResult, names: Names) -> Iterator[Block]:
    concept = f"{names.feature(result.options.feature)} {result.condition}"
    runs = result.tcav.assign(Concept=result.tcav["Concept"].where(result.tcav["Concept"] == RANDOM, concept))
    outcome = blocks.finding(
        f"Moving towards “{concept}” raises the “{names.label(result.options.target)}” output for {result.score:.0%} "
        f"of that class's images, against {result.random_score:.0%} for random concepts. The two "
        f"{'differ' if result.differs else 'do not clearly differ'} (p = {result.p_value:.2g})."
    )
    if result.accuracy >= READABLE:
        yield outcome
    yield blocks.note(
        f"At the layer {result.layer}. TCAV does not hold the label fixed, so it also responds to features that "
        "merely go with the class."
    )
    yield blocks.chart(
        "Each run's score", charts.curves(runs, "Concept", "TCAV score", joined=False, levels={"No effect": 0.5})
    )


KIND = Kind(
    name="tcav",
    title="TCAV",
    description="Whether the score rises along the feature's direction inside the network.",
    options=TcavOptions,
    result=lambda _: TcavResult,
    run=run,
    subject=("target", "feature"),
)
