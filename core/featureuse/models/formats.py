"""The table of the forms that a model is saved in. Nothing here imports torch."""

from dataclasses import dataclass

from featureuse._base.methods import Method, MethodTable
from featureuse.models.spec import NetworkSpec

ABILITIES = {"images": "scores new images", "gradients": "has gradients", "layers": "shows its layers"}
WHITE_BOX = ("images", "gradients", "layers")


@dataclass(frozen=True, kw_only=True)
class Format(Method):
    """Its code takes a `NetworkSpec`, and returns a module from normalised pixels to outputs."""

    abilities: tuple[str, ...] = WHITE_BOX
    runs_code: bool = False


FORMATS = MethodTable(
    "model format",
    Format(
        name="state_dict", title="Weights", description="A state dict.", code="featureuse.models.loaders:state_dict"
    ),
    Format(
        name="timm",
        title="timm model",
        description="A folder with timm's config.json.",
        code="featureuse.models.published:timm_module",
    ),
    Format(
        name="transformers",
        title="Hugging Face model",
        description="A folder that save_pretrained wrote.",
        code="featureuse.models.published:transformers_module",
    ),
    Format(
        name="onnx",
        title="ONNX model",
        description="An ONNX graph.",
        code="featureuse.models.onnx:Session",
        abilities=("images",),
    ),
    Format(
        name="pickle",
        title="Pickled model",
        description="A whole model, saved with torch.save.",
        code="featureuse.models.loaders:pickled",
        runs_code=True,
    ),
    Format(
        name="torchscript",
        title="TorchScript model",
        description="A traced or scripted model.",
        code="featureuse.models.loaders:scripted",
        abilities=("images", "gradients"),
        runs_code=True,
    ),
    Format(
        name="exported",
        title="Exported program",
        description="Saved with torch.export.",
        code="featureuse.models.loaders:exported",
        abilities=("images", "gradients"),
        runs_code=True,
    ),
    Format(
        name="python",
        title="Python model",
        description="A file whose build() returns the model.",
        code="featureuse.models.loaders:built",
        runs_code=True,
    ),
)


def code_files(spec: NetworkSpec) -> list[str]:
    """Those of a model's files that run code when they are loaded."""
    return spec.files[not FORMATS.pick(spec.format).runs_code :]
