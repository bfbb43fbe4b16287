"""Running networks over image files. Each image is decoded once, however many networks need it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch

from featureuse._base.arrays import Bools, Floats, Pixels
from featureuse.data.images import Unreadable, read_image
from featureuse.models.network import Network
from featureuse.models.spec import Preprocessing

BATCH_PIXELS = 400_000  # larger batches fall out of the processor's cache and run slower


@dataclass(frozen=True)
class Batch:
    rows: range
    outputs: list[Floats]  # per network, (rows, outputs); NaN where the image is unreadable or not wanted
    problems: list[str]  # per row


def predict(networks: Sequence[Network], paths: Sequence[str], wanted: Bools | None = None) -> Iterator[Batch]:
    """`wanted`, as (networks, paths), limits which network sees which image."""
    chosen = np.ones((len(networks), len(paths)), bool) if wanted is None else wanted
    recipes = {network.preprocessing for network in networks}
    step = max(1, BATCH_PIXELS // max(int(np.prod(recipe.crop or recipe.size)) for recipe in recipes))
    batches = [range(start, min(start + step, len(paths))) for start in range(0, len(paths), step)]

    def decode(row: int) -> dict[Preprocessing, Pixels] | str:
        try:
            image = read_image(paths[row])
        except Unreadable as error:
            return str(error)
        return {recipe: recipe.pixels(image) for recipe in recipes}

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for rows in batches:
            decoded = list(pool.map(decode, rows))
            outputs = []
            for network, own in zip(networks, chosen, strict=True):
                values = np.full((len(rows), network.outputs), np.nan)
                ready = {
                    index: item[network.preprocessing]
                    for index, item in enumerate(decoded)
                    if own[rows[index]] and not isinstance(item, str)
                }
                if ready:
                    with torch.inference_mode():
                        pixels = torch.from_numpy(np.stack(list(ready.values()))).permute(0, 3, 1, 2)
                        values[list(ready)] = network(pixels / 255).numpy()
                outputs.append(values)
            yield Batch(rows, outputs, [item if isinstance(item, str) else "" for item in decoded])
