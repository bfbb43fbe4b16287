"""The one entry point that holds every attack to its promises, and the table of what came of many images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from featureuse._base.errors import InputError
from featureuse._base.progress import Progress
from featureuse.adversarial.goal import Goal, Tensor, lengths, per_image
from featureuse.adversarial.methods import ATTACKS

LENGTHENED = 1.2 ** np.arange(40)  # up to a thousandfold: DeepFool's changes can be far below one level
SWEEP = (0.25, 0.5, 1)  # shares of the size, for the curve of an attack with a fixed size


@dataclass(frozen=True)
class Attacked:
    images: Tensor
    logits: Tensor
    success: Tensor


def attack(goal: Goal, pixels: Tensor, method: str, size: float | None = None, **settings: Any) -> Attacked:
    """`size` is in 1/255. The result is clipped to it and to [0, 1], and success is judged after that."""
    chosen = ATTACKS.pick(method)
    size = chosen.size if size is None else size
    if size is not None and not size >= 0:
        raise InputError(f"The size is {size}, but must be 0 or more.")
    limit, images = torch.inf if size is None else size / 255, pixels
    if limit > 0:
        with torch.enable_grad():
            changes = (chosen.load()(goal, pixels, limit, **settings).detach() - pixels).nan_to_num()
        if chosen.size:
            changes = changes.clamp(-limit, limit)
        else:
            changes = changes * per_image((limit / lengths(changes)).clamp(max=1), changes)
        images = (pixels + changes).clamp(0, 1)
    with torch.no_grad():
        logits = goal.model(images)
    return Attacked(images, logits, goal.shortfall(logits) < 0)


@dataclass(frozen=True)
class Campaign:
    images: Tensor
    rounded: Tensor  # as they are saved
    table: pd.DataFrame


def run(
    goal: Goal, pixels: Tensor, names: list[str], method: str, size: float | None, batch: int, progress: Progress
) -> Campaign:
    """Sizes are in 1/255. `success_as_png` says whether the saved image fools the model."""
    images, rounded, tables = [], [], []
    limit = (ATTACKS.pick(method).size if size is None else size) if ATTACKS.pick(method).size else None
    for rows in torch.arange(len(pixels)).split(1 if method == "one_pixel" else batch):
        progress(f"Attacking with {ATTACKS.pick(method).title}", int(rows[0]), len(pixels))
        done = attack(goal[rows], pixels[rows], method, size)
        with torch.no_grad():
            before, after = goal.model(pixels[rows]).softmax(dim=1).max(dim=1), done.logits.softmax(dim=1).max(dim=1)
        changes = 255 * (done.images - pixels[rows])
        rounded.append(surviving_rounding(goal[rows], pixels[rows], done, limit))
        columns = {
            "before": np.array(names)[before.indices.numpy()],
            "score_before": before.values,
            "after": np.array(names)[after.indices.numpy()],
            "score_after": after.values,
            "success": done.success,
            "success_as_png": goal[rows].met(rounded[-1]),
            "largest_change": changes.flatten(1).abs().amax(dim=1),
            "length": lengths(changes),
        }
        images.append(done.images)
        tables.append(pd.DataFrame({name: np.asarray(values) for name, values in columns.items()}))
    return Campaign(torch.cat(images), torch.cat(rounded), pd.concat(tables, ignore_index=True))


def surviving_rounding(goal: Goal, pixels: Tensor, done: Attacked, limit: float | None) -> Tensor:
    """With 8 bits. A change that rounding would undo is lengthened until it holds, with no pixel beyond `limit`."""
    most = 255.0 if limit is None else np.floor(limit)

    def rounded(rows: Tensor, factor: float) -> Tensor:
        levels = (255 * factor * (done.images[rows] - pixels[rows])).round().clamp(-most, most)
        return (((255 * pixels[rows]).round() + levels) / 255).clamp(0, 1)

    rows = torch.arange(len(pixels))
    result, rows = rounded(rows, 1), rows[done.success]
    for factor in LENGTHENED:
        if not len(rows):
            break
        met = goal[rows].met(longer := rounded(rows, factor))
        result[rows[met]], rows = longer[met], rows[~met]
    return result


def success_curve(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The share of images that some attack fooled with a change no longer than `length`."""
    shortest = pd.concat([table["length"].where(table["success"]) for table in tables], axis=1).min(axis=1)
    reached = np.sort(shortest.dropna())
    return pd.DataFrame({"length": np.r_[0, reached], "success": np.arange(len(reached) + 1) / len(shortest)})
