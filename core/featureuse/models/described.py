"""Weights that carry their own classes and preprocessing, and the lines that load them without FeatureUse."""

import json
from pathlib import Path

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from featureuse.models.spec import NetworkSpec, Proposal

KEY = "featureuse"
CARRIED = {"architecture", "preprocessing", "activation", "ends_in_sigmoid"}


def metadata(spec: NetworkSpec, classes: list[str]) -> dict[str, str]:
    """For a safetensors file. The other keys are for people and other programs."""
    recipe, carried = spec.preprocessing, CARRIED - ({"architecture"} if spec.factory else set())
    plain = {"classes": classes, "input_size": recipe.input_size, "mean": recipe.mean, "std": recipe.std}
    return {"format": "pt", KEY: spec.model_dump_json(include=carried)} | {
        key: json.dumps(one) for key, one in plain.items()
    }


def recognised(path: Path) -> Proposal | None:
    try:
        with safe_open(path, "np") as file:
            said = file.metadata() or {}
        spec = NetworkSpec.model_validate(
            {key: one for key, one in json.loads(said[KEY]).items() if key in CARRIED} | {"weights": str(path)}
        )
        classes = tuple(map(str, json.loads(said["classes"])))
    except (SafetensorError, OSError, KeyError, ValueError, TypeError, AttributeError, ValidationError):
        return None
    return None if spec.factory else Proposal(spec, len(classes), classes, guessed=())


def loading_lines(spec: NetworkSpec, classes: list[str], file: str) -> str:
    library, _, name = (spec.architecture or "").partition(":")
    built = {
        "timm": f"import timm\nmodel = timm.create_model({name!r}, num_classes=len(classes))",
        "torchvision": f"import torchvision\nmodel = torchvision.models.get_model({name!r}, num_classes=len(classes))",
    }.get(library, "model = ...  # built as for the original weights")
    return (
        f"from safetensors.torch import load_file\nclasses = {classes!r}\n{built}\n"
        f"model.load_state_dict(load_file({file!r}))\nmodel.eval()\n"
        f"# Input: {spec.preprocessing.resizing}; {spec.preprocessing.normalisation}."
    )
