"""Running networks over image files. Each image is decoded once, however many networks need it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from featureuse._base.arrays import Bools, Floats
from featureuse._base.parallel import in_threads
from featureuse.data.images import Unreadable, read_image
from featureuse.models.backbone import Backbone
from featureuse.models.network import Network

BATCH_PIXELS = 200_000  # larger batches fall out of the processor's cache and run slower


@dataclass(frozen=True)
class Batch:
    rows: range
    outputs: list[Floats]  # per network, (rows, outputs); NaN where the image is unreadable or not wanted
    problems: list[str]  # per row


@contextmanager
def one_core_per_thread() -> Iterator[int]:
    """Yields the number of cores.

    Cores that share one batch wait for each other at every layer, and crawl as soon as a browser takes one of them.
    """
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield cores
    finally:
        torch.set_num_threads(cores)


def predict(
    networks: Sequence[Network | Backbone], paths: Sequence[str], wanted: Bools | None = None
) -> Iterator[Batch]:
    """`wanted`, as (networks, paths), limits which network sees which image."""
    chosen = np.ones((len(networks), len(paths)), bool) if wanted is None else wanted
    recipes = {network.preprocessing for network in networks}
    step = max(1, BATCH_PIXELS // max(int(np.prod(recipe.crop or recipe.size)) for recipe in recipes))

    def run(rows: range) -> Batch:
        decoded, problems = {}, [""] * len(rows)
        for index, row in enumerate(rows):
            try:
                image = read_image(paths[row])
                decoded[index] = {recipe: recipe.pixels(image) for recipe in recipes}
            except Unreadable as error:
                problems[index] = str(error)
        outputs = [np.full((len(rows), network.outputs), np.nan) for network in networks]
        for network, own, values in zip(networks, chosen, outputs, strict=True):
            if ready := [index for index in decoded if own[rows[index]]]:
                pixels = torch.from_numpy(np.stack([decoded[index][network.preprocessing] for index in ready]))
                with torch.inference_mode():
                    values[ready] = network(pixels.permute(0, 3, 1, 2) / 255).numpy()
        return Batch(rows, outputs, problems)

    batches = (range(start, min(start + step, len(paths))) for start in range(0, len(paths), step))
    with one_core_per_thread() as cores:
        yield from in_threads(run, batches, cores)
