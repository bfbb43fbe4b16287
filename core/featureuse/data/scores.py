"""A score is a model and a class. In a table, its column is named MODEL:CLASS."""

from typing import NamedTuple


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
