"""Disentangled relevant subspace analysis (Chormai et al. 2024): a class's evidence, split into concepts."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch

from featureuse._base.arrays import Floats
from featureuse._base.errors import InputError
from featureuse.explain.lrp import RelevanceRules
from featureuse.models import layers
from featureuse.models.network import Network

Tensor = torch.Tensor
STARTS, FIRST_STEPS, STEPS = 4, 25, 100
MOST_POSITIONS = 4000
WIDEST = 96  # principal directions that are rotated


def evidence(network: Network, layer: str, pixels: Tensor, target: int) -> tuple[Tensor, Tensor, Tensor]:
    """Activations and contexts, each (N, H, W, d), whose product is relevance; and the network's outputs.

    Under a softmax, what lowers the other classes' logits is evidence too.
    """
    rivals = network.spec.activation == "softmax"
    # Above the last feature map lie only dense layers, whose rule is the plain gradient.
    with nullcontext() if layer == layers.feature_map(network) else RelevanceRules():
        activations, contexts, outputs = layers.with_slopes(network, layer, pixels, target, against_others=rivals)
    return activations.permute(0, 2, 3, 1).float(), contexts.permute(0, 2, 3, 1).float(), outputs


def relevance(activations: Tensor, contexts: Tensor, blocks: Tensor) -> Tensor:
    """(..., K), from (..., d) and (K, d, width)."""
    basis = blocks.permute(1, 0, 2).flatten(1)
    return ((activations @ basis) * (contexts @ basis)).unflatten(-1, (len(blocks), -1)).sum(dim=-1)


def fit(
    activations: Tensor,
    contexts: Tensor,
    concepts: int,
    seed: int,
    report: Callable[[int, int], None] = lambda *_: None,
) -> Tensor:
    """(K, d, width): orthonormal blocks that together span all d channels, from (n, d) samples.

    Rotating all channels costs d³ a step. Only the directions that carry most activation and context are rotated; the
    others hold little relevance. Each concept gets an equal number of them, so that the concepts add up to the whole.
    """
    channels = activations.shape[1]
    if concepts > channels or not (activations * contexts).any():
        raise InputError(
            "This layer holds too little evidence for the class to split. Choose another, or fewer concepts."
        )
    pair = [one / (channels**0.25 * one.square().mean().sqrt()) for one in (activations, contexts)]
    axes = torch.linalg.eigh(sum(one.T @ one for one in pair).double())[1].flip(1).float()  # type: ignore[union-attr]
    rotated = min(channels, max(WIDEST, concepts)) // concepts * concepts
    leading = [one @ axes[:, :rotated] for one in pair]
    generator = torch.Generator().manual_seed(seed)
    starts = []
    for number in range(STARTS):
        report(number, STARTS + 1)
        random = torch.linalg.qr(torch.randn(rotated, rotated, generator=generator))[0]
        starts.append(_ascend(leading[0], leading[1], random, concepts, FIRST_STEPS))
    _, best = _ascend(leading[0], leading[1], max(starts, key=lambda one: one[0])[1], concepts, STEPS)
    main = (axes[:, :rotated] @ best).unflatten(1, (concepts, -1))
    rest = torch.nn.functional.pad(axes[:, rotated:], (0, -channels % concepts)).unflatten(1, (-1, concepts))
    return torch.cat([main, rest.transpose(1, 2)], dim=2).permute(1, 0, 2).contiguous()


def _ascend(activations: Tensor, contexts: Tensor, basis: Tensor, concepts: int, steps: int) -> tuple[float, Tensor]:
    for _ in range(steps):
        with torch.enable_grad():
            basis = basis.detach().requires_grad_()
            own = relevance(activations, contexts, basis.unflatten(1, (concepts, -1)).permute(1, 0, 2))
            objective = ((own.relu().square().mean(dim=0) + 1e-12) ** 0.25).mean().square()
            moved = (basis + torch.autograd.grad(objective, basis)[0]).detach().double()
        values, vectors = torch.linalg.eigh(moved.T @ moved)
        basis = (moved @ (vectors * values.rsqrt()) @ vectors.T).float()
    return objective.item(), basis


def usual_relevance(totals: Floats) -> float:
    """A concept's mean relevance in the images that do not show it: the lower of the two groups that they fall into."""
    ordered = np.sort(totals)
    counts = np.arange(1, len(ordered))
    below = np.cumsum(ordered)[:-1]
    gaps = below / counts - (ordered.sum() - below) / counts[::-1]
    return float((below / counts)[np.argmax(counts * counts[::-1] * gaps**2)])


class _Without(torch.nn.Module):
    block: Tensor

    def __init__(self, network: Network, layer: str, target: int, block: Tensor, usual: float) -> None:
        super().__init__()
        self.network, self.layer, self.target, self.usual = network, layer, target, usual
        self.register_buffer("block", block)

    def forward(self, pixels: Tensor) -> Tensor:
        with torch.inference_mode(False):
            activations, contexts, outputs = evidence(self.network, self.layer, pixels.clone(), self.target)
            totals = relevance(activations, contexts, self.block[None]).sum(dim=(1, 2, 3))
            outputs[:, self.target] -= (totals - self.usual).relu()
        return outputs


def without(network: Network, layer: str, target: int, block: Tensor, usual: float) -> Network:
    """The class's logit loses whatever relevance the concept has beyond the usual."""
    if block.ndim != 2 or len(block) != layers.feature_maps(network)[layers.feature_map(network, layer)][0]:
        raise InputError("The removed concept does not fit this model's layer. Discover and remove it again.")
    return network.around(_Without(network, layer, target, block, usual))
