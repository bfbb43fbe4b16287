"""The table of saliency methods. Nothing here imports torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from featureuse._base.arrays import Floats
from featureuse._base.errors import unknown
from featureuse._base.lazy import LazyModule
from featureuse._base.methods import Method, MethodTable

if TYPE_CHECKING:
    from torch import Tensor

    from featureuse.explain import attribution, lrp
    from featureuse.models.network import Network
else:
    attribution, lrp = LazyModule("featureuse.explain.attribution"), LazyModule("featureuse.explain.lrp")

ABSENT = "not "
LACKS = {"images": "the model itself, not only its scores", "gradients": "gradients", "layers": "the model's layers"}


@dataclass(frozen=True, kw_only=True)
class Saliency(Method[Callable[["Network", "Tensor", int], "Tensor"]]):
    """Its code takes a network, (N, 3, H, W) pixels and an output's index, and returns (N, H, W)."""

    needs: str = "gradients"
    signed: bool = True
    adds_up: bool = False  # to the output, less what biases and the baseline take
    version: int = 1

    def obstacle(self, abilities: Sequence[str]) -> str | None:
        return (
            None if self.needs in abilities else f"{self.title} needs {LACKS[self.needs if abilities else 'images']}."
        )


def explained(target: str, classes: Sequence[str], opposite: str | None = None) -> tuple[int, bool]:
    """The output that a target names, and whether it names its absence: 'not NAME', or a single logit's `opposite`."""
    if target in classes:
        return classes.index(target), False
    if target == opposite and len(classes) == 1:
        return 0, True
    if (name := target.removeprefix(ABSENT)) in classes:
        return classes.index(name), True
    raise unknown("class", target, [*classes, ABSENT + classes[0]] if len(classes) == 1 else classes)


def flaw(values: Floats) -> str | None:
    """Why one map must not be drawn."""
    if not np.isfinite(values).all():
        return "The map is not finite. Try another method."
    return None if values.any() else "The map is empty: this method finds nothing here that speaks for the class."


SALIENCY = MethodTable(
    "saliency method",
    Saliency(
        name="gradcam",
        title="Grad-CAM",
        description="The regions of the last feature map that speak for the class.",
        load=lambda: attribution.gradcam,
        needs="layers",
        signed=False,
    ),
    Saliency(
        name="lrp",
        title="LRP",
        description="The score, handed back layer by layer to the pixels.",
        load=lambda: lrp.lrp,
        needs="layers",
        adds_up=True,
    ),
    Saliency(
        name="occlusion",
        title="Occlusion",
        description="How far the score drops when a square is covered.",
        load=lambda: attribution.occlusion,
        needs="images",
    ),
    Saliency(
        name="integrated_gradients",
        title="Integrated gradients",
        description="Each pixel's part in the change from a grey image.",
        load=lambda: attribution.integrated_gradients,
    ),
    Saliency(
        name="gradient_x_input",
        title="Gradient x input",
        description="The gradient times the pixel's difference from grey.",
        load=lambda: attribution.gradient_x_input,
    ),
    Saliency(
        name="gradient",
        title="Gradient",
        description="How strongly the score reacts to each pixel.",
        load=lambda: attribution.gradient,
        signed=False,
    ),
    Saliency(
        name="guided",
        title="Guided backpropagation",
        description="Edges that active units respond to. It hardly depends on the class.",
        load=lambda: attribution.guided,
        needs="layers",
        signed=False,
    ),
    Saliency(
        name="deconvolution",
        title="Deconvolution",
        description="Patterns that units respond to. It hardly depends on the class.",
        load=lambda: attribution.deconvolution,
        needs="layers",
        signed=False,
    ),
)
