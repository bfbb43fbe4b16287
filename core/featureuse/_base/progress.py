"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with (step, done, total). It may raise `Cancelled`, which stops the work."""


def silent(step: str, done: int, total: int) -> None:
    """Report nothing."""
