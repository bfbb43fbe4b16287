"""Clusters of images whose heatmaps look alike. Each can start a feature."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.errors import DoesNotFit
from featureuse.analyses.discovering.discovered import (
    AS_FEATURE,
    MIN_CLASS_IMAGES,
    SHOWN,
    Illustration,
    by_construction,
    features_by_example,
    illustrated,
    illustration,
)
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfClass
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data.names import Names
from featureuse.explain.methods import SALIENCY, flaw
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Offer
from featureuse.figures.pictures import HEAT_LEGEND
from featureuse.storage.settings import Feature


class SprayOptions(OfClass):
    method: str | None = Field(None, title="Heatmaps", description="By default Grad-CAM, or the next that fits.")
    clusters: int | None = Field(
        None, ge=2, le=20, title="Clusters", description="By default, as the heatmaps suggest."
    )
    images: int = Field(400, ge=20, le=3000, title="Images")


class SprayResult(Result[SprayOptions]):
    """Every list has an entry per cluster, the largest first."""

    clusters: Frame
    """`id`, `cluster`, and `x` and `y` on a map."""
    method: str
    empty_maps: int
    sizes: list[int]
    illustrations: list[Illustration]
    features: list[Feature]


def run(task: Task, options: SprayOptions) -> SprayResult:
    from featureuse.explain import saliency, spray

    target, rows = (
        task.output(options.target),
        task.rows(options.images, task.of_class(options.target), MIN_CLASS_IMAGES),
    )
    abilities = task.model.abilities
    method = options.method or saliency.first_fitting(task.network, task.pixels(rows[:1]), target, abilities)[0].name
    if obstacle := SALIENCY.pick(method).obstacle(abilities):
        raise DoesNotFit(obstacle)
    batches = (
        saliency.maps(task.network, pixels, target, method) for _, pixels in task.batches(rows, "Drawing heatmaps")
    )
    small = np.array([spray.shrunk(heat) for maps in batches for heat in maps])
    usable = np.array([flaw(heat) is None for heat in small])
    if usable.sum() < MIN_CLASS_IMAGES:
        raise DoesNotFit(f"{SALIENCY[method].title} gives only {usable.sum()} usable heatmaps. Choose another method.")
    rows, small = rows[usable], small[usable]
    clusters, places = spray.cluster(small, options.clusters, task.seed)

    illustrations, members = [], []
    for cluster in np.unique(clusters):
        inside = clusters == cluster
        typical = rows[inside][np.argsort(-small[inside] @ small[inside].mean(axis=0))]
        heat = saliency.maps(task.network, task.pixels(typical[:SHOWN]), target, method)
        illustrations.append(illustration(task, typical[:SHOWN], heat))
        members.append(typical)
    points = {"id": task.files["id"][rows].to_list(), "cluster": [f"Cluster {cluster + 1}" for cluster in clusters]}
    return SprayResult(
        clusters=pd.DataFrame(points | {"x": places[:, 0], "y": places[:, 1]}).iloc[clusters.argsort(kind="stable")],
        method=method,
        empty_maps=int((~usable).sum()),
        sizes=np.unique(clusters, return_counts=True)[1].tolist(),
        illustrations=illustrations,
        features=features_by_example(task, f"{options.target} cluster", rows, members),
    )


@draw.register
def _blocks(result: SprayResult, names: Names) -> Iterator[Block]:
    figure = charts.curves(result.clusters, "x", "y", "cluster", joined=False)
    left_out = f" {result.empty_maps:,} empty maps are left out." if result.empty_maps else ""
    yield blocks.finding(
        f"The {SALIENCY[result.method].title} heatmaps of {len(result.clusters):,} images of "
        f"“{names.label(result.options.target)}” fall into {len(result.sizes)} clusters.{left_out}"
    )
    yield blocks.chart(
        "Images with similar heatmaps lie close together",
        figure.update_xaxes(visible=False).update_yaxes(visible=False),
    )
    yield blocks.note(HEAT_LEGEND)
    for index, size in enumerate(result.sizes):
        yield blocks.heading(f"Cluster {index + 1}: {size:,} images")
        yield from illustrated(result.illustrations[index], names)
        yield Offer(AS_FEATURE, result.features[index], primary=True)
    yield by_construction(result.model)


KIND = Kind(
    name="spray",
    title="Clusters (SpRAy)",
    description="Groups images whose heatmaps look alike.",
    options=SprayOptions,
    result=lambda _: SprayResult,
    run=run,
    needs="images",
)
