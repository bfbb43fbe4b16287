"""A Python file to fill in, for weights that are nearly those of a stock network."""

from pathlib import Path

from featureuse._base.files import value_hash, write_bytes
from featureuse._base.home import home
from featureuse.models.alterations import Differences, layer_of
from featureuse.models.checkpoint import State

SOURCE = '''"""The layers of your weights. Fill in forward(): weights do not show how they connect."""

import {library}
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
{layers}

    def place(self, name, part):
        """Under the name that it has in the file."""
        *parents, last = name.split(".")
        holder = self.saved
        for parent in parents:
            if isinstance(getattr(holder, parent, None), (type(None), nn.Identity, nn.Linear)):
                setattr(holder, parent, nn.Sequential())
            holder = getattr(holder, parent)
        setattr(holder, last, part)

    def forward(self, pixels):
        """From normalised images, (N, 3, H, W), to logits, (N, classes)."""
        raise NotImplementedError("Fill in forward().")
        outputs = {network}(pixels)
        return outputs


def build():
    return Net()
'''


def written(architecture: str, arguments: dict[str, object], state: State, prefix: str, found: Differences) -> Path:
    """`found` has the file's names. One that is there already is kept, since it may have been filled in."""
    library, _, name = architecture.partition(":")
    function = "timm.create_model" if library == "timm" else "torchvision.models.get_model"
    stock = f"{function}({name!r}{''.join(f', {key}={value!r}' for key, value in arguments.items())})"
    lines = (
        ["self.saved = nn.Module()", f"self.place({prefix[:-1]!r}, {stock})"] if prefix else [f"self.saved = {stock}"]
    )
    lines += [f"self.place({layer!r}, nn.Identity())" for layer in dict.fromkeys(map(layer_of, found.lacking))]
    sources = dict(_source(name, state) for name in [*found.reshaped, *found.extra])
    lines += [f"self.place({name!r}, {source}" for name, source in sources.items()]
    network = f"self.saved.get_submodule({prefix[:-1]!r})" if prefix else "self.saved"
    source = SOURCE.format(library=library, layers="\n".join(f"        {line}" for line in lines), network=network)
    if not (file := home() / "architectures" / f"{name}_{value_hash(source)[:6]}.py").exists():
        write_bytes(file, source.encode())
    return file


def _source(name: str, state: State) -> tuple[str, str]:
    """The layer that a tensor belongs to, or the tensor alone."""
    layer = layer_of(name)
    if (weight := state.get(f"{layer}.weight")) is None or weight.ndim not in (1, 2, 4):
        return name, f"nn.Parameter(torch.zeros({tuple(state[name].shape)})))"
    bias = f"bias={f'{layer}.bias' in state}"
    if weight.ndim == 2:
        return layer, f"nn.Linear({weight.shape[1]}, {len(weight)}, {bias}))"
    if weight.ndim == 4:
        sizes = f"{weight.shape[1]}, {len(weight)}, {tuple(weight.shape[2:])}"
        return layer, f"nn.Conv2d({sizes}, stride=1, padding=0, {bias}))  # set its stride and padding"
    if f"{layer}.running_mean" in state:
        return layer, f"nn.BatchNorm1d({len(weight)}))  # or BatchNorm2d"
    return layer, f"nn.{'LayerNorm' if f'{layer}.bias' in state else 'PReLU'}({len(weight)}))"
