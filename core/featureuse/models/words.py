"""SigLIP, which puts images and phrases into one space. It runs on this computer, and needs transformers."""

from functools import lru_cache
from typing import Any

import torch

from featureuse._base.arrays import Floats
from featureuse.models import pipelines
from featureuse.models.network import Network
from featureuse.models.spec import NetworkSpec, Preprocessing
from featureuse.models.words_files import fetch


class _Images(torch.nn.Module):
    def __init__(self, tower: torch.nn.Module) -> None:
        super().__init__()
        self.tower = tower

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(self.tower(pixels).pooler_output)


def _tower(kind: str) -> Any:
    library = pipelines.transformers_library()
    return getattr(library, kind).from_pretrained(fetch(), local_files_only=True).eval()


@lru_cache(maxsize=1)
def image_network() -> Network:
    """Its outputs have unit length."""
    tower = _tower("SiglipVisionModel")
    preprocessing = Preprocessing(size=(tower.config.image_size,) * 2, mean=(0.5,) * 3, std=(0.5,) * 3)
    return Network(_Images(tower), NetworkSpec(weights="", preprocessing=preprocessing, activation="none"))


@lru_cache(maxsize=1)
def _reader() -> tuple[Any, Any]:
    tower = _tower("SiglipTextModel")
    from tokenizers import Tokenizer  # its own class for this model would need sentencepiece

    tokenizer, length = Tokenizer.from_file(str(fetch() / "tokenizer.json")), tower.config.max_position_embeddings
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id("</s>"))  # as in its training
    return tokenizer, tower


@lru_cache(maxsize=256)
def phrase(text: str) -> Floats:
    """Of unit length."""
    tokenizer, tower = _reader()
    with torch.inference_mode():
        return torch.nn.functional.normalize(tower(torch.tensor([tokenizer.encode(text).ids])).pooler_output)[0].numpy()


def direction(caption: str, thing: str) -> Floats:
    """What the thing adds to the usual picture."""
    return phrase(f"{caption} with {thing}") - phrase(caption)
