"""What a scan shows of each candidate: its images, their counter-examples, and where it lies."""

from contextlib import suppress

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse.analyses.discovering.discovered import feature_from
from featureuse.analyses.result import Part, Picture, Shown
from featureuse.analyses.task import Task
from featureuse.data.images import Unreadable, thumbnail
from featureuse.explain.candidates import APART
from featureuse.explain.likeness import counter_examples
from featureuse.features.sample import Missing
from featureuse.figures.pictures import with_heat
from featureuse.storage.settings import Feature
from featureuse.study.embeddings import BACKBONE

SHOWN, LOOKED_AT, MOST_EXAMPLES, SIDE = 6, 8, 48, 240
# Chosen on benchmarks/artefacts.py.
SMALL_PART, LOCAL = 0.15, 0.6  # a candidate is local if the strongest 15% of the image hold 60% of its evidence
OUTSIDE = 0.8  # it looks like an artefact if this much lies outside the lesion, or if it splits the images cleanly


class Card(Part):
    with_it: list[Shown]
    heatmaps: list[Picture]
    without: list[Shown]
    """Each has the label of the image above it, and is as like it as can be."""
    local: bool
    outside: float
    """The share of its evidence that lies outside the lesion. NaN without outlines."""
    artefact: bool
    feature: Feature
    names: list[str] | None = None
    """Guesses, the likeliest first. None where none was asked for."""


def cards(task: Task, embeddings: Floats, values: pd.DataFrame, searched: Bools, distances: Floats) -> list[Card]:
    return [
        _card(task, embeddings, values[name], searched, apart) for name, apart in zip(values, distances, strict=True)
    ]


def _card(task: Task, embeddings: Floats, column: pd.Series, searched: Bools, apart: float) -> Card:
    from featureuse.explain import places
    from featureuse.models.backbone import backbone

    task.progress("Drawing the candidates", 0, 1)
    rows, values = column.index.to_numpy(), column.to_numpy()
    labels, having = task.state.dataset.labels.codes[rows], values > 0.5
    # Clear cases, by turns from each label and lesion, so that the feature learns no label.
    clear = np.flatnonzero(searched & (values >= np.quantile(values[having] if having.any() else values, 0.3)))
    clear = np.random.default_rng(task.seed).permutation(clear if len(clear) >= SHOWN else np.argsort(-values)[:SHOWN])
    turn = pd.Series(clear).groupby(labels[clear]).cumcount()
    examples = clear[turn.argsort(kind="stable")][: min(MOST_EXAMPLES, max(len(rows) // 25, LOOKED_AT))]
    offered = np.flatnonzero(searched & (values <= np.quantile(values[~having], 0.8)))
    others = counter_examples(embeddings, values, labels, examples, offered)

    first, second = (
        [thumbnail(path, SIDE) for path in task.files["image"][rows[side[:LOOKED_AT]]]] for side in (examples, others)
    )
    network = backbone(BACKBONE)
    heat = places.contrast_maps(
        *(places.local_features(network, list(map(np.asarray, side))) for side in (first, second))
    )
    evidence = np.square(np.stack([cv2.GaussianBlur(raw_map, (0, 0), 1) for raw_map in heat]).clip(min=0))
    ordered = np.sort(evidence.reshape(len(evidence), -1))[:, ::-1]
    strongest = ordered[:, : int(SMALL_PART * ordered.shape[1])].sum(axis=1) / (ordered.sum(axis=1) + 1e-12)
    local, outside = bool(np.median(strongest) > LOCAL), _outside(task, rows[examples], evidence)
    feature = feature_from(task, "Candidate", rows[examples], rows[others])
    feature.options["local"] = local
    return Card(
        with_it=_shown(task, rows[examples], first),
        heatmaps=[
            with_heat(image, image_map) for image, image_map in zip(first[:SHOWN], np.sqrt(evidence), strict=False)
        ],
        without=_shown(task, rows[others], second),
        local=local,
        outside=outside,
        artefact=bool((local and outside > OUTSIDE) or (apart > APART and not (local and outside < 0.5))),
        feature=feature,
    )


def _shown(task: Task, rows: Ints, pictures: list[Image.Image]) -> list[Shown]:
    labels = task.state.dataset.label_text
    pairs = zip(rows, pictures[:SHOWN], strict=False)
    return [Shown(id=task.files["id"][row], label=labels[row], picture=picture) for row, picture in pairs]


def _outside(task: Task, rows: Ints, evidence: Floats) -> float:
    shares = []
    for row, image_map in zip(rows, evidence, strict=False):
        with suppress(Missing, Unreadable):
            lesion = cv2.resize(task.sample(row).mask.astype(np.float32), image_map.shape, interpolation=cv2.INTER_AREA)
            shares.append(1 - (lesion * image_map).sum() / (image_map.sum() + 1e-12))
    return round(float(np.mean(shares)), 2) if shares else np.nan
