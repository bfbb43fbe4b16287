"""What `study.toml` holds. docs/study-format.md describes each key."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from featureuse.data.filters import Filter
from featureuse.features.scorers import Role
from featureuse.models.spec import Activation, Preprocessing

FORMAT = 1


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_assignment=True)


class TableFile(Section):
    path: str
    id: str | None = None
    header: bool | None = None


class Data(Section):
    tables: list[TableFile] = []
    prefer: dict[str, str] = {}
    label: list[str] = []
    group: str | None = None
    images: str | None = None
    masks: str | None = None


class Training(Section):
    """Which rows a model was trained on."""

    rows: Literal["none", "column", "unknown"] = "unknown"
    column: str | None = None
    values: list[str] = []

    @model_validator(mode="after")
    def _complete(self) -> "Training":
        if self.rows == "column" and not (self.column and self.values):
            raise ValueError("name the column and the values that mark the training rows")
        return self


class NetworkFile(Section):
    weights: str
    architecture: str
    classes: list[str] = Field(min_length=1)
    preprocessing: Preprocessing = Preprocessing()
    activation: Activation = "softmax"


class ScoreColumns(Section):
    columns: dict[str, str] = Field(min_length=1)  # class: column
    table: TableFile | None = None  # without one, the columns are in the data


class Model(Section):
    name: str = Field(pattern=r"^[^:]+$")
    trained_on: Training = Training()
    network: NetworkFile | None = None
    scores: ScoreColumns | None = None

    @model_validator(mode="after")
    def _one_source(self) -> "Model":
        if (self.network is None) == (self.scores is None):
            raise ValueError("give either a network or scores")
        return self

    @property
    def classes(self) -> list[str]:
        return list(self.scores.columns if self.scores else self.network.classes if self.network else [])

    def with_classes(self, classes: list[str]) -> "Model":
        """The same outputs under other names."""
        model = self.model_copy(deep=True)
        if model.network:
            model.network.classes = classes
        if model.scores:
            model.scores.columns = dict(zip(classes, model.scores.columns.values(), strict=True))
        return model

    @property
    def columns(self) -> list[str]:
        return [f"{self.name}:{name}" for name in self.classes]


class Feature(Section):
    name: str
    scorer: str | None = None  # without one, a column of the data
    role: Role | None = None
    kind: str | None = None
    options: dict[str, Any] = {}  # checked on use, so that a mistake in one feature does not close the study


class Audit(Section):
    rule: Literal["combined", "majority"] = "combined"
    tests: list[str] | None = None
    alpha: float = Field(0.01, gt=0, lt=1)
    correction: Literal["fdr", "holm", "none"] = "fdr"
    adjust_for: list[str] = []
    filters: list[Filter] = []
    unconditional: bool = False
    random_check: bool = False


class Settings(Section):
    format: int = FORMAT
    name: str = "Study"
    seed: int = Field(0, ge=0)
    data: Data = Data()
    models: list[Model] = []
    features: list[Feature] = []
    audit: Audit = Audit()

    @model_validator(mode="after")
    def _distinct_names(self) -> "Settings":
        for what, names in (
            ("models", [one.name for one in self.models]),
            ("features", [f.name for f in self.features]),
        ):
            if len(set(names)) < len(names):
                raise ValueError(f"two {what} have the same name")
        return self
