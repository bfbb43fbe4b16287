"""Saliency checks, concepts, clusters, nearest examples and ideal images."""

from collections.abc import Sequence

from featureuse.analyses.discovered import Illustration
from featureuse.analyses.drsa import DrsaResult
from featureuse.analyses.maximise import MaximiseResult
from featureuse.analyses.neighbours import NeighboursResult
from featureuse.analyses.result import Shown, draw
from featureuse.analyses.saliency_check import AREA, INSIDE, SaliencyCheckResult
from featureuse.analyses.spray import SprayResult
from featureuse.explain.methods import SALIENCY
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid, Offer, Pictures
from featureuse.figures.pictures import HEAT_LEGEND
from featureuse.usage.names import Names

AS_FEATURE = "Test it as a feature"


def gallery(images: Sequence[Shown], names: Names, remarks: Sequence[str] | None = None) -> Pictures:
    captions = [f"{image.id}, {names.label(image.label)}" for image in images]
    if remarks is not None:
        captions = [f"{caption}. {remark}" for caption, remark in zip(captions, remarks, strict=True)]
    return blocks.pictures([image.picture for image in images], captions)


def _illustrated(illustration: Illustration, names: Names) -> list[Block]:
    return [gallery(illustration.images, names), blocks.pictures(illustration.heatmaps)]


def _by_construction(model: str) -> Block:
    return blocks.note(
        f"The values in this file come from '{model}' itself, so they follow its score by construction. "
        f"“{AS_FEATURE}” measures the same thing with an independent network."
    )


@draw.register
def _saliency_check(result: SaliencyCheckResult, names: Names) -> list[Block]:
    findings = [
        blocks.finding(
            f"{row['Method']} puts {row[INSIDE]:.0%} of the evidence for “{names.label(result.options.target)}” inside "
            f"the mask, which covers {row[AREA]:.0%} of the image."
        )
        for row in result.saliency_check.to_dict("records")
        if INSIDE in row
    ]
    notes = [blocks.note(f"{method}: {reason}") for method, reason in result.unfit.items()]
    return [*findings, Grid("saliency-check", result.saliency_check), *notes]


@draw.register
def _neighbours(result: NeighboursResult, names: Names) -> list[Block]:
    remarks = ["The one asked for", *(f"Similarity {value:.2f}" for value in result.neighbours["similarity"])]
    return [
        blocks.finding(f"The images of other lesions that '{result.model}' finds most like {result.options.image}."),
        gallery(result.images, names, remarks),
    ]


@draw.register
def _maximise(result: MaximiseResult, names: Names) -> list[Block]:
    driven = f"the raw output for “{names.label(result.options.target)}”"
    if result.layer:
        driven = f"channel {result.options.channel} of {result.layer}"
    return [
        blocks.finding(f"Starting from grey, this image raises {driven} from {result.start:.2f} to {result.end:.2f}."),
        blocks.pictures([result.image], across=3, private=False),
    ]


@draw.register
def _concepts(result: DrsaResult, names: Names) -> list[Block]:
    shown: list[Block] = [
        blocks.finding(
            f"The evidence for “{names.label(result.options.target)}” in {len(result.concept_relevance):,} images, "
            f"split at the layer {result.layer}. The concepts that differ most between images come first."
        ),
        blocks.note("Each row shows the images with most of a concept, and below them where it lies."),
    ]
    for index, numbers in enumerate(result.removed_together):
        removal = "Remove it from the model"
        if len(numbers) > 1:
            removal = f"Remove concepts {' and '.join(map(str, numbers))}, which show in the same images"
        shown += [
            blocks.heading(f"Concept {index + 1}: {result.shares[index]:.0%} of the evidence"),
            *_illustrated(result.illustrations[index], names),
            Offer(AS_FEATURE, result.features[index], primary=True),
            Offer(removal, result.models[index]),
        ]
    return [*shown, _by_construction(result.model)]


@draw.register
def _clusters(result: SprayResult, names: Names) -> list[Block]:
    figure = charts.curves(result.clusters, "x", "y", "cluster", joined=False)
    left_out = f" {result.empty_maps:,} empty maps are left out." if result.empty_maps else ""
    shown: list[Block] = [
        blocks.finding(
            f"The {SALIENCY[result.method].title} heatmaps of {len(result.clusters):,} images of "
            f"“{names.label(result.options.target)}” fall into {len(result.sizes)} clusters.{left_out}"
        ),
        blocks.chart(
            "Images with similar heatmaps lie close together",
            figure.update_xaxes(visible=False).update_yaxes(visible=False),
        ),
        blocks.note(HEAT_LEGEND),
    ]
    for index, size in enumerate(result.sizes):
        shown += [
            blocks.heading(f"Cluster {index + 1}: {size:,} images"),
            *_illustrated(result.illustrations[index], names),
            Offer(AS_FEATURE, result.features[index], primary=True),
        ]
    return [*shown, _by_construction(result.model)]
