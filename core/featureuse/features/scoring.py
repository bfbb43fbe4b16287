"""Running scorers over many samples, on every core."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from featureuse._base.parallel import cores, in_threads
from featureuse.data.images import Unreadable
from featureuse.features.sample import Missing, Sample
from featureuse.features.scorers import Scorer

CHUNK = 32


@dataclass(frozen=True)
class Task:
    id: str
    image: str | None
    mask: str | None
    scorers: tuple[Scorer, ...]


@dataclass(frozen=True)
class Measured:
    value: float | str | None
    problem: str = ""


def tasks(files: pd.DataFrame, scorers: Sequence[tuple[Scorer, ...]]) -> list[Task]:
    """From the columns `id`, `image` and `mask`, and the scorers that each row needs."""
    rows = files[["id", "image", "mask"]].astype(object).where(files.notna(), None).itertuples(index=False)
    return [Task(row.id, row.image, row.mask, own) for row, own in zip(rows, scorers, strict=True)]


def score(work: Sequence[Task]) -> Iterator[dict[str, Measured]]:
    """Each task's values by scorer, in order."""
    chunks = (work[start : start + CHUNK] for start in range(0, len(work), CHUNK))
    for results in in_threads(_score_chunk, chunks, cores()):
        yield from results


def _score_chunk(chunk: Sequence[Task]) -> list[dict[str, Measured]]:
    results = []
    for task in chunk:
        sample = Sample(task.id, task.image, task.mask)
        results.append({scorer.name: _measure(scorer, sample) for scorer in task.scorers})
    return results


def _measure(scorer: Scorer, sample: Sample) -> Measured:
    try:
        return Measured(scorer.load()(sample))
    except (Missing, Unreadable) as error:
        return Measured(None, str(error))
