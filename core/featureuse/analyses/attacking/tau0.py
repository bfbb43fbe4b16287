"""τ⁰ of a study's model."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfDecision
from featureuse.analyses.result import Frame, Picture, Result, draw
from featureuse.analyses.task import Task
from featureuse.analyses.true_classes import classes_of, correctly_classified
from featureuse.data.names import Names
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block

if TYPE_CHECKING:
    from torch import Tensor

    from featureuse.adversarial.goal import Classifier
    from featureuse.adversarial.tau import TauZero

STRIP, MOST_IMAGES, Z = 7, 2000, 1.96


class Tau0Options(OfDecision):
    pairs: int = Field(100, ge=10, le=100_000, title="Pairs of images")


class Tau0Result(Result[Tau0Options]):
    tau0: Frame
    """The estimate and its 95% interval as `Pairs` are added."""
    mean_blend: float
    """The share of the way to the other image at which the decision changes, on average."""
    strip: list[tuple[float, str, Picture]]
    """One pair's blends: the other image's share, the decision, and the blend."""

    @property
    def value(self) -> float:
        """τ⁰, for pixels from 0 to 255."""
        return float(self.tau0["τ⁰"].iloc[-1])

    @property
    def standard_error(self) -> float:
        return (float(self.tau0["high"].iloc[-1]) - self.value) / Z


def run(task: Task, options: Tau0Options) -> Tau0Result:
    from featureuse.adversarial.goal import classifier_of
    from featureuse.adversarial.tau import tau_zero

    classes = classes_of(task, options.finding)
    classifier = classifier_of(task.network, classes.output)
    rows = correctly_classified(task, classifier, classes.codes, min(2 * options.pairs, MOST_IMAGES))
    found = tau_zero(
        classifier,
        lambda chosen: task.pixels(rows[chosen]),
        classes.codes[rows],
        task.state.groups.to_numpy()[rows],
        options.pairs,
        task.seed,
        task.batch_size,
        task.progress,
    )
    return summarised(found, classifier, task.pixels(rows[found.pairs[0]]), classes.names)


def summarised(found: "TauZero", classifier: "Classifier", pair: "Tensor", names: list[str]) -> Tau0Result:
    from featureuse.models.network import as_pixels

    counts = np.unique(np.geomspace(5, len(found.distances), 20).round().astype(int))
    mean, error = 255 * np.array([found.estimate(count) for count in counts]).T
    shares = np.linspace(0, 1, STRIP).tolist()
    blends = pair[:1].lerp(pair[1:], pair.new_tensor(shares).view(-1, 1, 1, 1))
    decisions = [names[index] for index in classifier(blends).argmax(dim=1).tolist()]
    return Tau0Result(
        tau0=pd.DataFrame({"Pairs": counts, "τ⁰": mean, "low": mean - Z * error, "high": mean + Z * error}),
        mean_blend=found.blends.mean(),
        strip=list(zip(shares, decisions, as_pixels(blends.expand(-1, 3, -1, -1)), strict=True)),
    )


@draw.register
def tau0_blocks(result: Tau0Result, names: Names, private: bool = True) -> Iterator[Block]:
    captions = [f"{share:.0%}: {names.label(decision)}" for share, decision, _ in result.strip]
    yield blocks.finding(
        f"τ⁰ is {result.value:,.0f} ± {result.standard_error:,.0f} (standard error), for pixels from 0 to 255. On "
        f"average the decision changes {result.mean_blend:.0%} of the way to the other image."
    )
    yield blocks.pictures([blend for *_, blend in result.strip], captions, len(captions), private)
    yield blocks.chart(
        "The estimate as pairs are added, with its 95% interval",
        charts.curves(result.tau0, "Pairs", "τ⁰", log_x=True),
    )


KIND = Kind(
    name="tau0",
    title="τ⁰",
    description=(
        "How far an image must move towards one of another class before the decision changes. It puts an attack's "
        "size in proportion."
    ),
    options=Tau0Options,
    result=lambda _: Tau0Result,
    run=run,
    subject=("finding",),
    needs="images",
)
