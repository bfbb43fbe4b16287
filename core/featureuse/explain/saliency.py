"""Saliency maps of one raw output."""

import warnings
from collections.abc import Sequence
from contextlib import suppress

import torch

from featureuse._base.arrays import Floats
from featureuse._base.errors import DoesNotFit
from featureuse.explain.methods import SALIENCY, Saliency
from featureuse.models.network import Network


def maps(network: Network, pixels: torch.Tensor, target: int, method: str) -> Floats:
    """(N, H, W), for (N, 3, H, W) pixels in [0, 1]."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Captum announces each hook
        return SALIENCY.pick(method).load()(network, pixels.to(network.device), target).detach().cpu().numpy()


def first_fitting(
    network: Network, pixels: torch.Tensor, target: int, abilities: Sequence[str]
) -> tuple[Saliency, Floats]:
    """Grad-CAM or, failing that, the quickest method that fits, with its maps."""
    for method in (SALIENCY["gradcam"], SALIENCY["gradient"]):
        if method.obstacle(abilities) is None:
            with suppress(DoesNotFit):
                return method, maps(network, pixels, target, method.name)
    return SALIENCY["occlusion"], maps(network, pixels, target, "occlusion")
