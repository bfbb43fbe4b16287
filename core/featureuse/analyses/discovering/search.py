"""The images that match a phrase. Words only propose examples: what the user then marks decides."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.arrays import Floats, Ints
from featureuse._base.errors import InputError, counted
from featureuse._base.files import value_hash
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import Options
from featureuse.analyses.result import Frame, Result, Shown, draw, gallery
from featureuse.analyses.task import Task
from featureuse.data.images import thumbnail
from featureuse.data.modalities import ANY
from featureuse.data.names import Names
from featureuse.figures import blocks
from featureuse.figures.blocks import Block
from featureuse.models import words_files
from featureuse.storage.cache import Store
from featureuse.study.previews import browsing_order
from featureuse.study.snapshot import Snapshot

CHUNK, SHOWN, SIDE = 24, 12, 240  # images between two looks at the matches; in the result; in pixels


class SearchOptions(Options):
    text: str = Field(min_length=1, title="What to look for")
    images: int = Field(1000, ge=1, le=100_000, title="Images")


class SearchResult(Result[SearchOptions]):
    matches: Frame
    """`id`, `label` and `similarity` of every searched image, the best first."""
    best: list[Shown] = Field(default_factory=list)


def _key() -> str:
    return value_hash("words", words_files.source())


def described(task: Task, rows: Ints) -> Floats:
    """NaN for an image that cannot be read."""
    if not words_files.is_ready():
        task.progress(f"Downloading the network that reads words, {words_files.SIZE}", 0, 1)
    words_files.fetch()
    from featureuse.models.words import image_network

    return task.outputs(image_network(), _key(), rows)


def matches(state: Snapshot, text: str, rows: list[int] | None = None) -> pd.DataFrame:
    """Among the images that are described so far, indexed by row. It runs no network on an image."""
    from featureuse.models.words import direction

    keys = state.hashed["image"].iloc[browsing_order(state) if rows is None else rows]
    kept, found = Store(state.study.folder, _key()).look_up(keys)
    similarity = pd.Series(np.nan, keys.index[found])
    # Before any image is described, so that the page loads its half of the network while the worker loads the other.
    phrase = direction((state.dataset.modality or ANY).caption, text)
    if found.any():
        vectors = np.frombuffer(b"".join(kept["bytes"][found]), "f4").reshape(len(similarity), -1)
        similarity[:] = vectors @ phrase
    table = pd.DataFrame({"id": state.dataset.files["id"], "label": state.dataset.label_text, "similarity": similarity})
    return table.dropna(subset="similarity").sort_values("similarity", ascending=False, kind="stable")


def run(task: Task, options: SearchOptions) -> SearchResult:
    task.state.dataset.require("image", "Search")
    rows, progress = browsing_order(task.state)[: options.images], task.progress
    for start in range(0, len(rows), CHUNK):
        task.progress = lambda step, done, total: progress(step, start + done, len(rows) if total > 1 else 1)  # noqa: B023
        described(task, np.array(rows[start : start + CHUNK]))
        task.publish(SearchResult(matches=pd.DataFrame()))  # the page then asks for the matches of its own phrase
    if (found := matches(task.state, options.text, rows)).empty:
        raise InputError("No image can be read. Check the image folder.")
    best = [
        Shown(id=name, label=label, picture=thumbnail(task.files["image"][row], SIDE))
        for row, name, label in found[["id", "label"]].head(SHOWN).itertuples()
    ]
    unread = len(rows) - len(found)
    warnings = [f"{counted(unread, 'image')} could not be read."] if unread else []
    return SearchResult(matches=found.reset_index(drop=True), best=best, warnings=warnings)


@draw.register
def _blocks(result: SearchResult, names: Names) -> Iterator[Block]:
    yield blocks.finding(
        f"Of {counted(len(result.matches), 'image')}, these match “{result.options.text}” best. Some always do, even "
        "if none shows it."
    )
    yield gallery(result.best, names)


KIND = Kind(
    name="search",
    title="Search by words",
    description=f"Finds the images that match a phrase. The first time, it downloads {words_files.SIZE}.",
    options=SearchOptions,
    result=lambda _: SearchResult,
    run=run,
    subject=(),
    needs=None,
    of_model=False,
)
