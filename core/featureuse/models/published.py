"""Models in Hugging Face's layout: a folder with config.json, written by timm or by transformers."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import timm
import torch

from featureuse._base.errors import InputError, listing
from featureuse.models import pipelines, presets
from featureuse.models.architectures import load_into
from featureuse.models.spec import WEIGHT_SUFFIXES, NetworkSpec, Preprocessing, Proposal, distinct_names
from featureuse.models.weights import read_weights

UNUSED = re.compile(r"pooler\.|mask_token|position_ids|relative_position_index|num_batches_tracked")  # by classifiers
ACTIVATIONS = {"multi_label_classification": "sigmoid", "regression": "none"}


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
    from huggingface_hub import constants, model_info, snapshot_download

    patterns = ["*config.json", "model*.safetensors*"]
    try:
        try:  # the download's own first request would wait for ever
            model_info(name, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        except Exception as silence:
            with suppress(OSError):
                return Path(snapshot_download(name, allow_patterns=patterns, local_files_only=True))
            raise silence
        folder = Path(snapshot_download(name, allow_patterns=patterns))
        if not any(folder.glob("*.safetensors")):
            snapshot_download(name, allow_patterns=["pytorch_model.bin"])
    except Exception as error:  # each layer of the download has errors of its own
        raise InputError(
            f"There is no model at '{name}', and none could be downloaded from Hugging Face ({type(error).__name__}). "
            "Check the name and the internet connection."
        ) from error
    return folder


def describe(folder: Path) -> Proposal:
    try:
        config = json.loads((folder / "config.json").read_bytes())
        own, labels = config.get("pretrained_cfg"), config.get("id2label") or {}
        names = config.get("label_names") or [labels[key] for key in sorted(labels, key=int)]
        classes = distinct_names(names or (own or {}).get("label_names") or [])
        preprocessing, guessed = (presets.of_timm(own), ()) if own else _transformers_preprocessing(folder, config)
        spec = NetworkSpec.model_validate(
            {
                "weights": str(folder),
                "format": "timm" if own and "model_type" not in config else "transformers",
                "preprocessing": preprocessing,
                "activation": ACTIVATIONS.get(config.get("problem_type"), "softmax"),
            }
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"'{folder}' is not a timm or Hugging Face model ({error!r}). Choose a folder with config.json, or a file."
        ) from None
    if guessed:
        spec.assumed = {"processor": "The folder has no preprocessor_config.json. Save the image processor into it."}
    if own:  # timm's settings cannot say that a model has several findings
        guessed += ("activation",)
    return Proposal(spec, len(classes) or None, tuple(classes), guessed)


def _transformers_preprocessing(folder: Path, config: dict[str, Any]) -> tuple[Preprocessing, tuple[str, ...]]:
    """With what is guessed of it."""
    library, kind = pipelines.transformers_library(), config["model_type"]
    if any(folder.glob("*processor_config.json")):
        processor = library.AutoImageProcessor.from_pretrained(folder, local_files_only=True, trust_remote_code=False)
        return presets.of_transformers(processor), ()
    usual = Preprocessing()
    # A kind that borrows another's processor, as Swin does ViT's, was not trained with that one's defaults.
    if own := [name for name in dir(library) if name.lower() == f"{kind.replace('_', '')}imageprocessor"]:
        with suppress(ValueError):
            usual = presets.of_transformers(getattr(library, own[0])())
    side = config.get("image_size", 224)
    size = (side, side) if isinstance(side, int) else tuple(side)
    return usual if size == usual.input_size else usual.changed(f"{size[0]}x{size[1]}", None, None, None), (
        "size",
        "normalisation",
    )


def timm_module(spec: NetworkSpec) -> torch.nn.Module:
    folder = Path(spec.weights)
    try:
        config = json.loads((folder / "config.json").read_bytes())
        name, arguments = config["architecture"], config.get("model_args", {})
        # timm reads a name with a source, and these arguments, as orders to fetch and unpickle other files.
        if not re.fullmatch(r"\w+", name) or any("pretrained" in key or "checkpoint" in key for key in arguments):
            raise ValueError("its config.json refers to other files")
        shape = {"num_classes": config["num_classes"], "in_chans": config["pretrained_cfg"]["input_size"][0]}
        size = {"input_size": tuple(config["pretrained_cfg"]["input_size"])}  # a model of a fixed size is built for it
        module = timm.create_model(name, pretrained_cfg_overlay=size, **shape | arguments)
        file = next(path for path in (folder / "model.safetensors", folder / "pytorch_model.bin") if path.exists())
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, StopIteration) as error:
        raise InputError(
            f"'{folder.name}' is not a usable timm model ({error!r}). Save or download it again."
        ) from None
    return load_into(module, read_weights(file))


def transformers_module(spec: NetworkSpec) -> torch.nn.Module:
    transformers = pipelines.transformers_library()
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
    if extra := sorted(name for name in report["unexpected_keys"] if not UNUSED.search(name)):  # it would drop them
        raise InputError(
            f"'{Path(spec.weights).name}' has weights that {type(module).__name__} has no place for: {listing(extra)}. "
            "Give its weights file, with a Python file whose build() returns the model as the architecture (--arch)."
        )
    return module
