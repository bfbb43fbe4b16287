"""What concepts and clusters share: images with their heatmaps, and the feature that they can start."""

import numpy as np

from featureuse._base.arrays import Floats, Ints
from featureuse.analyses.result import Part, Picture, Shown
from featureuse.analyses.task import Task
from featureuse.explain.methods import flaw
from featureuse.figures.pictures import with_heat
from featureuse.study.settings import Feature

SHOWN, EXAMPLES, FEWEST = 6, 16, 20


class Illustration(Part):
    images: list[Shown]
    heatmaps: list[Picture]


def illustration(task: Task, rows: Ints, heat: Floats) -> Illustration:

    images = task.shown(rows)
    heatmaps = [
        with_heat(image.picture, values) for image, values in zip(images, heat, strict=True) if not flaw(values)
    ]
    return Illustration(images=images, heatmaps=heatmaps)


def feature_by_example(task: Task, name: str, typical: Ints, others: Ints) -> Feature:
    count, ids = min(EXAMPLES, len(typical), len(others)), task.files["id"]
    negatives = np.random.default_rng(task.seed).choice(others, count, replace=False)
    options = {"positives": ids[typical[:count]].to_list(), "negatives": ids[negatives].to_list()}
    return Feature(name=name.replace(":", " "), scorer="examples", options=options)
