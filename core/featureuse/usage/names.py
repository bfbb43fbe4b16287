"""What a reader sees in place of column names and class codes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from featureuse.data.scores import Score


@dataclass(frozen=True)
class Names:
    features: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)

    def feature(self, name: str) -> str:
        return self.features.get(name, str(name))

    def label(self, code: str) -> str:
        """Of a class, or of a pattern of findings."""
        return self.labels.get(code) or " + ".join(self.labels.get(part, part) for part in str(code).split(" + "))

    def score(self, column: str) -> str:
        model, target = Score.of(column)
        return f"{model}: {self.label(target)}" if model else self.label(target)
