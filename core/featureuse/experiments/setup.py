"""What an experiment is given."""

from dataclasses import dataclass
from pathlib import Path

from featureuse._base.progress import Progress, silent


@dataclass(frozen=True)
class Setup:
    seed: int = 0
    repeats: int | None = None  # by default, the experiment's own number
    digits: Path | None = None  # MNIST's folder; by default it is downloaded
    progress: Progress = silent

    def seeds(self, usual: int) -> range:
        return range(self.seed, self.seed + (self.repeats or usual))
