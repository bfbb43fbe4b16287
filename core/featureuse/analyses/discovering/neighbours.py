"""The images that lie nearest to a given one in the model's feature space."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.errors import InputError, unknown
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Frame, Result, Shown, draw, gallery
from featureuse.analyses.task import Task
from featureuse.data.names import Names
from featureuse.figures import blocks
from featureuse.figures.blocks import Block

NEAREST, MOST_SEARCHED = 11, 20_000


class NeighboursOptions(Options):
    image: str = Field(title="Id of the image")


class NeighboursResult(Result[NeighboursOptions]):
    neighbours: Frame
    """`id`, `label` and the cosine `similarity`, nearest first."""
    images: list[Shown] = Field(default_factory=list)
    """The given image, then its neighbours."""


def run(task: Task, options: NeighboursOptions) -> NeighboursResult:
    named = np.flatnonzero((task.files["id"] == options.image) & task.files["image"].notna())
    if not len(named):
        raise unknown("image", options.image, task.files["id"].head(2000))
    groups = task.state.groups
    rows = np.r_[named[0], task.rows(MOST_SEARCHED, (groups != groups[named[0]]).to_numpy())]
    embeddings = task.embeddings(rows)
    unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(min=1e-30)
    similarity = pd.Series(unit[1:] @ unit[0], rows[1:]).dropna().nlargest(NEAREST)
    if similarity.empty:
        raise InputError(f"The image '{options.image}' cannot be read. Choose another.")
    found = pd.DataFrame({"id": task.files["id"], "label": task.state.dataset.label_text}).loc[similarity.index]
    return NeighboursResult(
        neighbours=found.assign(similarity=similarity), images=task.shown([rows[0], *similarity.index])
    )


@draw.register
def _blocks(result: NeighboursResult, names: Names) -> Iterator[Block]:
    remarks = ["The one asked for", *(f"Similarity {value:.2f}" for value in result.neighbours["similarity"])]
    yield blocks.finding(
        f"The images of other {names.nouns.subject}s that '{result.model}' finds most like {result.options.image}."
    )
    yield gallery(result.images, names, remarks)


KIND = Kind(
    name="neighbours",
    title="Nearest examples",
    description="The images that the model finds most like a given one.",
    options=NeighboursOptions,
    result=lambda _: NeighboursResult,
    run=run,
    subject=(),
)
