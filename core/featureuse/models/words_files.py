"""The files of the network that reads words. Asking for them does not import torch."""

import os
from importlib.util import find_spec
from pathlib import Path

from featureuse._base.errors import InputError, listing

REPOSITORY, SIZE = "google/siglip-base-patch16-224", "813 MB"
FILES = ("config.json", "tokenizer.json", "model.safetensors")
NOT_INSTALLED = "Finding images by words needs transformers. In FeatureUse's folder, run: pip install '.[huggingface]'"


def is_installed() -> bool:
    return find_spec("transformers") is not None


def source() -> str:
    """A computer without internet can be given a folder with the same files."""
    return os.environ.get("FEATUREUSE_WORDS") or REPOSITORY


def folder() -> Path | None:
    """Where they are, once all of them are on this computer."""
    from huggingface_hub import try_to_load_from_cache

    if source() != REPOSITORY:
        paths = [Path(source()) / name for name in FILES]
    else:
        paths = [Path(str(try_to_load_from_cache(REPOSITORY, name))) for name in FILES]
    return paths[0].parent if all(path.is_file() for path in paths) else None


def is_ready() -> bool:
    return is_installed() and folder() is not None


def fetch() -> Path:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    if not is_installed():
        raise InputError(NOT_INSTALLED)
    if present := folder():
        return present
    if source() != REPOSITORY:
        raise InputError(f"FEATUREUSE_WORDS names '{source()}', which must hold {listing(FILES)} of {REPOSITORY}.")
    try:
        # The download itself would wait six minutes for a server that stays silent.
        get_hf_file_metadata(hf_hub_url(REPOSITORY, FILES[-1]), timeout=constants.HF_HUB_ETAG_TIMEOUT)
        paths = [hf_hub_download(REPOSITORY, name) for name in FILES]
    except Exception as error:  # each layer of the download has errors of its own
        raise InputError(
            f"The network that reads words ({SIZE}) could not be downloaded from Hugging Face: the connection was "
            "refused, cut off or silent. Check the internet connection and the free space, and try again."
        ) from error
    return Path(paths[0]).parent
