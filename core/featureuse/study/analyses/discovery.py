"""Finding what to test: concepts and clusters, each of which can start a feature."""

import math

import numpy as np
import pandas as pd
import torch
from safetensors.torch import save

from featureuse._base.arrays import Floats, Ints
from featureuse._base.errors import DoesNotFit
from featureuse._base.files import value_hash, write_bytes
from featureuse.explain import drsa, saliency, spray
from featureuse.explain.methods import SALIENCY
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.figures.pictures import LEGEND, with_heat
from featureuse.models import layers
from featureuse.study.analyses.options import Clusters, Concepts
from featureuse.study.analyses.task import Task
from featureuse.study.settings import Removal

SHOWN, EXAMPLES, FEWEST = 6, 16, 20
SAME_THING = 0.6  # the correlation, over images, from which concepts are removed together
KEPT_VALUES = 1e8  # of activations. Above it they are computed twice instead of kept


def concepts(task: Task, options: Concepts) -> list[Block]:
    network, target = task.network, task.output(options.target)
    layer = layers.feature_map(network, options.layer)
    rows = task.rows(options.images, task.of_class(options.target), FEWEST)
    keep = len(rows) * math.prod(layers.feature_maps(network)[layer]) < KEPT_VALUES
    kept, sampled, rng = [], [], np.random.default_rng(task.seed)
    for own, pixels in task.batches(rows, "Collecting the evidence"):
        both = torch.stack(drsa.evidence(network, layer, pixels, target)[:2])
        positions = both.flatten(1, 3)
        chosen = rng.permutation(positions.shape[1])[: -(-drsa.MOST_POSITIONS * len(own) // len(rows))]
        sampled.append(positions[:, chosen])
        kept += [both] * keep
    activations, contexts = torch.cat(sampled, dim=1)
    bases = drsa.fit(
        activations, contexts, options.concepts, task.seed, lambda *done: task.progress("Finding concepts", *done)
    )
    again = (drsa.evidence(network, layer, pixels, target) for _, pixels in task.batches(rows, "Drawing the concepts"))
    heat = torch.cat([drsa.relevance(pair[0], pair[1], bases) for pair in kept or again]).numpy()  # (N, H, W, K)
    totals = heat.sum(axis=(1, 2))
    order = np.argsort(-totals.std(axis=0))
    names = [f"Concept {number}" for number in range(1, len(order) + 1)]
    result: list[Block] = [
        blocks.finding(
            f"The evidence for “{options.target}” in {len(rows):,} images, split at the layer {layer}. The concepts "
            "that differ most between images come first."
        ),
        blocks.note("Each row shows the images with most of a concept, and below them where it lies."),
    ]
    for name, index in zip(names, order, strict=True):
        ranked = np.argsort(-totals[:, index])
        top, share = ranked[:SHOWN], totals[:, index].clip(min=0).sum() / totals.clip(min=0).sum()
        result += [blocks.heading(f"{name}: {share:.0%} of the evidence"), task.gallery(rows[top])]
        result += _heatmaps(task, rows[top], heat[top][..., index])
        result.append(
            _feature_offer(task, f"{options.target} {name.lower()}", rows[ranked], rows[ranked[len(rows) // 2 :]])
        )
        # One thing in the images is often split over several concepts.
        alike = np.flatnonzero(
            (np.corrcoef(totals[:, order].T)[list(order).index(index)] > SAME_THING) | (order == index)
        )
        removal = _removal(
            task, layer, target, torch.cat(list(bases[order[alike]]), dim=1), totals[:, order[alike]].sum(axis=1)
        )
        result.append(_model_offer(task, removal, options.target, [str(one + 1) for one in alike]))
    relevances = pd.DataFrame(totals[:, order], columns=names).assign(id=task.files["id"][rows].to_list())
    return [*result, *_derived(task, "concept-relevance", relevances[["id", *names]])]


def _removal(task: Task, layer: str, target: int, block: torch.Tensor, totals: Floats) -> Removal:
    content = save({"block": block.contiguous()})
    write_bytes(task.state.study.path(file := f"files/concepts/{value_hash(content.hex())[:12]}.safetensors"), content)
    return Removal(file=file, layer=layer, output=target, usual=drsa.usual_relevance(totals))


def _model_offer(task: Task, removal: Removal, target: str, numbers: list[str]) -> blocks.Offer:
    model, which = task.model.model_copy(deep=True), " and ".join(numbers)
    assert model.network
    model.name, model.derived_from = f"{model.name} without {target} concept {which}".replace(":", " "), model.name
    model.network.removed = removal
    label = (
        "Remove it from the model" if len(numbers) == 1 else f"Remove concepts {which}, which show in the same images"
    )
    return blocks.Offer(action="model", label=label, details=model.model_dump(mode="json"))


def clusters(task: Task, options: Clusters) -> list[Block]:
    target, rows = task.output(options.target), task.rows(options.images, task.of_class(options.target), FEWEST)
    method = (
        options.method
        or saliency.first_fitting(task.network, task.pixels(rows[:1]), target, task.model.abilities)[0].name
    )
    if obstacle := SALIENCY.pick(method).obstacle(task.model.abilities):
        raise DoesNotFit(obstacle)
    small = np.array(
        [
            spray.shrunk(heat)
            for _, pixels in task.batches(rows, "Drawing heatmaps")
            for heat in saliency.maps(task.network, pixels, target, method)
        ]
    )
    usable = np.array([saliency.flaw(one) is None for one in small])
    if usable.sum() < FEWEST:
        raise DoesNotFit(f"{SALIENCY[method].title} gives only {usable.sum()} usable heatmaps. Choose another method.")
    rows, small = rows[usable], small[usable]
    labels, places = spray.cluster(small, options.clusters, task.seed)
    names = [f"Cluster {label + 1}" for label in labels]
    points = pd.DataFrame(
        {"id": task.files["id"][rows].to_list(), "cluster": names, "x": places[:, 0], "y": places[:, 1]}
    )
    figure = charts.curves(points.iloc[labels.argsort()], "x", "y", "cluster", joined=False)
    result: list[Block] = [
        blocks.finding(
            f"The {SALIENCY[method].title} heatmaps of {len(rows):,} images of “{options.target}” fall into "
            f"{labels.max() + 1} clusters." + f" {(~usable).sum():,} empty maps are left out." * (not usable.all())
        ),
        blocks.chart(
            "Images with similar heatmaps lie close together",
            figure.update_xaxes(visible=False).update_yaxes(visible=False),
        ),
        blocks.note(LEGEND),
    ]
    for label in np.unique(labels):
        likeness, inside = small @ small[labels == label].mean(axis=0), labels == label
        typical = rows[inside][np.argsort(-likeness[inside])]
        # Other clusters may show the same thing elsewhere, so the counter-examples come from the largest one.
        others = rows[labels == (label == 0)]
        heat = saliency.maps(task.network, task.pixels(typical[:SHOWN]), target, method)
        result += [blocks.heading(f"Cluster {label + 1}: {inside.sum():,} images"), task.gallery(typical[:SHOWN])]
        result += _heatmaps(task, typical[:SHOWN], heat)
        result.append(_feature_offer(task, f"{options.target} cluster {label + 1}", typical, others))
    return [*result, *_derived(task, "clusters", points)]


def _heatmaps(task: Task, rows: Ints, heat: Floats) -> list[Block]:
    usable = [(row, one) for row, one in zip(rows, heat, strict=True) if saliency.flaw(one) is None]
    return [blocks.pictures((with_heat(task.picture(row), one) for row, one in usable), [""] * len(usable))]


def _feature_offer(task: Task, name: str, typical: Ints, others: Ints) -> blocks.Offer:
    count = min(EXAMPLES, len(typical), len(others))
    negatives = np.random.default_rng(task.seed).choice(others, count, replace=False)
    ids = task.files["id"]
    details = {
        "name": name.replace(":", " "),
        "positives": ids[typical[:count]].to_list(),
        "negatives": ids[negatives].to_list(),
    }
    return blocks.Offer(action="feature", label="Test it as a feature", details=details)


def _derived(task: Task, name: str, frame: pd.DataFrame) -> list[Block]:
    return [
        blocks.note(
            f"The values in this file come from '{task.model.name}' itself, so they follow its score by construction. "
            "“Test it as a feature” measures the same thing with an independent network."
        ),
        blocks.table(name, frame, shown=False),
    ]
