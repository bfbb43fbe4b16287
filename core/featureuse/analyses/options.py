"""What the options of analyses share. A field's title is its label in the dashboard."""

from pydantic import BaseModel, ConfigDict, Field

PATHS = ("folder", "scores", "new_images", "new_table", "new_masks")  # options that name a file or a folder
FEATURES = ("feature",)  # options that name a feature


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class OfClass(Options):
    target: str = Field(title="Class")


class OfDecision(Options):
    finding: str | None = Field(
        None, title="Finding", description="Of a model with several, the one whose decision counts."
    )
