"""Tables of interchangeable methods, which the dashboard, the CLI and the conformance tests all read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, TypeVar

from featureuse._base.errors import unknown


@dataclass(frozen=True, kw_only=True)
class Method:
    name: str
    title: str
    description: str
    code: str  # "module:attribute", imported on first use

    def load(self) -> Any:
        return resolve_name(self.code)


M = TypeVar("M", bound=Method)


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
