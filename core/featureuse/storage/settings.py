"""What `study.toml` holds. docs/study-format.md describes each key."""

from collections.abc import Callable, Collection, Mapping
from itertools import count
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator, model_validator

from featureuse._base.errors import unknown
from featureuse.data.edits import ColumnEdit
from featureuse.data.filters import Filter
from featureuse.data.findings import Blank, Uncertain
from featureuse.data.grey import GreyRange
from featureuse.data.modalities import MODALITIES, known_column
from featureuse.data.scores import Score
from featureuse.evaluation.criteria import checked_floors
from featureuse.evaluation.scales import Scale
from featureuse.features.scorers import SCORERS, Role
from featureuse.models.formats import FORMATS
from featureuse.models.spec import Aggregate, NetworkSpec

FORMAT = 1
Named = TypeVar("Named")


def free_name(name: str, taken: Collection[str]) -> str:
    return next(free for number in count(1) if (free := f"{name} ({number})" if number > 1 else name) not in taken)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_assignment=True)


class TableFile(Section):
    path: str
    id: str | None = None
    header: bool | None = None
    layout: str | None = None  # with one, the path is that of a whole data set


class Data(Section):
    tables: list[TableFile] = []
    prefer: dict[str, str] = {}
    label: list[str] = []
    blank_labels: Blank | None = None
    uncertain_labels: Uncertain | None = None  # what -1 means
    group: str | None = None
    images: str | None = None
    masks: str | None = None
    image_column: str | None = None  # names each row's image, where the id does not
    columns: dict[str, ColumnEdit] = {}
    names: dict[str, str] = {}  # of classes, by their code
    inputs_cause_label: bool | None = None
    modality: str | None = None  # without one, as the data suggests
    grey_range: tuple[float, float] | None = None  # black and white, in DICOM and in images of more than 8 bits

    @field_validator("modality")
    @classmethod
    def _known_modality(cls, given: str | None) -> str | None:
        return None if given is None else MODALITIES.pick(given).name

    @field_validator("grey_range", mode="before")
    @classmethod
    def _black_then_white(cls, given: object) -> object:
        return None if given is None else tuple(GreyRange.checked(given))


class Training(Section):
    """Which rows a model was trained on."""

    rows: Literal["none", "column", "unknown"] = "unknown"
    column: str | None = None
    values: list[str] = []
    also: str | None = None  # a JSON list of further ids, for a model that was trained here

    @model_validator(mode="after")
    def _complete(self) -> "Training":
        if self.rows == "column" and not (self.column and self.values):
            raise ValueError("name the column and the values that mark the training rows")
        return self


class Removal(Section):
    """A concept whose excess relevance is taken from one output."""

    file: str
    layer: str
    output: int = Field(ge=0)
    usual: float


class NetworkFile(NetworkSpec):
    classes: list[str] = Field(min_length=1)
    retrained: str | None = None  # safetensors that replace some or all of the model's own
    removed: Removal | None = None

    def contents(self) -> list[Path]:
        added = [self.retrained, self.removed.file if self.removed else None]
        return [*super().contents(), *map(Path, filter(None, added))]

    def with_paths(self, convert: Callable[[str], object]) -> Self:
        moved = super().with_paths(convert)
        moved.retrained = self.retrained and str(convert(self.retrained))
        moved.removed = self.removed and self.removed.model_copy(update={"file": str(convert(self.removed.file))})
        return moved


class Ensemble(Section):
    members: list[str] = Field(min_length=2)
    classes: list[str] = Field(min_length=1)
    aggregate: Aggregate = "mean"


class ScoreColumns(Section):
    columns: dict[str, str] = Field(min_length=1)  # class: column
    table: TableFile | None = None  # without one, the columns are in the data


class Conclusion(Section):
    text: str
    outcome: str | None = None  # against the criteria, when it was written


class Model(Section):
    name: str = Field(pattern=r"^[^:]+$")
    trained_on: Training = Training()
    network: NetworkFile | None = None
    scores: ScoreColumns | None = None
    ensemble: Ensemble | None = None
    stands_for: dict[str, list[str]] = {}  # the labels of a class that is not named after one
    scale: Scale | None = None  # without one, as its values suggest
    tested: list[str] = []  # classes; without any, all
    derived_from: str | None = None  # another model of the study
    tags: dict[str, str] = {}
    conclusion: str | None = None  # the user's own, for the report
    conclusions: dict[str, Conclusion] = {}  # by what a decision looks for. They come before that one

    @model_validator(mode="after")
    def _one_source(self) -> "Model":
        if sum(source is not None for source in (self.network, self.scores, self.ensemble)) != 1:
            raise ValueError("give one of network, scores and ensemble")
        if strays := [name for name in [*self.tested, *self.stands_for] if name not in self.classes]:
            raise ValueError(f"'{strays[0]}' is not one of the model's classes")
        return self

    @property
    def classes(self) -> list[str]:
        source = self.network or self.ensemble
        return list(source.classes if source else self.scores.columns if self.scores else [])

    @property
    def has_findings(self) -> bool:
        """Whether each score is a decision of its own."""
        return bool(self.network and self.network.activation == "sigmoid" and len(self.classes) > 1)

    @property
    def abilities(self) -> tuple[str, ...]:
        if self.network is None:
            return ()
        return ("images",) if self.network.removed else FORMATS.pick(self.network.format).abilities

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
        return [Score(self.name, name).column for name in self.classes]

    @property
    def tested_columns(self) -> list[str]:
        return [Score(self.name, name).column for name in self.tested or self.classes]


