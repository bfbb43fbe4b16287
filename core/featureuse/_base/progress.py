"""How long work reports on itself."""

import contextlib
import functools
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from pathlib import Path

from featureuse._base.errors import AuditWarning

_PASSING = (contextlib.__file__, functools.__file__)  # their frames lie between ours
Progress = Callable[[str, int, int], None]
"""Called with (step, done, total). It may raise `Cancelled`, which stops the work."""


def silent(step: str, done: int, total: int) -> None:
    """Report nothing."""


_listener: ContextVar[Progress] = ContextVar("progress", default=silent)


@contextmanager
def reporting(progress: Progress) -> Iterator[None]:
    """Public functions take no callback. Within this, they report to `progress`."""
    token = _listener.set(progress)
    try:
        yield
    finally:
        _listener.reset(token)


def to_listener(step: str, done: int, total: int) -> None:
    _listener.get()(step, done, total)


def say(message: str) -> None:
    print(" ".join(message.splitlines()), file=sys.stderr)


def warn(message: str) -> None:
    """It points at the line of the user's program that called into this package."""
    package, frames = str(Path(__file__).parents[1]), traceback.walk_stack(sys._getframe())
    ours = takewhile(lambda entry: entry[0].f_code.co_filename.startswith((package, *_PASSING)), frames)
    warnings.warn(message, AuditWarning, stacklevel=1 + len(list(ours)))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On standard error: a bar in a terminal, and elsewhere a line for each step."""
    from rich import progress as rich
    from rich.console import Console

    columns = rich.TextColumn("{task.description}", markup=False), rich.BarColumn(), rich.MofNCompleteColumn()
    console, said = Console(stderr=True), set()
    with rich.Progress(
        *columns, rich.TimeRemainingColumn(), console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task, current = bar.add_task("Starting", total=None), ""

        def report(step: str, done: int, total: int) -> None:
            nonlocal current
            if step != current:
                current = step
                bar.reset(task, description=step)
                if not console.is_terminal and step not in said:
                    said.add(step)
                    say(f"{step}...")
            bar.update(task, completed=done, total=total)

        yield report
