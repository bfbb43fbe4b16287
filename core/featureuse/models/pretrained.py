"""An ImageNet network with a new, empty classifier."""

import timm
import torch

from featureuse._base.errors import InputError
from featureuse.models.network import Network
from featureuse.models.spec import NetworkSpec, Preprocessing


def create(name: str, **arguments: object) -> torch.nn.Module:
    if not timm.is_model(name):
        raise InputError(f"timm has no network '{name}'. Use a name such as resnet18.a1_in1k.")
    try:
        return timm.create_model(name, pretrained=True, **arguments)  # type: ignore[arg-type]
    except Exception as error:  # each layer of the download has errors of its own
        raise InputError(
            f"The pretrained network '{name}' could not be loaded ({type(error).__name__}). It is downloaded "
            "once from Hugging Face: check the internet connection."
        ) from error


def spec_of(module: torch.nn.Module, size: tuple[int, int]) -> NetworkSpec:
    config = timm.data.resolve_model_data_config(module)
    return NetworkSpec(weights="", preprocessing=Preprocessing(size=size, mean=config["mean"], std=config["std"]))


def classifier(name: str, classes: int, size: tuple[int, int]) -> Network:
    module = create(name, num_classes=classes)
    for parameter in module.get_classifier().parameters():  # type: ignore[operator]
        torch.nn.init.zeros_(parameter)
    return Network(module, spec_of(module, size))
