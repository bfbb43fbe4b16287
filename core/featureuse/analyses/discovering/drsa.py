"""A class's evidence, split into concepts. Each can start a feature, or be removed from the model."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.arrays import Floats, Ints
from featureuse._base.files import value_hash, write_bytes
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
from featureuse.features.ids import uniform
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Offer
from featureuse.storage.settings import Feature, Removal
from featureuse.study.changes.models import ProposedModel
from featureuse.study.training_rows import held_out

if TYPE_CHECKING:
    from torch import Tensor

SAME_THING = 0.6  # the correlation, over images, from which concepts are removed together
KEPT_VALUES = 1e8  # of activations. Above it they are computed twice instead of kept


class DrsaOptions(OfClass):
    concepts: int = Field(4, ge=2, le=16, title="Concepts")
    images: int = Field(500, ge=20, le=5000, title="Images")
    layer: str | None = Field(None, title="Layer", description="By default, the last feature map.")


class DrsaResult(Result[DrsaOptions]):
    """Every list has an entry per concept. Those that differ most between images come first."""

    concept_relevance: Frame
    """`id`, and each concept's relevance in that image."""
    layer: str
    shares: list[float]
    """Of the evidence for the class."""
    illustrations: list[Illustration]
    features: list[Feature]
    models: list[ProposedModel]
    """The model without the concept."""
    removed_together: list[list[int]]
    """One thing in the images is often split over several concepts. These numbers count from 1."""


def run(task: Task, options: DrsaOptions) -> DrsaResult:
    import torch

    from featureuse.explain import drsa
    from featureuse.models import layers

    network, target = task.network, task.output(options.target)
    layer = layers.feature_map(network, options.layer)
    # Only half of the lesions are looked at, so that a model without the concept can be tested on the others.
    searched = uniform(task.state.groups.astype(str), task.seed) < 0.5
    rows = task.rows(options.images, task.of_class(options.target) & searched, MIN_CLASS_IMAGES)
    seen = task.keep_ids(
        task.state.groups.isin(task.state.groups[rows]).to_numpy() | ~held_out(task.state.dataset, task.model)
    )
    keep = len(rows) * math.prod(layers.feature_maps(network)[layer]) < KEPT_VALUES
    kept, sampled, rng = [], [], np.random.default_rng(task.seed)
    for batch, pixels in task.batches(rows, "Collecting the evidence"):
        both = torch.stack(drsa.evidence(network, layer, pixels, target)[:2]).cpu()
        positions = both.flatten(1, 3)
        chosen = rng.permutation(positions.shape[1])[: -(-drsa.MOST_POSITIONS * len(batch) // len(rows))]
        sampled.append(positions[:, chosen])
        if keep:
            kept.append(both)
    activations, contexts = torch.cat(sampled, dim=1)
    bases = drsa.fit(
        activations, contexts, options.concepts, task.seed, lambda *done: task.progress("Finding concepts", *done)
    )
    again = (drsa.evidence(network, layer, pixels, target) for _, pixels in task.batches(rows, "Drawing the concepts"))
    heat = torch.cat([drsa.relevance(pair[0].cpu(), pair[1].cpu(), bases) for pair in kept or again]).numpy()

    order = np.argsort(-heat.sum(axis=(1, 2)).std(axis=0))
    heat, bases = heat[..., order], bases[order]  # (N, H, W, K)
    totals = heat.sum(axis=(1, 2))
    ranked = np.argsort(-totals, axis=0).T
    together = [
        np.union1d(np.flatnonzero(alike), [index]) for index, alike in enumerate(np.corrcoef(totals.T) > SAME_THING)
    ]
    relevance = pd.DataFrame(totals, columns=[f"Concept {number}" for number in range(1, len(order) + 1)])
    relevance.insert(0, "id", task.files["id"][rows].to_list())
    return DrsaResult(
        concept_relevance=relevance,
        layer=layer,
        shares=(totals.clip(min=0).sum(axis=0) / totals.clip(min=0).sum()).tolist(),
        illustrations=[
            illustration(task, rows[best[:SHOWN]], heat[best[:SHOWN]][..., index]) for index, best in enumerate(ranked)
        ],
        features=features_by_example(task, f"{options.target} concept", rows, list(rows[ranked])),
        models=[_without(task, options, layer, bases, totals, alike, seen) for alike in together],
        removed_together=[(alike + 1).tolist() for alike in together],
    )


def _without(
    task: Task, options: DrsaOptions, layer: str, bases: "Tensor", totals: Floats, concepts: Ints, seen: str
) -> ProposedModel:
    import torch
    from safetensors.torch import save

    from featureuse.explain.drsa import usual_relevance

    content = save({"block": torch.cat(list(bases[concepts]), dim=1).contiguous()})
    write_bytes(task.state.study.path(file := f"files/concepts/{value_hash(content.hex())[:12]}.safetensors"), content)
    model = task.model.model_copy(deep=True)
    assert model.network
    name = f"{model.name} without {options.target} concept {' and '.join(map(str, concepts + 1))}"
    model.name, model.derived_from = name.replace(":", " "), model.name
    model.trained_on.also = seen
    usual = usual_relevance(totals[:, concepts].sum(axis=1))
    model.network.removed = Removal(file=file, layer=layer, output=task.output(options.target), usual=usual)
    return ProposedModel(model=model)


@draw.register
def _blocks(result: DrsaResult, names: Names) -> Iterator[Block]:
    yield blocks.finding(
        f"The evidence for “{names.label(result.options.target)}” in {len(result.concept_relevance):,} images, "
        f"split at the layer {result.layer}. The concepts that differ most between images come first."
    )
    yield blocks.note("Each row shows the images with most of a concept, and below them where it lies.")
    for index, numbers in enumerate(result.removed_together):
        removal = "Remove it from the model"
        if len(numbers) > 1:
            removal = f"Remove concepts {' and '.join(map(str, numbers))}, which show in the same images"
        yield blocks.heading(f"Concept {index + 1}: {result.shares[index]:.0%} of the evidence")
        yield from illustrated(result.illustrations[index], names)
        yield Offer(AS_FEATURE, result.features[index], primary=True)
        yield Offer(removal, result.models[index])
    yield by_construction(result.model)


KIND = Kind(
    name="drsa",
    title="Concepts (DRSA)",
    description="Splits the evidence for a class into a few concepts, each with its images.",
    options=DrsaOptions,
    result=lambda _: DrsaResult,
    run=run,
)
