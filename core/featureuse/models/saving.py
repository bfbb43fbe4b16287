"""Writing a module that a program holds into files, without a pickle, so that a study can load it again."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from safetensors.torch import save

from featureuse._base.errors import InputError
from featureuse._base.files import replacing, value_hash, write_bytes
from featureuse.models import trust
from featureuse.models.architectures import fit
from featureuse.models.formats import code_files
from featureuse.models.network import Network, load
from featureuse.models.spec import NetworkSpec
from featureuse.models.weights import plain_state

SOURCE = '''"""Traced from a module in memory."""

import math
import operator
from math import inf, nan

import torch
from torch import device, fx
from torch.nn import *


class Traced(Module):
    def __init__(self):
        super().__init__()
{layers}

{forward}

def build():
    return Traced()
'''


def saved(network: Network, folder: Path) -> NetworkSpec:
    """In the form that can do most, among those that give the network's own outputs when they are loaded."""
    content = save(plain_state(network.body))
    weights = folder / f"{value_hash(content.hex(), repr(network.body))[:12]}.safetensors"
    write_bytes(weights, content)
    pixels = torch.rand(3, 3, *network.preprocessing.input_size, generator=torch.Generator().manual_seed(0))
    forms: list[Callable[[Network, Path], dict[str, str | None]]] = [_stock, _traced, _exported]
    for form in forms:
        # Tracing and exporting run the user's code, which can fail in any way.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            spec = network.spec.model_copy(update={"weights": str(weights)} | form(network, weights))
            for file in code_files(spec):
                trust.grant(Path(file))
            if torch.allclose(load(spec)(pixels), network(pixels), rtol=1e-4, atol=1e-5):
                return spec
    raise InputError(
        "This module can be neither traced nor exported. Put its class in a Python file whose build() returns it, and "
        "pass that file as `arch`."
    )


def _stock(network: Network, weights: Path) -> dict[str, str | None]:
    if network.spec.factory:
        return {}
    named = network.spec.architecture or getattr(network.body, "pretrained_cfg", {}).get("architecture")
    return {"architecture": fit(network.body.state_dict(), named, network.preprocessing.input_size).architecture}


def _traced(network: Network, weights: Path) -> dict[str, str | None]:
    """Python source, which keeps the layers that Grad-CAM and retraining need."""
    traced, layers = torch.fx.symbolic_trace(network.body), []
    for name, module in list(network.body.named_modules())[1:]:
        parent, _, child = name.rpartition(".")
        built = (
            repr(module)
            if not any(module.children()) and type(module).__module__.startswith("torch.nn")
            else "Module()"
        )
        layers.append(f"self.get_submodule({parent!r}).add_module({child!r}, {built})")
    forward = "\n".join(f"    {line}" for line in traced.code.strip().splitlines())
    source = SOURCE.format(layers="\n".join(f"        {line}" for line in layers), forward=forward)
    file = weights.with_name(f"{value_hash(source)[:12]}.py")
    write_bytes(file, source.encode())
    return {"architecture": str(file)}


def _exported(network: Network, weights: Path) -> dict[str, str | None]:
    inputs = network.normalised(torch.zeros(2, 3, *network.preprocessing.input_size))
    with replacing(file := weights.with_suffix(".pt2")) as temporary, temporary.open("wb") as stream:
        torch.export.save(torch.export.export(network.body, (inputs,)), stream)
    return {"weights": str(file), "format": "exported", "architecture": None}
