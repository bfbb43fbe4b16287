"""Where heavy work runs, and running it on a Dask cluster."""

import logging
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from featureuse._base.errors import InputError, needs_extra

T = TypeVar("T")
R = TypeVar("R")
PATIENCE = 10  # seconds, for the scheduler and for its first worker


@dataclass(frozen=True)
class Machine:
    device: str = "auto"
    scheduler: str | None = None


HERE = Machine()


def on_cluster(
    address: str, function: Callable[[T], R], items: Iterable[T], files: Callable[[T], list[str]]
) -> Iterator[R]:
    """Results in order. Dask runs again whatever a lost worker held. `files` names those that an item reads."""
    try:
        import cloudpickle
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise needs_extra("A scheduler", "cluster") from None
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at '{address}'. Start one, or check the address.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise InputError(f"The scheduler at '{address}' has no workers. Start one with 'dask worker'.") from None
        # As bytes, the function reaches each worker once, and the scheduler never loads a model.
        packed = client.submit(bytes, cloudpickle.dumps(function), pure=False)
        running: deque[Any] = deque()
        threads = sum(client.nthreads().values())
        try:
            for item in items:
                running.append(client.submit(_call, packed, pickle.dumps(item), files(item), pure=False))
                if len(running) > 4 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except (CancelledError, CommClosedError) as error:
            raise InputError(
                f"The scheduler at '{address}' was lost. What was finished is kept: start it, and run again."
            ) from error
        except KilledWorker as error:
            raise InputError("One task ended several workers in turn. Give them more memory, and run again.") from error


def _call(function: bytes, item: bytes, files: list[str]) -> Any:
    # Otherwise a file that only this worker lacks would be remembered as unreadable.
    if lacking := [file for file in files if not Path(file).is_absolute() or not Path(file).exists()]:
        raise InputError(f"A worker cannot see '{lacking[0]}'. Every worker needs the files under the same paths.")
    return _unpacked(function)(pickle.loads(item))


_unpacked = lru_cache(maxsize=1)(pickle.loads)
