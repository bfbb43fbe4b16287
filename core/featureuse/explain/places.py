"""Where in an image a property lies, as a pretrained network sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from featureuse._base.arrays import Floats, Pixels
from featureuse.models.backbone import pooled
from featureuse.models.network import Network, as_batch

GRID, BATCH = 40, 8  # positions along a side; images at once
EARLY = 3  # stages that are fine enough to say where
HIDDEN, STEPS, POSITIONS = 48, 400, 1024
FALSE_POSITIONS = 0.002  # the share of positions in images without it that may be taken for it
STRIDE = 2  # neighbouring positions say much the same, so training takes every second


def local_features(network: Network, images: Sequence[Pixels]) -> torch.Tensor:
    """(N, GRID, GRID, channels), from the early stages."""
    body, parts = pooled(network), []
    for start in range(0, len(images), BATCH):
        pixels = np.stack([network.preprocessing.pixels(Image.fromarray(one)) for one in images[start : start + BATCH]])
        with torch.no_grad():
            maps = body.stages(network.normalised(as_batch(pixels).to(network.device)))[:EARLY]
        sized = [
            functional.interpolate(one, (GRID, GRID), mode="area" if one.shape[-1] >= GRID else "bilinear")
            for one in maps
        ]
        parts.append(torch.cat(sized, dim=1).permute(0, 2, 3, 1).cpu())
    return torch.cat(parts)


def contrast_maps(with_it: torch.Tensor, without: torch.Tensor) -> Floats:
    """(N, GRID, GRID): a matched filter for what the first images have more of, in deviations of the others."""
    background = without.flatten(0, 2)
    centre = background.mean(dim=0)
    covariance = torch.cov(background[::3].T)
    covariance += 0.02 * covariance.diag().diag() + 1e-6 * torch.eye(len(centre))
    weights = torch.linalg.solve(covariance, with_it.mean(dim=(0, 1, 2)) - centre)
    return ((with_it - centre) @ weights / (background @ weights).std().clamp(min=1e-12)).numpy()


@dataclass(frozen=True)
class Locator:
    """Learnt from images with and without a property: positions that only the first have are where it lies."""

    network: Network
    classifier: torch.nn.Module
    centre: torch.Tensor
    spread: torch.Tensor
    threshold: float

    @classmethod
    def learn(cls, network: Network, with_it: Sequence[Pixels], without: Sequence[Pixels], seed: int) -> "Locator":
        sides = [
            torch.cat(
                [
                    local_features(network, images[start : start + BATCH])[:, ::STRIDE, ::STRIDE].flatten(0, 2)
                    for start in range(0, len(images), BATCH)
                ]
            )
            for images in (without, with_it)
        ]
        centre, spread = sides[0].mean(dim=0), sides[0].std(dim=0) + 0.05 * sides[0].std()
        unseen, sides[0] = sides[0].tensor_split([len(sides[0]) // 4])  # they set the threshold
        torch.manual_seed(seed)
        layers = torch.nn.Linear(len(centre), HIDDEN), torch.nn.ReLU(), torch.nn.Linear(HIDDEN, 1)
        classifier = torch.nn.Sequential(*layers)
        optimizer = torch.optim.AdamW(classifier.parameters(), 0.003, weight_decay=0.5)
        with torch.enable_grad():
            for _ in range(STEPS):
                drawn = torch.cat([side[torch.randint(len(side), (POSITIONS,))] for side in sides])
                # Most positions of an image with it look like any other, so a position can say yes but never no.
                odds = functional.softplus(classifier((drawn - centre) / spread)[:, 0]) - 0.1
                optimizer.zero_grad()
                sided = torch.arange(2 * POSITIONS) >= POSITIONS
                functional.binary_cross_entropy_with_logits(odds, sided.float()).backward()
                optimizer.step()
        classifier.requires_grad_(False)
        threshold = classifier((unseen - centre) / spread).quantile(1 - FALSE_POSITIONS).item()
        return cls(network, classifier, centre, spread, max(threshold, 0.5))

    def mask(self, image: Pixels) -> Pixels:
        """0 and 1, on the image's own pixels."""
        heat = self.classifier((local_features(self.network, [image]) - self.centre) / self.spread)[0, ..., 0].numpy()
        mask = (cv2.resize(heat, image.shape[1::-1]) > self.threshold).view(np.uint8)
        parts = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        areas = [cv2.contourArea(part) for part in parts]
        large = [part for part, area in zip(parts, areas, strict=True) if area > max(*areas, 0.01 * mask.size) / 5]
        return cv2.drawContours(np.zeros_like(mask), large, -1, 1, cv2.FILLED)
