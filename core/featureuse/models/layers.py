"""Finding a network's layers by running it, and reading or replacing what they put out."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

import torch

from featureuse._base.errors import DoesNotFit, unknown
from featureuse.models.network import Network

MOST_EXTRA_TOKENS = 8


@contextmanager
def hooked(layer: torch.nn.Module, hook: Callable[[tuple[Any, ...], Any], Any]) -> Iterator[None]:
    """`hook` gets the layer's inputs and output, in this thread only, since threads share a network."""
    thread = threading.get_ident()
    with layer.register_forward_hook(lambda _, *both: hook(*both) if threading.get_ident() == thread else None):
        yield


def _trace(network: Network) -> list[tuple[str, torch.nn.Module, tuple[int, ...]]]:
    """Each module that runs exactly once, in the order that they finish, with the shape of its output."""
    calls: list[tuple[str, torch.nn.Module, tuple[int, ...]]] = []
    with ExitStack() as stack, torch.no_grad():
        for name, module in list(network.body.named_modules())[1:]:

            def note(_: Any, output: Any, name: str = name, module: torch.nn.Module = module) -> None:
                calls.append((name, module, tuple(getattr(output, "shape", ()))))

            stack.enter_context(hooked(module, note))
        network(torch.zeros(1, 3, *network.preprocessing.input_size))
    names = [name for name, _, _ in calls]
    return [call for call in calls if names.count(call[0]) == 1]


@lru_cache(maxsize=4)
def feature_maps(network: Network) -> dict[str, tuple[int, ...]]:
    """The last layer at each resolution, from fine to coarse, with its (channels, height, width)."""
    calls, (height, width) = _trace(network), network.preprocessing.input_size
    last: dict[tuple[int, ...], tuple[int, str, tuple[int, ...]]] = {}
    for position, (name, module, shape) in enumerate(calls):
        laid_out_like_the_image = len(shape) == 4 and abs(shape[2] * width / height - shape[3]) <= 1.5
        pools = "Adaptive" in type(module).__name__
        if laid_out_like_the_image and shape[2] * shape[3] > 1 and shape[2] <= height and not pools:
            last[shape[2:]] = position, name, shape[1:]
    ordered = sorted(last.values())
    # A transformer's only map is its patch embedding, which knows nothing of the classes yet.
    later = calls[ordered[-1][0] :] if ordered else []
    if not ordered or any("Attention" in type(module).__name__ for _, module, _ in later):
        raise DoesNotFit(
            "This model does not end in a convolutional feature map. Use integrated gradients or occlusion."
        )
    return {name: shape for _, name, shape in ordered}


@lru_cache(maxsize=4)
def token_maps(network: Network) -> dict[str, tuple[int, int]]:
    """A transformer's normalised tokens, from first to last, with the rows and columns of their patches."""
    height, width = network.preprocessing.input_size
    grids = {(height // side, width // side) for side in range(2, min(height, width) // 2 + 1)}
    found = {}
    for name, module, shape in _trace(network):
        if "Norm" in type(module).__name__ and len(shape) in (3, 4) and shape[0] == 1:
            count = math.prod(shape[1:-1])
            # Class and register tokens come before the patches.
            fitting = [grid for grid in grids if 0 <= count - math.prod(grid) <= MOST_EXTRA_TOKENS]
            if fitting and (len(shape) == 3 or shape[1:3] in fitting):
                found[name] = max(fitting, key=math.prod)
    return found


def feature_map(network: Network, name: str | None = None) -> str:
    """By default the last one."""
    maps = feature_maps(network)
    if name is not None and name not in maps:
        raise unknown("feature map", name, maps)
    return name or list(maps)[-1]


def classifier(network: Network) -> str:
    """The last linear layer, whose input is the model's feature space."""
    linear = [
        name for name, module, shape in _trace(network) if isinstance(module, torch.nn.Linear) and len(shape) == 2
    ]
    if not linear:
        raise DoesNotFit("This model does not end in a linear layer, so it has no feature space to work in.")
    return linear[-1]


@contextmanager
def tapped(network: Network, layer: str) -> Iterator[list[torch.Tensor]]:
    """Collects the layer's outputs. Gradients start there, so earlier layers keep nothing for them."""
    outputs: list[torch.Tensor] = []

    def tap(_: Any, output: torch.Tensor) -> torch.Tensor:
        outputs.append(output.detach().requires_grad_())
        return outputs[-1].clone()  # the next layer may work in place

    with hooked(network.body.get_submodule(layer), tap):
        yield outputs


def with_slopes(
    network: Network, layer: str, pixels: torch.Tensor, target: int, *, against_others: bool = False
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The layer's output, the gradient of one of the network's outputs there, and all of these."""
    with torch.enable_grad(), tapped(network, layer) as seen:
        outputs = network(pixels.detach())
        explained = outputs[:, target]
        if against_others and network.outputs > 1:
            explained = explained - (outputs.sum(dim=1) - explained) / (network.outputs - 1)
        (slopes,) = torch.autograd.grad(explained.sum(), seen[0])
    return seen[0].detach(), slopes, outputs.detach()


class _Embedder(torch.nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.layer = network, classifier(network)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        seen: list[torch.Tensor] = []
        with hooked(self.network.body.get_submodule(self.layer), lambda inputs, _: seen.append(inputs[0])):
            self.network(pixels)
        return seen[0]


def embedder(network: Network) -> Network:
    """Puts out what the classifier gets."""
    return network.around(_Embedder(network), activation="none", copies=1)
