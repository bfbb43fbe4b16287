"""The settings of each analysis. A field's title is its label in the dashboard."""

from pydantic import BaseModel, ConfigDict, Field

PATHS = ("folder", "scores")  # options that name a file or a folder
FEATURES = ("feature",)  # options that name a feature


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class OfClass(Options):
    target: str = Field(title="Class")


class SaliencyCheck(OfClass):
    methods: list[str] = Field(["gradcam", "lrp", "gradient", "guided"], title="Methods to check", min_length=1)
    images: int = Field(24, ge=1, le=2000, title="Images")
    folder: str | None = Field(None, title="Other masks than the lesions'", description="Such as those of patches.")


class Concepts(OfClass):
    concepts: int = Field(4, ge=2, le=16, title="Concepts")
    images: int = Field(500, ge=20, le=5000, title="Images")
    layer: str | None = Field(None, title="Layer", description="By default, the last feature map.")


class Clusters(OfClass):
    method: str | None = Field(None, title="Heatmaps", description="By default Grad-CAM, or the next that fits.")
    clusters: int | None = Field(
        None, ge=2, le=20, title="Clusters", description="By default, as the heatmaps suggest."
    )
    images: int = Field(400, ge=20, le=3000, title="Images")


class Neighbours(Options):
    image: str = Field(title="Id of the image")


class Maximise(OfClass):
    channel: int | None = Field(None, ge=0, title="Or a channel's number")
    layer: str | None = Field(None, title="The channel's layer", description="By default, the last feature map.")


class Tcav(OfClass):
    feature: str = Field(title="Feature")
    threshold: float | None = Field(None, title="Present above", description="By default, the median.")
    level: str | None = Field(None, title="Present at the level", description="For categories.")
    layer: str | None = Field(None, title="Layer", description="By default, the last feature map but one.")
    images: int = Field(500, ge=40, le=5000, title="Images")


class Intervention(OfClass):
    edit: str = Field("paste_patch", title="Edit")
    images: int = Field(100, ge=2, le=5000, title="Images")
    folder: str | None = Field(None, title="Folder of edited images", description="Each is named after its original.")
    scores: str | None = Field(None, title="The model's scores for the exported images")
