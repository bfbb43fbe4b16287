"""Images that show the same thing twice, which makes them one group and may put a training image under test."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from featureuse._base.errors import InputError, counted
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Frame, Result, Shown, draw, gallery
from featureuse.analyses.task import Task
from featureuse.data.images import thumbnail
from featureuse.data.names import Names
from featureuse.explain import likeness
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Offer
from featureuse.study.embeddings import Embeddings
from featureuse.study.training_rows import training_rows

SHOWN = 6


class NearCopiesResult(Result[Options]):
    pairs: Frame
    """`id`, the `other` image, their `similarity`, and whether they are in the `same_group` already."""
    groups: Frame
    """Each `id`'s `lookalike_group`."""
    trained_on_a_copy: dict[str, int]
    """By model: its tested images that are near-copies of one that it was trained on."""
    examples: list[tuple[Shown, Shown]]
    has_groups: bool


def run(task: Task, _: Options) -> NearCopiesResult:
    state, ids = task.state, task.files["id"]
    state.dataset.require("image", "Near-copies")
    wanted = task.files["image"].notna().to_numpy() & (state.dataset.labels.codes >= 0)
    store = Embeddings(state.study.folder, state.hashed["image"], parts=1)
    store.compute(task.files["image"], wanted, task.progress, task.machine)
    rows, embeddings = store.of(np.flatnonzero(wanted))
    if len(rows) < likeness.FEWEST:
        raise InputError(f"Telling near-copies from images that are merely alike takes {likeness.FEWEST} images.")
    nearest, cosines = likeness.near_copies(embeddings)
    close = cosines >= likeness.NEAR_COPY
    first, second = np.sort([rows[close], rows[nearest[close]]], axis=0)
    pairs = pd.DataFrame({"first": first, "second": second, "similarity": cosines[close]})
    pairs = pairs.drop_duplicates(["first", "second"]).sort_values("similarity", ascending=False)
    first, second = pairs["first"].to_numpy(), pairs["second"].to_numpy()
    groups, known = likeness.joined(len(ids), first, second), state.groups.to_numpy()
    trained = {model.name: training_rows(state.dataset, model) for model in state.settings.models}

    def shown(row: int) -> Shown:
        return Shown(id=ids[row], label=state.dataset.label_text[row], picture=thumbnail(task.files["image"][row], 240))

    spread = np.unique(np.linspace(0, len(pairs) - 1, min(SHOWN, len(pairs))).astype(int))
    named = {"id": ids[first].to_list(), "other": ids[second].to_list(), "similarity": pairs["similarity"].to_list()}
    return NearCopiesResult(
        pairs=pd.DataFrame(named).assign(same_group=known[first] == known[second]),
        groups=pd.DataFrame({"id": ids, "lookalike_group": ids.groupby(groups).transform("first")}),
        trained_on_a_copy={name: int(np.isin(groups[~seen], groups[seen]).sum()) for name, seen in trained.items()},
        examples=[(shown(first[index]), shown(second[index])) for index in spread],
        has_groups=state.settings.data.group is not None,
    )


@draw.register
def _blocks(result: NearCopiesResult, names: Names) -> Iterator[Block]:
    if result.pairs.empty:
        yield blocks.finding("No two images are near-copies.")
        return
    text = f"{counted(len(result.pairs), 'pair')} of images probably show the same thing."
    if result.has_groups:
        text += f" {result.pairs['same_group'].sum():,} of them share a {names.nouns.group} id already."
    leaks = [
        blocks.warning(f"'{name}' is tested on {counted(count, 'near-copy', 'near-copies')} of its training images.")
        for name, count in result.trained_on_a_copy.items()
        if count
    ]
    yield from leaks
    yield blocks.finding(text)
    for side in zip(*result.examples, strict=True):
        yield gallery(side, names)
    yield blocks.note("From the most alike to the least. Two views of one thing that differ much are not found.")
    if not result.has_groups:
        yield Offer(f"Treat each set as one {names.nouns.subject}", result.groups)


KIND = Kind(
    name="near_copies",
    title="Near-copies",
    description="Finds images that show the same thing, for data without a $subject id and for leaks from training.",
    options=Options,
    result=lambda _: NearCopiesResult,
    run=run,
    subject=(),
    needs=None,
    of_model=False,
)
