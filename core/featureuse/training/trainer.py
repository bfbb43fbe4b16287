"""One training loop for heads, whole networks and baselines. It can stop after any epoch, and go on from there."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from featureuse._base.arrays import Floats, Ints
from featureuse._base.errors import InputError
from featureuse._base.files import write_bytes
from featureuse.models.devices import Halving
from featureuse.models.weights import plain_state

Tensor = torch.Tensor
Penalty = Callable[[Tensor, Tensor, Tensor], Tensor]
Curve = list[dict[str, float]]
FEWEST_IN_CELL = 5  # a rarer combination of label and level is drawn as if it had this many rows


@dataclass(frozen=True)
class Schedule:
    epochs: int
    rate: float
    batch: int = 100
    decay: float = 0.0  # times the sum of squared weights
    weight: float = 0.0  # of the penalty
    reweigh: bool = False  # draw each level of the bias equally often within a label
    least_steps: int = 1  # an epoch
    most_steps: int = 10**9
    warm_up: float = 0.0  # the share of the steps in which the rate rises
    balanced: bool = True  # draw each class equally often

    def rate_at(self, share: float) -> float:
        if share < self.warm_up:
            return self.rate * (0.04 + 0.96 * share / self.warm_up)
        return self.rate * (1 + np.cos(np.pi * (share - self.warm_up) / (1 - self.warm_up))) / 2

    def __str__(self) -> str:
        decay = f", L2 weight {self.decay:g}" * bool(self.decay)
        batches = f"{'class-balanced ' * self.balanced}batches of {self.batch}"
        return f"Adam at {self.rate:g} with cosine decay, {self.epochs} epochs, {batches}{decay}"


@dataclass(frozen=True)
class TrainingSet:
    inputs: Callable[[Ints], Tensor]
    classes: Ints
    bias: Tensor | None = None
    levels: Ints | None = None  # of the bias, in a few steps
    output: int | None = None  # of several findings, the one that `classes` is about
    losses: Callable[[torch.nn.Module, Ints], tuple[Tensor, Tensor]] | None = None  # in place of error and penalty


def two_sided(outputs: Tensor) -> Tensor:
    """One logit as two classes."""
    return torch.nn.functional.pad(outputs, (1, 0)) if outputs.shape[1] == 1 else outputs


def chances(examples: TrainingSet, reweigh: bool) -> Floats:
    """Of each row to be drawn. Every class is drawn equally often."""
    rows = pd.DataFrame({"class": examples.classes, "level": examples.levels if reweigh else 0})
    weights = 1 / rows.groupby(["class", "level"])["class"].transform("size").clip(lower=FEWEST_IN_CELL)
    weights /= weights.groupby(rows["class"]).transform("sum")
    return (weights / weights.sum()).to_numpy()


def train(
    module: torch.nn.Module,
    examples: TrainingSet,
    schedule: Schedule,
    seed: int,
    *,
    penalty: Penalty | None = None,
    checkpoint: Path | None = None,
    on_step: Callable[[int, int], None] = lambda *_: None,
    on_epoch: Callable[[Curve], None] = lambda _: None,
) -> Curve:
    """Trains the parameters that need gradients, in whichever mode the module is in. Returns each epoch's losses."""
    parameters = [one for one in module.parameters() if one.requires_grad]
    optimizer = torch.optim.Adam(parameters)
    curve = _restore(checkpoint, module, optimizer) if checkpoint else []
    count = len(examples.classes)
    drawn = chances(examples, schedule.reweigh) if schedule.balanced else np.full(count, 1 / count)
    steps = int(np.clip(count // schedule.batch, schedule.least_steps, schedule.most_steps))

    def losses(module: torch.nn.Module, own: Ints) -> tuple[Tensor, Tensor]:
        outputs = module(examples.inputs(own).to(parameters[0].device))
        logits = two_sided(outputs if examples.output is None else outputs[:, [examples.output]])
        classes = torch.from_numpy(examples.classes[own]).to(logits.device)
        error, dependence = torch.nn.functional.cross_entropy(logits, classes), logits.new_zeros(())
        if penalty and schedule.weight and examples.bias is not None:
            # Adding the same to every logit changes no score, and would hide the rest from the penalty.
            dependence = penalty(logits - logits.mean(dim=1, keepdim=True), examples.bias[own], classes)
        return error, dependence

    def backward(part: Tensor) -> Tensor:
        """Adds the gradients of these places in the batch, and returns their share of its two losses."""
        if part[0] == 0:
            optimizer.zero_grad()
        error, dependence = (examples.losses or losses)(module, own := rows[part.numpy()])
        size = sum(one.square().sum() for one in parameters if one.ndim > 1) if schedule.decay else 0
        share = len(own) / len(rows)
        (share * (error + schedule.weight * dependence + schedule.decay * size)).backward()
        return share * torch.stack([error, dependence]).detach().cpu()[None]

    in_parts = Halving(backward, schedule.batch)
    for epoch in range(len(curve), schedule.epochs):
        torch.manual_seed(seed * 1000 + epoch)
        sums = np.zeros(2)
        for step, rows in enumerate(
            np.random.default_rng([seed, epoch]).choice(len(drawn), (steps, schedule.batch), p=drawn)
        ):
            done, total = epoch * steps + step, schedule.epochs * steps
            on_step(done, total)
            optimizer.param_groups[0]["lr"] = schedule.rate_at(done / total)
            sums += in_parts(torch.arange(len(rows))).sum(dim=0).numpy()
            optimizer.step()
        if not np.isfinite(sums).all():
            raise InputError("The training diverged. Lower the learning rate.")
        curve.append({"Epoch": epoch + 1, "Loss": sums[0] / steps, "Penalty": sums[1] / steps})
        if checkpoint:
            _keep(checkpoint, module, optimizer, curve)
        on_epoch(curve)
    return curve


def _keep(file: Path, module: torch.nn.Module, optimizer: torch.optim.Optimizer, curve: Curve) -> None:
    moments = {
        f"adam/{index}/{name}": value.cpu().contiguous()
        for index, own in optimizer.state_dict()["state"].items()
        for name, value in own.items()
    }
    write_bytes(file, save(plain_state(module) | moments, {"curve": json.dumps(curve)}))


def _restore(file: Path, module: torch.nn.Module, optimizer: torch.optim.Optimizer) -> Curve:
    with suppress(OSError, SafetensorError), safe_open(file, "pt") as kept:
        names, state = kept.keys(), optimizer.state_dict()
        module.load_state_dict({name: kept.get_tensor(name) for name in names if not name.startswith("adam/")})
        # Copies, since Windows cannot replace a file that a tensor still maps.
        for name in (name for name in names if name.startswith("adam/")):
            state["state"].setdefault(int(name.split("/")[1]), {})[name.split("/")[2]] = kept.get_tensor(name).clone()
        optimizer.load_state_dict(state)
        return json.loads(kept.metadata()["curve"])
    return []


class Head(torch.nn.Module):
    """A correction to a linear layer, on standardised inputs. Weight decay draws it back to the original, not to 0."""

    def __init__(self, original: torch.nn.Linear, embeddings: Tensor) -> None:
        super().__init__()
        self.start = original.weight.detach().clone(), None if original.bias is None else original.bias.detach().clone()
        self.centre = embeddings.mean(dim=0) * (original.bias is not None)
        self.scale = embeddings.var(dim=0).sum().sqrt().clamp(min=1e-12) / 10
        self.weight = torch.nn.Parameter(torch.zeros_like(original.weight))
        self.bias = torch.nn.Parameter(torch.zeros(len(original.weight)))

    def merged(self) -> dict[str, Tensor]:
        """The layer's new tensors."""
        weight, bias = self.start
        change = self.weight / self.scale
        return {"weight": weight + change} | ({} if bias is None else {"bias": bias + self.bias - change @ self.centre})

    def forward(self, embeddings: Tensor) -> Tensor:
        return torch.nn.functional.linear(embeddings, **self.merged())
