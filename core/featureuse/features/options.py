"""The settings of features that take any. docs/features.md describes each."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from featureuse._base.errors import counted

PATH_OPTIONS = ("folder", "file")
Share = Annotated[float, Field(ge=0, le=1)]
Percent = Annotated[float, Field(ge=0, le=100)]
Degrees = Annotated[float, Field(ge=0, le=360)]


class FeatureOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    def kind(self) -> str | None:
        """The column's kind, where these settings decide it."""
        return None

    def needs_mask(self) -> bool:
        return False


class Patches(FeatureOptions):
    folder: str | None = None  # of patch masks; without one, patches are detected


class Structures(FeatureOptions):
    folder: str | None = None

    @model_validator(mode="after")
    def _has_folder(self) -> "Structures":
        if self.folder is None:
            raise ValueError("choose the folder of annotations")
        return self


class Color(FeatureOptions):
    hue: tuple[Degrees, Degrees] = (40, 70)  # may wrap through 0
    saturation: tuple[Percent, Percent] = (40, 100)
    value: tuple[Percent, Percent] = (40, 100)
    where: Literal["image", "inside", "outside", "around", "between"] = "image"
    keypoints: list[str] = []
    radius: float = Field(0.1, gt=0, le=1)  # around a keypoint, as a share of the image's shorter side
    measure: Literal["share", "hue"] = "share"

    @model_validator(mode="after")
    def _keypoints_fit(self) -> "Color":
        if len(set(self.keypoints)) != (wanted := {"around": 1, "between": 2}.get(self.where, 0)):
            raise ValueError(f"'{self.where}' takes {counted(wanted, 'keypoint', 'different keypoints')}")
        return self

    def kind(self) -> str | None:
        return "angle" if self.measure == "hue" else None

    def needs_mask(self) -> bool:
        return self.where in ("inside", "outside")


class Region(FeatureOptions):
    box: tuple[Share, Share, Share, Share] | None = None  # left, top, right, bottom
    folder: str | None = None  # of part masks
    measure: Literal["area", "hue", "saturation", "brightness", "contrast", "similarity"] = "brightness"
    color: str = Field("#000000", pattern=r"^#[0-9a-fA-F]{6}$")

    @model_validator(mode="after")
    def _one_region(self) -> "Region":
        if (self.box is None) == (self.folder is None):
            raise ValueError("give either a box or a folder of masks")
        if self.box and not (self.box[0] < self.box[2] and self.box[1] < self.box[3]):
            raise ValueError("the box is empty")
        if self.box and self.measure == "area":
            raise ValueError("a box has the same area in every image")
        return self

    def kind(self) -> str | None:
        return "angle" if self.measure == "hue" else None


class Object(FeatureOptions):
    file: str  # COCO annotations
    category: str
    measure: Literal["area", "x", "y", "side", "level", "angle"] = "area"

    def kind(self) -> str | None:
        return {"side": "category", "level": "category", "angle": "angle"}.get(self.measure)


class Examples(FeatureOptions):
    positives: list[str] = []
    negatives: list[str] = []
    backbone: str = Field("resnet18.a1_in1k", pattern=r"^\w+(\.\w+)?$")  # a timm name
    local: bool = True  # whether it lies somewhere in the image, so that it can be moved
    found: str | None = None  # tells apart those that an analysis proposed, which look at the images in more detail
    reading: Literal["chance", "presence"] = "chance"  # a new one gets presence when it is added
    checked: list[str] = []  # those of the marks that were drawn at random, to measure its quality

    @property
    def parts(self) -> int:
        """Of the images' description."""
        return 3 if self.reading == "presence" else 2 if self.found else 1


class Rating(FeatureOptions):
    file: str = Field(pattern=r"^files/ratings/[\w-]+\.json$")  # from id to level
    answers: dict[str, str] = {}  # likewise, and ahead of the file. An empty one takes the file's back
    levels: list[str]
    ordered: bool = True

    @model_validator(mode="after")
    def _two_levels(self) -> "Rating":
        if len(self.levels) < 2:
            raise ValueError("give at least two answers")
        return self

    def kind(self) -> str | None:
        return "ordinal" if self.ordered else "category"


class Formula(FeatureOptions):
    formula: str
