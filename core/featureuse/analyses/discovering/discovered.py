"""What concepts and clusters share: images with their heatmaps, and the feature that they can start."""

import numpy as np
import pandas as pd

from featureuse._base.arrays import Floats, Ints
from featureuse._base.files import value_hash
from featureuse.analyses.result import Part, Picture, Shown, gallery
from featureuse.analyses.task import Task
from featureuse.data.names import Names
from featureuse.explain.likeness import counter_examples
from featureuse.explain.methods import flaw
from featureuse.figures import blocks
from featureuse.figures.blocks import Block
from featureuse.figures.pictures import with_heat
from featureuse.storage.settings import Feature

SHOWN, EXAMPLES, MIN_CLASS_IMAGES = 6, 16, 20
AS_FEATURE = "Test it as a feature"


class Illustration(Part):
    images: list[Shown]
    heatmaps: list[Picture]


def illustration(task: Task, rows: Ints, heat: Floats) -> Illustration:

    images = task.shown(rows)
    heatmaps = [
        with_heat(image.picture, values) for image, values in zip(images, heat, strict=True) if not flaw(values)
    ]
    return Illustration(images=images, heatmaps=heatmaps)


def feature_from(task: Task, name: str, examples: Ints, others: Ints) -> Feature:
    marks = {"positives": task.files["id"][examples].to_list(), "negatives": task.files["id"][others].to_list()}
    return Feature(
        name=name.replace(":", " "),
        scorer="examples",
        options=marks | {"found": value_hash(marks)[:12], "reading": "presence"},
    )


def features_by_example(task: Task, name: str, rows: Ints, members: list[Ints]) -> list[Feature]:
    """One for each set of `rows`, whose most typical comes first. Its counter-examples resemble it in all else."""
    if "layers" in task.model.abilities:
        embeddings = np.nan_to_num(task.embeddings(rows))
    else:
        embeddings = np.array([np.asarray(task.picture(row).resize((8, 8))).ravel() for row in rows], float)
    inputs, features = (embeddings - embeddings.mean(axis=0)) / (embeddings.std(axis=0) + 1e-6), []
    for number, member_rows in enumerate(members, 1):
        # Other sets may show the same thing elsewhere in the image, so it is not enough to lie outside this one.
        examples = pd.Index(rows).get_indexer(member_rows[: min(EXAMPLES, len(rows) // 4)])
        values = inputs @ inputs[examples].mean(axis=0)
        offered = np.setdiff1d(np.argsort(values)[: len(rows) // 2], examples)
        others = counter_examples(embeddings, values, task.state.dataset.labels.codes[rows], examples, offered)
        features.append(feature_from(task, f"{name} {number}", rows[examples], rows[others]))
    return features


def illustrated(illustration: Illustration, names: Names) -> list[Block]:
    return [gallery(illustration.images, names), blocks.pictures(illustration.heatmaps)]


def by_construction(model: str) -> Block:
    return blocks.note(
        f"The values in this file come from '{model}' itself, so they follow its score by construction. "
        f"“{AS_FEATURE}” measures the same thing with an independent network."
    )
