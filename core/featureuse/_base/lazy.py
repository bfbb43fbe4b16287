"""Properties that are computed once, and modules that are imported once they are needed."""

import sys
from importlib import import_module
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


class LazyModule:
    """Stands in for a slow import. Import the real module under TYPE_CHECKING, so that mypy still checks its uses."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return LazyModule, (self._name,)


__all__ = ["LazyModule", "cached_property"]
