"""How long an analysis will take, before it is started."""

from functools import lru_cache

from featureuse._base.cluster import HERE
from featureuse._base.progress import silent
from featureuse.study.analyses.options import Resemblance
from featureuse.study.snapshot import Snapshot


@lru_cache(maxsize=16)
def resemblance_seconds(state: Snapshot, model: str, options: Resemblance) -> float:
    from featureuse.study.analyses.resembling import estimate_seconds
    from featureuse.study.analyses.task import Task

    return estimate_seconds(
        Task(state, state.model(model), silent, HERE, state.study.folder, state.study.folder), options
    )
