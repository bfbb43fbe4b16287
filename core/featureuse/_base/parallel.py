"""Work spread over threads."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from featureuse._base.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


def in_threads(function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """Results in order. Only a few items are under way at once, so memory stays flat and stopping is quick."""
    if workers == 1:
        yield from map(function, items)
        return
    running: deque[Future[R]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) > 2 * workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


_limit: ContextVar[int | None] = ContextVar("cores", default=None)
_present = cache(cpu_count)  # in a container, those that it may use


def cores() -> int:
    return _limit.get() or _present()


@contextmanager
def limited_cores(n_jobs: int | None) -> Iterator[None]:
    """As in scikit-learn, -1 is every core and -2 all but one."""
    if n_jobs is None:
        yield
        return
    if not isinstance(n_jobs, int) or n_jobs == 0:
        raise InputError(f"n_jobs is {n_jobs}. Give the number of cores to use, or -1 for all.")
    token = _limit.set(min(n_jobs, _present()) if n_jobs > 0 else max(1, _present() + 1 + n_jobs))
    torch_threads = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else _present()
    try:
        with ThreadpoolController().limit(limits=cores()):
            yield
    finally:
        _limit.reset(token)
        if "torch" in sys.modules:  # `devices.pick` has applied the limit to it
            sys.modules["torch"].set_num_threads(torch_threads)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """For work that runs its own threads, or multiplies matrices too small to share out."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
