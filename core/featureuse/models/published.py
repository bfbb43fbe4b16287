"""Models in Hugging Face's layout: a folder with config.json, written by timm or by transformers."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import timm
import torch

from featureuse._base.errors import InputError, needs_extra
from featureuse.models.architectures import load_into
from featureuse.models.spec import IMAGENET_MEAN, IMAGENET_STD, WEIGHT_SUFFIXES, NetworkSpec, Preprocessing
from featureuse.models.weights import read_weights

RESAMPLING = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}


def repository(model: str) -> str | None:
    """The repository that 'OWNER/NAME', 'hf:OWNER/NAME' or timm's 'NAME.TAG' stands for, unless it is a path."""
    library, _, name = model.rpartition(":")
    if Path(model).exists() or name.endswith(WEIGHT_SUFFIXES) or library not in ("", "hf", "hf-hub", "timm"):
        return None
    if timm.is_model(name) and name in {
        *timm.list_models(pretrained=True),
        *timm.list_pretrained(),
        name.partition(".")[0],
    }:
        return getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None) or None
    named = re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and (library or not Path(name).parent.exists())
    return name if named else None


def download(name: str) -> Path:
    """Its settings and weights, and never its code."""
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, allow_patterns=["*config.json", "model*.safetensors*"]))
        if not any(folder.glob("*.safetensors")):
            snapshot_download(name, allow_patterns=["pytorch_model.bin"])
    except Exception as error:  # each layer of the download has errors of its own
        raise InputError(
            f"There is no model at '{name}', and none could be downloaded from Hugging Face ({type(error).__name__}). "
            "Check the name and the internet connection."
        ) from error
    return folder


def describe(folder: Path) -> tuple[NetworkSpec, list[str]]:
    """What the folder says of its model, and the names of its classes."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if "pretrained_cfg" in config and "model_type" not in config:
            own = config["pretrained_cfg"]
            spec = NetworkSpec(weights=str(folder), format="timm", preprocessing=_timm_preprocessing(own))
            return spec, _distinct(config.get("label_names") or own.get("label_names") or [])
        activations = {"multi_label_classification": "sigmoid", "regression": "none"}
        fields = {
            "preprocessing": _transformers_preprocessing(folder),
            "activation": activations.get(config.get("problem_type"), "softmax"),
        }
        labels = config.get("id2label", {})
        return NetworkSpec(weights=str(folder), format="transformers", **fields), _distinct(
            [labels[key] for key in sorted(labels, key=int)]
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"'{folder}' is not a timm or Hugging Face model ({error!r}). Choose a folder with config.json, or a file."
        ) from None


def _distinct(labels: list[str]) -> list[str]:
    """ImageNet's names list synonyms, and two of its classes are 'crane'."""
    names = [re.split("[,:]", str(label))[0].strip() for label in labels]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} {index}" for index, name in enumerate(names)]


def _timm_preprocessing(config: dict[str, Any]) -> Preprocessing:
    size = config["input_size"][1:]
    mean, std = ((list(config[key]) * 3)[:3] for key in ("mean", "std"))
    outer = [int(side / (config.get("crop_pct") or 0.875)) for side in size]
    fields = {"size": outer, "crop": size, "mean": mean, "std": std, "interpolation": config["interpolation"]}
    return Preprocessing.model_validate(fields)


def _transformers_preprocessing(folder: Path) -> Preprocessing:
    file = folder / "preprocessor_config.json"
    if not file.is_file():
        return Preprocessing()
    config = json.loads(file.read_bytes())

    def sides(size: Any) -> list[int]:
        size = size.get("shortest_edge") or [size["height"], size["width"]] if isinstance(size, dict) else size
        return [size, size] if isinstance(size, int) else size

    size = sides(config.get("size", 224))
    crop = sides(config["crop_size"]) if config.get("do_center_crop") else None
    if config.get("crop_pct") and size[0] < 384:  # ConvNeXt's processor, which ResNets use too
        size, crop = [int(side / config["crop_pct"]) for side in size], size
    mean, std = config.get("image_mean", IMAGENET_MEAN), config.get("image_std", IMAGENET_STD)
    normalised = {"mean": mean, "std": std} if config.get("do_normalize", True) else {"mean": [0] * 3, "std": [1] * 3}
    interpolation = RESAMPLING[config.get("resample", 2)]
    return Preprocessing.model_validate({"size": size, "crop": crop, "interpolation": interpolation, **normalised})


def timm_module(spec: NetworkSpec) -> torch.nn.Module:
    folder = Path(spec.weights)
    try:
        config = json.loads((folder / "config.json").read_bytes())
        name, arguments = config["architecture"], config.get("model_args", {})
        # timm reads a name with a source, and these arguments, as orders to fetch and unpickle other files.
        if not re.fullmatch(r"\w+", name) or any("pretrained" in key or "checkpoint" in key for key in arguments):
            raise ValueError("its config.json refers to other files")
        shape = {"num_classes": config["num_classes"], "in_chans": config["pretrained_cfg"]["input_size"][0]}
        module = timm.create_model(name, **shape | arguments)
        file = next(path for path in (folder / "model.safetensors", folder / "pytorch_model.bin") if path.exists())
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, StopIteration) as error:
        raise InputError(
            f"'{folder.name}' is not a usable timm model ({error!r}). Save or download it again."
        ) from None
    return load_into(module, read_weights(file))


def transformers_module(spec: NetworkSpec) -> torch.nn.Module:
    try:
        import transformers
    except ImportError:
        raise needs_extra("A transformers model", "huggingface") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        module, report = transformers.AutoModelForImageClassification.from_pretrained(
            spec.weights,
            local_files_only=True,
            trust_remote_code=False,
            attn_implementation="eager",
            output_loading_info=True,
        )
    except (OSError, ValueError, RuntimeError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise InputError(
            f"'{Path(spec.weights).name}' is not an image classifier that transformers knows ({cause})."
        ) from None
    if lacking := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
        raise InputError(f"'{Path(spec.weights).name}' has no weights for '{lacking[0]}'. Choose a trained classifier.")
    return module
