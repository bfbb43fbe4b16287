"""What the experiments return. In each, `published` sets ours beside the dissertation's."""

from typing import Any

from featureuse.analyses.resemblance import RunDetails
from featureuse.analyses.result import Frame, Picture, Result
from featureuse.analyses.tau0 import Tau0Result


class Replication(Result[Any]):
    published: Frame


class TableReplication(Replication):
    data: Frame


class Patterns(Replication):
    each_seed: Frame
    """The pattern nearest to each seed's filter, their cosine, and whether that pattern alone is called used."""
    examples: list[Picture]
    filters: list[Picture]


class Estimators(Replication):
    errors: Frame
    maps: dict[str, dict[str, Picture]]
    """By estimator and saliency method."""


class OnDigits(Result[Any]):
    digits: int = 0
    """Of MNIST; 0 for other data."""


class Regularisation(OnDigits):
    published: Frame
    resemblance: Frame
    last_runs: dict[float, RunDetails]
    """By L2 weight."""
    procedure: str


class Invariance(OnDigits):
    published: Frame
    forms: Frame
    success: Frame
    estimate: Tau0Result


class Multimodality(OnDigits):
    resemblance: Frame
    procedure: str


class Penalties(Result[Any]):
    published: Frame
    nearly_tied: Frame
    each_run: Frame
    examples: list[Picture]
    procedure: str
