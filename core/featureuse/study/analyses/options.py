"""The settings of each analysis. A field's title is its label in the dashboard."""

from typing import Annotated, Literal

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


class OfDecision(Options):
    finding: str | None = Field(
        None, title="Finding", description="Of a model with several, the one whose decision counts."
    )


class Attack(OfDecision):
    method: str = Field("pgd", title="Attack")
    size: float | None = Field(
        None,
        ge=0,
        title="Size, /255",
        description="PGD, FGSM and one pixel: the largest change of any pixel. The others: of the change's length.",
    )
    towards: str | None = Field(None, title="Towards the class", description="By default, any other.")
    images: int = Field(20, ge=1, le=1000, title="Images")


class TauZero(OfDecision):
    pairs: int = Field(100, ge=10, le=100_000, title="Pairs of images")


class Resemblance(OfDecision):
    sweep: Literal["seeds", "regularisation", "size", "modality"] = Field("seeds", title="Plot against")
    images: int = Field(300, ge=40, le=20_000, title="Images", description="A third of them are kept for testing.")
    seeds: int = Field(3, ge=1, le=50, title="Seeds")
    overshoot: float = Field(
        0.5, ge=0, le=100, title="Overshoot", description="How far past the boundary DeepFool goes."
    )
    start: Literal["pretrained", "scratch"] | None = Field(
        None,
        title="F_A starts from",
        description=(
            "By default, a small model starts from scratch, and a large one is replaced by a pretrained ResNet-18."
        ),
    )
    epochs: int = Field(6, ge=1, le=1000, title="Epochs")
    decay: float = Field(0, ge=0, title="L2 weight")


class Retraining(Options):
    part: Literal["head", "network"] = Field("head", title="What to train")
    validation_share: float = Field(0.2, ge=0.05, le=0.45, title="Validation share")
    test_share: float = Field(0.3, ge=0.05, le=0.5, title="Test share")
    column: str | None = Field(None, title="Or split by the column")
    training: list[str] = Field([], title="Its values for training")
    validation: list[str] = Field([], title="For validation")
    test: list[str] = Field([], title="For testing")
    epochs: int | None = Field(None, ge=1, le=1000, title="Epochs")
    rate: float | None = Field(None, ge=1e-8, le=1, title="Learning rate")


class Debiasing(Retraining):
    target: str = Field(title="Class")
    feature: str = Field(title="Feature")
    penalty: Literal["hsic", "cmi", "mpcc"] = Field("hsic", title="Penalty")
    weights: list[Annotated[float, Field(gt=0)]] = Field([1, 4, 16, 64], title="Its weights", max_length=12)


class Baseline(Retraining):
    backbone: str = Field(
        "resnet18.a1_in1k", pattern=r"^\w+(\.\w+)?$", title="Pretrained network", description="A timm name."
    )
    size: int = Field(224, ge=16, le=1024, title="Input size")


class Comparison(OfClass):
    feature: str = Field(title="Feature")


class Checkpoints(OfClass):
    folder: str = Field(
        title="Folder of checkpoints", description="Of this model's architecture, with the epoch in each name."
    )


class Experiment(Options):
    name: str
    folder: str | None = Field(None, title="MNIST's folder", description="By default it is downloaded.")
    seeds: int | None = Field(None, ge=1, le=100, title="Seeds")
