"""Running scorers over many samples, on every core. Each image is decoded once."""

import os
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Any

import cv2
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from PIL import Image

from featureuse._base.cluster import HERE, Machine, on_cluster
from featureuse._base.parallel import cores, single_threaded_blas
from featureuse.data.images import Unreachable, Unreadable, files_of
from featureuse.features.recipe import Recipe
from featureuse.features.sample import Missing, Sample

CHUNK = 32
PROCESSES_FROM = 1000  # samples. Threads start at once, but hold each other up between the many short steps


@dataclass(frozen=True)
class ScoringTask:
    id: str
    image: str | None
    mask: str | None
    inputs: dict[int, Any]  # the recipes to follow, by position, each with this row's input

    def sample(self, has_masks: bool) -> Sample:
        return Sample(self.id, self.image, self.mask, find_lesion=not has_masks)


@dataclass(frozen=True)
class Measured:
    value: float | str | bytes | None
    problem: str = ""


def tasks(files: pd.DataFrame, inputs: Iterable[dict[int, Any]]) -> Iterator[ScoringTask]:
    """From the columns `id`, `image` and `mask`."""
    for name, image, mask, own in zip(files["id"], files["image"], files["mask"], inputs, strict=True):
        yield ScoringTask(name, image if isinstance(image, str) else None, mask if isinstance(mask, str) else None, own)


def score(
    recipes: Sequence[Recipe], work: Iterator[ScoringTask], count: int, machine: Machine = HERE
) -> Iterator[dict[int, Measured]]:
    """Each of the `count` tasks' values, in order."""
    chunks = iter(lambda: list(islice(work, CHUNK)), [])
    if machine.scheduler:
        for chunk in on_cluster(machine.scheduler, partial(_score_chunk, recipes), chunks, _files):
            yield from chunk
        return
    parallel = Parallel(
        cores(), prefer="processes" if count >= PROCESSES_FROM else "threads", return_as="generator", batch_size=1
    )
    results = parallel(delayed(_score_chunk)(recipes, chunk, os.getpid()) for chunk in chunks)
    try:
        with single_threaded_blas():
            for chunk in results:
                yield from chunk
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib remarks on the tasks that a cancel drops
            results.close()


@cache
def _end_with_parent() -> None:
    """A pool's processes would wait for work for ever once their parent is killed."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _files(chunk: Sequence[ScoringTask]) -> list[str]:
    return files_of([path for task in chunk for path in (task.image, task.mask) if path])


def _score_chunk(
    recipes: Sequence[Recipe], chunk: Sequence[ScoringTask], caller: int | None = None
) -> list[dict[int, Measured]]:
    if caller not in (None, os.getpid()):  # a process of our pool, and no thread in one of the user's
        _end_with_parent()
    return [measured(recipes, task) for task in chunk]


def measured(recipes: Sequence[Recipe], task: ScoringTask, decoded: Image.Image | None = None) -> dict[int, Measured]:
    cv2.setNumThreads(1)
    sample = task.sample(recipes[0].has_masks)
    sample = sample if decoded is None else sample.edited(np.asarray(decoded))
    return {index: measure(recipes[index], sample, own) for index, own in task.inputs.items()}


def measure(recipe: Recipe, sample: Sample, own_input: Any) -> Measured:
    try:
        return Measured(recipe.measure(sample, own_input))
    except Unreachable:
        raise
    except (Missing, Unreadable) as error:
        return Measured(None, str(error))
