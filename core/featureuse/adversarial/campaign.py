"""Attacking many images, and the table of what came of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from featureuse._base.progress import Progress
from featureuse.adversarial.goal import Goal, Tensor, attack, lengths
from featureuse.adversarial.methods import ATTACKS

SWEEP = (0.25, 0.5, 1)  # shares of the size, for the curve of an attack with a fixed size


@dataclass(frozen=True)
class Campaign:
    images: Tensor
    table: pd.DataFrame


def run(
    goal: Goal, pixels: Tensor, names: list[str], method: str, size: float | None, batch: int, progress: Progress
) -> Campaign:
    """Sizes are in 1/255. `success_as_png` says whether it survives rounding to 8 bits."""
    images, tables = [], []
    for rows in torch.arange(len(pixels)).split(1 if method == "one_pixel" else batch):
        progress(f"Attacking with {ATTACKS.pick(method).title}", int(rows[0]), len(pixels))
        done = attack(goal[rows], pixels[rows], method, size)
        with torch.no_grad():
            before, after = goal.model(pixels[rows]).softmax(dim=1).max(dim=1), done.logits.softmax(dim=1).max(dim=1)
        changes = 255 * (done.images - pixels[rows])
        columns = {
            "before": np.array(names)[before.indices.numpy()],
            "score_before": before.values,
            "after": np.array(names)[after.indices.numpy()],
            "score_after": after.values,
            "success": done.success,
            "success_as_png": goal[rows].met((done.images * 255).round() / 255),
            "largest_change": changes.flatten(1).abs().amax(dim=1),
            "length": lengths(changes),
        }
        images.append(done.images)
        tables.append(pd.DataFrame({name: np.asarray(values) for name, values in columns.items()}))
    return Campaign(torch.cat(images), pd.concat(tables, ignore_index=True))


def success_curve(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The share of images that some attack fooled with a change no longer than `length`."""
    shortest = pd.concat([table["length"].where(table["success"]) for table in tables], axis=1).min(axis=1)
    reached = np.sort(shortest.dropna())
    return pd.DataFrame({"length": np.r_[0, reached], "success": np.arange(len(reached) + 1) / len(shortest)})
