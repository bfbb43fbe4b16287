"""Tables of interchangeable methods, which the dashboard, the CLI and the conformance tests all read."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from featureuse._base.errors import unknown

Code = TypeVar("Code")


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    title: str
    description: str


@dataclass(frozen=True, kw_only=True)
class Method(Entry, Generic[Code]):
    load: Callable[[], Code]  # a lambda on a `LazyModule`: nothing is imported until it is called


M = TypeVar("M", bound=Entry)


class MethodTable(Mapping[str, M]):
    def __init__(self, what: str, *methods: M) -> None:
        self._what = what
        self._methods = {method.name: method for method in methods}

    def pick(self, name: str) -> M:
        """The method that a user named."""
        if name not in self._methods:
            raise unknown(self._what, name, self._methods)
        return self._methods[name]

    def __getitem__(self, name: str) -> M:
        return self._methods[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._methods)

    def __len__(self) -> int:
        return len(self._methods)
