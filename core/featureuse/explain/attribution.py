"""The saliency methods other than LRP. Grey, the mean that the network subtracts, stands for absence."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from captum import attr

from featureuse._base.errors import DoesNotFit
from featureuse.models import layers
from featureuse.models.network import Network, batch_size

STEPS = 64  # of integrated gradients
WINDOWS = 6  # squares along a side. They overlap by half


def _grey(network: Network, pixels: torch.Tensor) -> torch.Tensor:
    return (network.mean[0] if network.grey else network.mean).expand_as(pixels)


def _slope(method: Any, pixels: torch.Tensor, target: int, **options: Any) -> torch.Tensor:
    return method.attribute(pixels.detach().requires_grad_(), target=target, **options)


def gradient(network: Network, pixels: torch.Tensor, target: int) -> torch.Tensor:
    return _slope(attr.Saliency(network), pixels, target, abs=False).norm(dim=1)


def gradient_x_input(network: Network, pixels: torch.Tensor, target: int) -> torch.Tensor:
    return _slope(attr.InputXGradient(network.of_normalised), network.normalised(pixels), target).sum(dim=1)


def integrated_gradients(network: Network, pixels: torch.Tensor, target: int) -> torch.Tensor:
    batch = max(batch_size(network), len(pixels))
    method = attr.IntegratedGradients(network)
    return (
        method.attribute(pixels, _grey(network, pixels), target, n_steps=STEPS, internal_batch_size=batch)
        .sum(dim=1)
        .float()
    )


def occlusion(network: Network, pixels: torch.Tensor, target: int) -> torch.Tensor:
    window = [max(1, side // WINDOWS) for side in pixels.shape[2:]]
    return attr.Occlusion(network).attribute(
        pixels,
        (3, *window),
        (3, *(max(1, side // 2) for side in window)),
        _grey(network, pixels),
        target,
        perturbations_per_eval=max(1, batch_size(network) // len(pixels)),
    )[:, 0]


@contextmanager
def _rectifiers(network: Network) -> Iterator[None]:
    """Without ReLU modules, Captum would return the plain gradient under another name."""
    found = [module for module in network.modules() if isinstance(module, torch.nn.ReLU)]
    if not found:
        raise DoesNotFit("This method changes how ReLU layers pass gradients, and this model has none.")
    in_place = [module for module in found if module.inplace]
    try:
        for module in in_place:
            module.inplace = False
        yield
    finally:
        for module in in_place:
            module.inplace = True


def guided(network: Network, pixels: torch.Tensor, target: int) -> torch.Tensor:
    with _rectifiers(network):
        return _slope(attr.GuidedBackprop(network), pixels, target).norm(dim=1)


def deconvolution(network: Network, pixels: torch.Tensor, target: int) -> torch.Tensor:
    with _rectifiers(network):
        return _slope(attr.Deconvolution(network), pixels, target).norm(dim=1)


def gradcam(network: Network, pixels: torch.Tensor, target: int) -> torch.Tensor:
    try:
        shapes = layers.feature_maps(network)
    except DoesNotFit:
        return _token_cam(network, pixels, target)
    # A map of 2 x 2 is all corners, and would seem to point at whatever lies in one.
    with_centre = [name for name, shape in shapes.items() if min(shape[1:]) >= 3]
    activations, slopes, _ = layers.with_slopes(network, (with_centre or list(shapes))[-1], pixels, target)
    return _enlarged((activations * slopes.mean(dim=(2, 3), keepdim=True)).sum(dim=1), pixels)


def _token_cam(network: Network, pixels: torch.Tensor, target: int) -> torch.Tensor:
    """Of a transformer, summed over its layers. Without the sign, which attention can turn either way."""
    if not (grids := layers.token_maps(network)):
        raise DoesNotFit("This model has no map of features or of tokens. Use integrated gradients or occlusion.")
    seen: list[torch.Tensor] = []
    with torch.enable_grad(), ExitStack() as stack:
        for layer in grids:
            stack.enter_context(layers.hooked(network.body.get_submodule(layer), lambda _, output: seen.append(output)))
        output = network(pixels.detach().requires_grad_())[:, target].sum()
        gradients = torch.autograd.grad(output, seen, materialize_grads=True)
    heat = torch.zeros_like(pixels[:, 0])
    for both, (rows, columns) in zip(zip(seen, gradients, strict=True), grids.values(), strict=True):
        tokens, slopes = (part.detach().flatten(1, -2)[:, -rows * columns :] for part in both)
        relevance = ((tokens - tokens.mean(dim=1, keepdim=True)) * slopes).sum(dim=2)
        heat += _enlarged(relevance.abs().unflatten(1, (rows, columns)), pixels)
    return heat


def _enlarged(coarse: torch.Tensor, pixels: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.interpolate(coarse.relu().float()[:, None], pixels.shape[2:], mode="bilinear")[:, 0]
