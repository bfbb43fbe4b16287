"""The table of the forms that a model is saved in. Nothing here imports torch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from featureuse._base.lazy import LazyModule
from featureuse._base.methods import Method, MethodTable
from featureuse.models.spec import NetworkSpec

if TYPE_CHECKING:
    from torch.nn import Module

    from featureuse.models import loaders, onnx, published
else:
    loaders, onnx, published = (LazyModule(f"featureuse.models.{name}") for name in ("loaders", "onnx", "published"))

WHITE_BOX = ("images", "gradients", "layers")


@dataclass(frozen=True, kw_only=True)
class Format(Method[Callable[[NetworkSpec], "Module"]]):
    """The module that it loads takes normalised pixels."""

    abilities: tuple[str, ...] = WHITE_BOX
    runs_code: bool = False


FORMATS = MethodTable(
    "model format",
    Format(name="state_dict", title="Weights", description="A state dict.", load=lambda: loaders.state_dict),
    Format(
        name="timm",
        title="timm model",
        description="A folder with timm's config.json.",
        load=lambda: published.timm_module,
    ),
    Format(
        name="transformers",
        title="Hugging Face model",
        description="A folder that save_pretrained wrote.",
        load=lambda: published.transformers_module,
    ),
    Format(
        name="onnx",
        title="ONNX model",
        description="An ONNX graph.",
        load=lambda: onnx.Session,
        abilities=("images",),
    ),
    Format(
        name="pickle",
        title="Pickled model",
        description="A whole model, saved with torch.save.",
        load=lambda: loaders.pickled,
        runs_code=True,
    ),
    Format(
        name="torchscript",
        title="TorchScript model",
        description="A traced or scripted model.",
        load=lambda: loaders.scripted,
        abilities=("images", "gradients"),
        runs_code=True,
    ),
    Format(
        name="exported",
        title="Exported program",
        description="Saved with torch.export.",
        load=lambda: loaders.exported,
        abilities=("images", "gradients"),
        runs_code=True,
    ),
    Format(
        name="python",
        title="Python model",
        description="A file whose build() returns the model.",
        load=lambda: loaders.built,
        runs_code=True,
    ),
)


def code_files(spec: NetworkSpec) -> list[str]:
    """Those of a model's files that run code when they are loaded."""
    return spec.files[not FORMATS.pick(spec.format).runs_code :]
