"""Choosing the device, and sharing out its cores and its memory."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from featureuse._base.errors import InputError
from featureuse._base.parallel import cores


def pick(name: str) -> torch.device:
    """Whatever runs a network starts here, so this also holds torch to the cores that it may use."""
    torch.set_num_threads(min(torch.get_num_threads(), cores()))
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    name = os.environ.get("FEATUREUSE_DEVICE") or name if name == "auto" else name
    torch.backends.cudnn.allow_tf32 = False  # CUDA would otherwise round, and differ from the CPU's cached rows
    chosen = {"auto": present[0], "cuda": "cuda:0"}.get(name, name)
    if chosen not in present:
        raise InputError(f"This computer has no device '{name}'. Use auto or {' or '.join(present)}.")
    return torch.device(chosen)


@contextmanager
def one_core_per_thread() -> Iterator[int]:
    """Yields the number of cores.

    Cores that share one batch wait for each other at every layer, and crawl as soon as a browser takes one of them.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield min(threads, cores())
    finally:
        torch.set_num_threads(threads)


class Halving:
    """Runs a function on as many rows at once as fit into memory, and remembers how many that was."""

    def __init__(self, function: Callable[[torch.Tensor], torch.Tensor], rows: int) -> None:
        self.function, self.rows = function, rows

    def __call__(self, batch: torch.Tensor) -> torch.Tensor:
        while True:
            try:
                return torch.cat([self.function(part) for part in batch.split(self.rows)])
            except RuntimeError as error:  # only CUDA has a class of its own for this
                if not any(
                    words in str(error) for words in ("out of memory", "can't allocate memory", "not enough memory")
                ):
                    raise
                if self.rows == 1:
                    raise InputError(
                        "One image does not fit into the device's memory. Run it on the processor (--device cpu)."
                    ) from error
            self.rows = max(1, min(self.rows, len(batch)) // 2)
            torch.cuda.empty_cache()
