"""Properties that are computed once."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property
else:

    class cached_property:
        """Python 3.11's holds one lock for all instances of a class, which lets only one thread work at a time."""

        def __init__(self, compute: Any) -> None:
            self.compute = compute

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.compute.__name__, self.compute(instance))


__all__ = ["cached_property"]
