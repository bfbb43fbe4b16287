"""The table of saliency methods. Nothing here imports torch."""

from collections.abc import Sequence
from dataclasses import dataclass

from featureuse._base.methods import Method, MethodTable

LACKS = {"images": "the model itself, not only its scores", "gradients": "gradients", "layers": "the model's layers"}


@dataclass(frozen=True, kw_only=True)
class Saliency(Method):
    """Its code takes a network, (N, 3, H, W) pixels and an output's index, and returns (N, H, W)."""

    needs: str = "gradients"
    signed: bool = True
    adds_up: bool = False  # to the output, less what biases and the baseline take
    version: int = 1

    def obstacle(self, abilities: Sequence[str]) -> str | None:
        return (
            None if self.needs in abilities else f"{self.title} needs {LACKS[self.needs if abilities else 'images']}."
        )


def _method(name: str, title: str, description: str, module: str = "saliency", **fields: object) -> Saliency:
    code = f"featureuse.explain.{module}:{name}"
    return Saliency(name=name, title=title, description=description, code=code, **fields)  # type: ignore[arg-type]


SALIENCY = MethodTable(
    "saliency method",
    _method(
        "gradcam",
        "Grad-CAM",
        "The regions of the last feature map that speak for the class.",
        needs="layers",
        signed=False,
    ),
    _method("lrp", "LRP", "The score, handed back layer by layer to the pixels.", "lrp", needs="layers", adds_up=True),
    _method("occlusion", "Occlusion", "How far the score drops when a square is covered.", needs="images"),
    _method("integrated_gradients", "Integrated gradients", "Each pixel's part in the change from a grey image."),
    _method("gradient_x_input", "Gradient x input", "The gradient times the pixel's difference from grey."),
    _method("gradient", "Gradient", "How strongly the score reacts to each pixel.", signed=False),
    _method(
        "guided",
        "Guided backpropagation",
        "Edges that active units respond to. It hardly depends on the class.",
        needs="layers",
        signed=False,
    ),
    _method(
        "deconvolution",
        "Deconvolution",
        "Patterns that units respond to. It hardly depends on the class.",
        needs="layers",
        signed=False,
    ),
)
