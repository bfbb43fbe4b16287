"""Saliency maps against Captum and Zennit called directly, and DRSA against its forward and backward passes.

python benchmarks/explanations.py DATA

Times are processor time on one thread.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import torch
import torchvision
from captum import attr
from zennit.attribution import Gradient
from zennit.composites import EpsilonGammaBox
from zennit.torchvision import ResNetCanonizer

import patched
from featureuse.data.images import read_image
from featureuse.explain import drsa, saliency
from featureuse.models.network import as_batch


def seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def peers(network, image):
    model = torchvision.models.resnet18(num_classes=7).eval().requires_grad_(False)
    model.load_state_dict(network.body.state_dict())
    inputs = network.normalised(image).contiguous().requires_grad_()

    def zennit():
        with Gradient(model, EpsilonGammaBox(-3.0, 3.0, canonizers=[ResNetCanonizer()])) as attributor:
            attributor(inputs, torch.eye(7)[[5]])

    return {
        "gradient": lambda: attr.Saliency(model).attribute(inputs, 5),
        "gradient_x_input": lambda: attr.InputXGradient(model).attribute(inputs, 5),
        "guided": lambda: attr.GuidedBackprop(model).attribute(inputs, 5),
        "deconvolution": lambda: attr.Deconvolution(model).attribute(inputs, 5),
        "gradcam": lambda: attr.LayerGradCam(model, model.layer4).attribute(inputs, 5),
        "lrp": zennit,
        "integrated_gradients": lambda: attr.IntegratedGradients(model).attribute(
            inputs, target=5, n_steps=64, internal_batch_size=15
        ),
        "occlusion": lambda: attr.Occlusion(model).attribute(
            inputs, (3, 26, 26), (3, 13, 13), target=5, perturbations_per_eval=15
        ),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    data = Path(sys.argv[1])
    shortcut = patched.checkpoint(data, "shortcut")
    paths = sorted((data / "ham10000-patched" / "images").iterdir())[:300]
    pixels = as_batch(np.stack([shortcut.preprocessing.pixels(read_image(path)) for path in paths]))
    for name, peer in peers(shortcut, pixels[:1]).items():
        rounds = 3 if name in ("integrated_gradients", "occlusion") else 25
        ratios = [
            seconds(lambda name=name: saliency.maps(shortcut, pixels[:1], 5, name)) / seconds(peer)
            for _ in range(rounds)
        ]
        print(f"{name}: {np.median(ratios):.2f} of the peer's time")

    def concepts():
        both = torch.cat(
            [torch.stack(drsa.evidence(shortcut, "layer4", part, 5)[:2]) for part in pixels.split(15)], dim=1
        )
        sample = both.flatten(1, 3)[:, torch.randperm(both[0, ..., 0].numel())[: drsa.MOST_POSITIONS]]
        drsa.relevance(*both, drsa.fit(*sample, 4, 0))

    passes = seconds(
        lambda: [shortcut(part.clone().requires_grad_())[:, 5].sum().backward() for part in pixels.split(15)]
    )
    print(f"DRSA on {len(pixels)} images: {seconds(concepts) / passes:.2f} of their forward and backward passes")
