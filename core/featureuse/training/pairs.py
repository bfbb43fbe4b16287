"""Training a network to answer alike with and without a feature. docs/method.md, "Fixing"."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.nn import functional

from featureuse._base.arrays import Ints, Pixels
from featureuse.models import layers
from featureuse.models.network import Network, as_batch
from featureuse.training.trainer import Schedule, Tensor, two_sided

# 240 batches, which two cores do in about five minutes for a ResNet-18. The rate was tuned on benchmarks/fix.py.
SCHEDULE = Schedule(epochs=10, rate=8e-4, batch=24, least_steps=24, most_steps=24, weight=1, warm_up=0.3)
EDITED = 0.8  # the share of a batch that gets the edit


@dataclass(frozen=True)
class Pairs:
    """The loss: for an edited image, the network must give what the original network gives for the unedited one.

    Where a label has no image without the feature, the original never learnt it without. Then the true classes
    teach instead, and the network must only agree with itself.
    """

    original: Network
    layer: str  # the last linear one. Matching its input too holds the rest of the network in place
    image: Callable[[int], Pixels]
    edit: Callable[[int, np.random.Generator], Pixels]
    classes: Ints | None = None
    _answers: dict[tuple[int, ...], tuple[Tensor, Tensor]] = field(default_factory=dict)  # the original's

    def __call__(self, network: torch.nn.Module, rows: Ints) -> tuple[Tensor, Tensor]:
        assert isinstance(network, Network)
        rng = np.random.default_rng(int(torch.randint(2**31, ())))  # the trainer seeds torch
        clean = [self.image(row) for row in rows]
        edited = [self.edit(row, rng) if rng.random() < EDITED else one for row, one in zip(rows, clean, strict=True)]
        # Mirroring shows the network four times as many images.
        mirrored = [axis for axis in (2, 3) if rng.random() < 0.5]
        first, second = (as_batch(np.stack(side)).flip(mirrored) for side in (clean, edited))
        logits, embedding = self._answer(network, second)
        if self.classes is not None:
            own = self._answer(network, first)[0]
            truth = torch.from_numpy(self.classes[rows]).to(logits.device).repeat(2)
            error = functional.cross_entropy(two_sided(torch.cat([own, logits])), truth)
            return error, functional.mse_loss(logits, own)
        wanted_logits, wanted = self._wanted([(row, *mirrored) for row in rows], first)
        return functional.mse_loss(logits, wanted_logits), functional.mse_loss(
            embedding, wanted
        ) / wanted.var() * wanted_logits.var()

    @torch.no_grad()
    def _wanted(self, keys: list[tuple[int, ...]], pixels: Tensor) -> tuple[Tensor, Tensor]:
        """An image comes several times, and the original is asked once."""
        if new := [place for place, key in enumerate(keys) if key not in self._answers]:
            for place, logits, embedding in zip(new, *self._answer(self.original, pixels[new]), strict=True):
                self._answers[keys[place]] = logits, embedding
        known = [self._answers[key] for key in keys]
        return torch.stack([logits for logits, _ in known]), torch.stack([embedding for _, embedding in known])

    def _answer(self, network: Network, pixels: Tensor) -> tuple[Tensor, Tensor]:
        seen: list[Tensor] = []
        with layers.hooked(network.body.get_submodule(self.layer), lambda inputs, _: seen.append(inputs[0])):
            return network(pixels.to(network.device)), seen[0]