class Feature(Section):
    name: str
    scorer: str | None = None  # without one, a column of the data
    role: Role | None = None
    kind: str | None = None
    options: dict[str, Any] = {}  # checked on use, so that a mistake in one feature does not close the study

    @property
    def proposed_role(self) -> Role:
        """The role that counts until the user has given one."""
        if self.role:
            return self.role
        if self.scorer in SCORERS:
            return SCORERS[str(self.scorer)].role or "neutral"
        known = known_column(self.name)
        return "unwanted" if self.options.get("found") or (known and not known.case_mix) else "neutral"


class Audit(Section):
    rule: Literal["combined", "majority"] = "combined"
    tests: list[str] | None = None
    alpha: float = Field(0.01, gt=0, lt=1)
    correction: Literal["fdr", "holm", "none"] = "fdr"
    adjust_for: list[str] = []
    filters: list[Filter] = []
    tolerance: float = Field(0.1, gt=0, lt=1)
    unconditional: bool = False
    random_check: bool = False


class Decision(Section):
    """Which decision counts: these classes against the rest, at a threshold or at a target."""

    classes: list[str] = Field(min_length=1)
    name: str | None = None
    threshold: float | None = Field(None, allow_inf_nan=False)
    thresholds: dict[str, FiniteFloat] = {}  # by model. They come before the others
    sensitivity: float | None = Field(None, gt=0, le=1)
    specificity: float | None = Field(None, gt=0, le=1)
    require: dict[str, float] = {}  # the user's floors, by measure
    prevalence: float | None = Field(None, gt=0, lt=1)  # where it will be used

    @field_validator("require")
    @classmethod
    def _known_measures(cls, given: dict[str, float]) -> dict[str, float]:
        return checked_floors(given)

    @model_validator(mode="after")
    def _one_operating_point(self) -> "Decision":
        if sum(value is not None for value in (self.threshold, self.sensitivity, self.specificity)) > 1:
            raise ValueError("give only one of threshold, sensitivity and specificity")
        return self


class Use(Section):
    """For whom a model is judged, and the user's own words for the page to sign."""

    by: list[str] | None = None  # the columns of the subgroups. Without them, those that are proposed
    margin: float = Field(0.05, gt=0, lt=1)  # the loss that is accepted, against an earlier version or by an edit
    excused: list[str] = []  # edits that cannot occur where it is used, and so do not count
    intended_use: str | None = None
    reference_standard: str | None = None
    data_source: str | None = None


class Analysis(Section):
    kind: str
    model: str | None = None
    options: dict[str, Any] = {}  # checked on use


class Settings(Section):
    format: int = FORMAT
    name: str = "Study"
    seed: int = Field(0, ge=0)
    data: Data = Data()
    models: list[Model] = []
    features: list[Feature] = []
    unticked: list[Feature] = []  # their roles and options come back when they are ticked again
    audit: Audit = Audit()
    decision: list[Decision] = []
    use: Use = Use()
    analyses: list[Analysis] = []

    @field_validator("decision", mode="before")
    @classmethod
    def _one_or_several(cls, given: object) -> object:
        return given if isinstance(given, list | tuple) else [] if given is None else [given]

    @model_validator(mode="after")
    def _distinct_names(self) -> "Settings":
        for what, names in (
            ("models", [model.name for model in self.models]),
            ("features", [feature.name for feature in self.features]),
            ("decisions", [str(sorted(decision.classes)) for decision in self.decision]),
        ):
            if len(set(names)) < len(names):
                raise ValueError(f"two {what} have the same {'classes' if what == 'decisions' else 'name'}")
        return self

    @property
    def networks(self) -> list[NetworkFile]:
        return [model.network for model in self.models if model.network]

    @property
    def tables(self) -> list[TableFile]:
        """Those of the data, and the models' own."""
        return [*self.data.tables, *filter(None, (model.scores.table for model in self.models if model.scores))]

    @property
    def score_sources(self) -> list[str]:
        """The columns that closed models' scores are read from."""
        return [name for model in self.models if model.scores for name in model.scores.columns.values()]

    def model(self, name: str) -> Model:
        return _named("model", name, {model.name: model for model in self.models})

    def sources_of(self, model: Model) -> list[Model]:
        """The model, and those that it was made from."""
        names = model.ensemble.members if model.ensemble else [model.derived_from]
        parents = [earlier for earlier in self.models[: self.models.index(model)] if earlier.name in names]
        return [model, *(source for parent in parents for source in self.sources_of(parent))]

    def known_scale(self, model: Model) -> Scale | None:
        """The one that was set, or that a softmax or a sigmoid gives."""
        parts = map(self.model, model.ensemble.members) if model.ensemble else [model]
        activated = all(part.network and part.network.activation != "none" for part in parts)
        return model.scale or ("probability" if activated else None)

    def can_run(self, model: Model) -> bool:
        """Whether it can score new images here."""
        return all(part.network for part in (map(self.model, model.ensemble.members) if model.ensemble else [model]))

    def feature(self, name: str) -> Feature:
        return _named("feature", name, {feature.name: feature for feature in self.features})


def _named(what: str, name: str, known: Mapping[str, Named]) -> Named:
    if name not in known:
        raise unknown(what, name, known)
    return known[name]
