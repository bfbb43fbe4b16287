"""A score is a model and a class. In a table, its column is named MODEL:CLASS."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from featureuse.data.cells import folded

NEGATION = r"\b(no|non|not|without)[ .]$"


class Score(NamedTuple):
    model: str  # empty where the column names none
    target: str

    @classmethod
    def of(cls, column: object) -> "Score":
        """A model's name has no colon, and a class's may: 'C43: melanoma'."""
        model, colon, target = str(column).partition(":")
        return cls(model, target) if colon else cls("", model)

    @property
    def column(self) -> str:
        return f"{self.model}:{self.target}" if self.model else self.target


class LabelIndex:
    """Finds the label that a score is named after. A label may be several findings."""

    def __init__(self, labels: Iterable[str]) -> None:
        self._patterns: dict[str, list[str]] = {}
        for label in labels:
            for finding in label.split(" + "):
                self._patterns.setdefault(finding, []).append(label)
        self._findings = {spaced(finding): finding for finding in reversed(self._patterns)}

    def named(self, score: str) -> str | None:
        """The class or finding of 'mel', 'net:mel' or 'prob_MEL', and none for 'non_mel'."""
        name = spaced(score)
        for start in [0, *(mark.end() for mark in re.finditer("[: .]", name))]:
            if name[start:] in self._findings and not re.search(NEGATION, name[:start]):
                return self._findings[name[start:]]
        return None

    def meant(self, score: str) -> list[str]:
        return list(self._patterns.get(self.named(str(score)) or "", []))


def spaced(name: str) -> str:
    return folded(name).replace("_", " ")


def matching_label(score: str, labels: Iterable[str]) -> str | None:
    return LabelIndex(labels).named(score)
