"""ℜ of one logistic unit, with and without regularisation."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch

from featureuse._base.arrays import Ints
from featureuse.adversarial import procedure
from featureuse.adversarial.goal import Classifier, Tensor
from featureuse.adversarial.procedure import Images
from featureuse.figures import blocks
from featureuse.figures.blocks import Block
from featureuse.study.analyses.options import Experiment
from featureuse.study.analyses.resembling import details, summary
from featureuse.study.analyses.task import Task
from featureuse.study.experiments import digits

DECAYS, STEPS, RATE, MOMENTUM, OVERSHOOT = (0, 0.1), 400, 0.01, 0.9, 0.5
BOX_SIDE, BOX_IMAGES = 100, 200
RECIPE = (
    f"One logistic unit with weights from N(0, 1), {STEPS} full-batch steps at rate {RATE} with momentum "
    f"{MOMENTUM}, and "
    f"DeepFool with overshoot {OVERSHOOT}. The published ℜ used far less smoothing, so only its sign is comparable."
)


def _unit(decay: float, generator: torch.Generator, pixels: Tensor, classes: Ints) -> Classifier:
    inputs, targets = pixels.flatten(1), torch.from_numpy(classes).float()
    weight, bias = torch.randn(inputs.shape[1], generator=generator), torch.zeros(())
    optimizer = torch.optim.SGD([weight, bias], RATE, MOMENTUM)
    for _ in range(STEPS):
        errors = (inputs @ weight + bias).sigmoid() - targets
        weight.grad, bias.grad = errors @ inputs / len(inputs) + 2 * decay * weight, errors.mean()
        optimizer.step()
    return lambda images: torch.nn.functional.pad((images.flatten(1) @ weight + bias)[:, None], (1, 0))


def _compare(
    task: Task, seeds: int, data: Callable[[torch.Generator], list[Images]], names: list[str], published: list[float]
) -> list[Block]:
    figures: list[dict[str, float]] = []
    shown: list[Block] = []
    for decay in DECAYS:
        for seed in range(task.seed, task.seed + seeds):
            task.progress("Attacking and retraining", len(figures), seeds * len(DECAYS))
            generator = torch.Generator().manual_seed(seed)
            (train, test), learn = data(generator), partial(_unit, decay, generator)
            run = procedure.run(learn(train.pixels, train.classes), train, test, learn, OVERSHOOT, seed)
            figures.append({"L2 weight": decay, "Seed": seed, "Classes": 2, **run.figures()})
        shown += [blocks.heading(f"With an L2 weight of {decay:g}"), *details(run, names, private=False)]
    runs = pd.DataFrame(figures)
    means = runs.groupby("L2 weight", as_index=False)[["F_O accuracy", "F_A accuracy", "ℜ"]].mean()
    return [
        *summary(runs, "L2 weight"),
        blocks.table("published", means.assign(**{"Published ℜ": published})),
        blocks.note(RECIPE),
        *shown,
    ]


def box(task: Task, options: Experiment) -> list[Block]:
    def boxes(generator: torch.Generator) -> Images:
        pixels, classes = torch.rand(BOX_IMAGES, 1, BOX_SIDE, BOX_SIDE, generator=generator), np.arange(BOX_IMAGES) % 2
        pixels[:, :, : BOX_SIDE // 2] = torch.from_numpy(classes).view(-1, 1, 1, 1)
        return Images(pixels, classes)

    return _compare(
        task,
        options.seeds or 10,
        lambda generator: [boxes(generator), boxes(generator)],
        ["dark top", "light top"],
        [-32.113, 1.386],
    )


def three_vs_seven(task: Task, options: Experiment) -> list[Block]:
    found = digits.load(task, options)
    pair = [
        Images(one.pixels[rows := np.flatnonzero(np.isin(one.classes, (3, 7)))], (one.classes[rows] == 7).astype(int))
        for one in (found.train, found.test)
    ]
    return [found.remark, *_compare(task, options.seeds or 10, lambda _: pair, ["3", "7"], [-4.280, 1.038])]
