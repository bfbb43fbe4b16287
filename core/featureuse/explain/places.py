"""Where in an image a property lies, as a pretrained network sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from featureuse._base.arrays import Bools, Floats, Pixels
from featureuse.models.backbone import pooled
from featureuse.models.network import Network, as_batch

GRID, BATCH = 40, 8  # positions along a side; images at once
EARLY = 3  # stages that are fine enough to say where
HIDDEN, STEPS, POSITIONS = 48, 400, 1024
# A position counts if it stands out more than all but 0.2% of those of a usual image without the property. "Usual"
# is 4 in 5, since some images that are said to lack it have it.
FALSE_POSITIONS, USUAL, LEAST_LOG_ODDS = 0.002, 0.8, 1.0
STRIDE = 2  # neighbouring positions say much the same, so training takes every second
OUTLINED, PIXELS = 64, 2000  # images a side, and pixels of each, that the outline is learnt from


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


def pixel_features(image: Pixels) -> torch.Tensor:
    """(H, W, 9): each pixel's colour, and how it differs from its surroundings. Medians leave no halo."""
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
    sides = [2 * max(1, min(image.shape[:2]) // part) + 1 for part in (50, 15)]
    own = lab.astype(np.float32)
    return torch.from_numpy(np.dstack([own, *(own - cv2.medianBlur(lab, side) for side in sides)]))


@dataclass(frozen=True)
class Detector:
    """Of positions that only images with a property have."""

    classifier: torch.nn.Module
    centre: torch.Tensor
    spread: torch.Tensor
    threshold: float

    @classmethod
    def learn(cls, with_it: torch.Tensor, without: torch.Tensor, seed: int) -> "Detector":
        """From (positions, channels) and (images, positions, channels)."""
        unseen, rest = without.tensor_split([len(without) // 4])  # they set the threshold
        sides = rest.flatten(0, 1), with_it
        centre, spread = sides[0].mean(dim=0), sides[0].std(dim=0) + 0.05 * sides[0].std()
        torch.manual_seed(seed)
        layers = torch.nn.Linear(len(centre), HIDDEN), torch.nn.ReLU(), torch.nn.Linear(HIDDEN, 1)
        classifier = torch.nn.Sequential(*layers)
        optimizer = torch.optim.AdamW(classifier.parameters(), 0.003, weight_decay=0.5)
        sided = (torch.arange(2 * POSITIONS) >= POSITIONS).float()
        with torch.enable_grad():
            for _ in range(STEPS):
                drawn = torch.cat([side[torch.randint(len(side), (POSITIONS,))] for side in sides])
                # Most positions of an image with it look like any other, so a position can say yes but never no.
                odds = functional.softplus(classifier((drawn - centre) / spread)[:, 0]) - 0.1
                optimizer.zero_grad()
                functional.binary_cross_entropy_with_logits(odds, sided).backward()
                optimizer.step()
        classifier.requires_grad_(False)
        peaks = classifier((unseen - centre) / spread)[..., 0].quantile(1 - FALSE_POSITIONS, dim=1)
        return cls(classifier, centre, spread, max(peaks.quantile(USUAL).item(), LEAST_LOG_ODDS))

    def margin(self, features: torch.Tensor) -> Floats:
        """Above 0 where the property lies."""
        return self.classifier((features - self.centre) / self.spread)[..., 0].numpy() - self.threshold


@dataclass(frozen=True)
class Locator:
    """The network's features say roughly where a property lies. Single pixels then give its outline."""

    network: Network
    region: Detector
    outline: Detector | None = None

    @classmethod
    def learn(cls, network: Network, with_it: Sequence[Pixels], without: Sequence[Pixels], seed: int) -> "Locator":
        def positions(images: Sequence[Pixels]) -> torch.Tensor:
            batches = (images[start : start + BATCH] for start in range(0, len(images), BATCH))
            return torch.cat([local_features(network, one)[:, ::STRIDE, ::STRIDE].flatten(1, 2) for one in batches])

        def some(pixels: torch.Tensor) -> torch.Tensor:
            return pixels[rng.integers(len(pixels), size=PIXELS)] if len(pixels) else pixels

        rng = np.random.default_rng(seed)
        rough = cls(network, Detector.learn(positions(with_it).flatten(0, 1), positions(without), seed))
        found = (pixel_features(image)[torch.tensor(rough.mask(image) > 0)] for image in with_it[:OUTLINED])
        inside = torch.cat([some(pixels) for pixels in found])
        # Those in which most is found may well have it.
        clean = sorted(without[:OUTLINED], key=lambda image: rough._margin(image).max())
        kept = rng.permutation(round(0.9 * len(clean)))
        others = [some(pixel_features(clean[index]).flatten(0, 1)) for index in kept]
        return replace(rough, outline=Detector.learn(inside, torch.stack(others), seed)) if len(inside) else rough

    def _margin(self, image: Pixels) -> Floats:
        return cv2.resize(self.region.margin(local_features(self.network, [image])[0]), image.shape[1::-1])

    def mask(self, image: Pixels) -> Pixels:
        """0 and 1, on the image's own pixels."""
        margin = self._margin(image)
        region = _large_parts(margin > max(0, margin.max() / 5))
        if self.outline is None or not region.any():
            return region
        margin = self.outline.margin(pixel_features(image))
        found = margin > max(0, np.quantile(margin[region > 0], 0.98) / 5)
        parts = cv2.connectedComponents(found.view(np.uint8))[1]
        within = np.bincount(parts.ravel(), region.ravel()) / np.bincount(parts.ravel()).clip(min=1)
        exact = (parts > 0) & (within[parts] > 0.05)
        # A texture has no pixel of its own, and is moved with its surroundings.
        return exact.view(np.uint8) if exact.sum() > 0.01 * region.sum() else region


def _large_parts(found: Bools) -> Pixels:
    parts = cv2.findContours(found.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    areas = [cv2.contourArea(part) for part in parts]
    large = [part for part, area in zip(parts, areas, strict=True) if area > max(*areas, 0.01 * found.size) / 5]
    return cv2.drawContours(np.zeros(found.shape, np.uint8), large, -1, 1, cv2.FILLED)
