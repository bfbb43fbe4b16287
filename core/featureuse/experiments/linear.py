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
from featureuse.analyses.attacking.resemblance import RunDetails, warnings_of
from featureuse.experiments import digits
from featureuse.experiments.results import Regularisation
from featureuse.experiments.setup import Setup

DECAYS, STEPS, RATE, MOMENTUM, OVERSHOOT = (0, 0.1), 400, 0.01, 0.9, 0.5
START = 1.0  # the deviation of the initial weights
BOX_SIDE, BOX_IMAGES = 100, 200
RECIPE = (
    f"One logistic unit with weights from N(0, {START:g}), {STEPS} full-batch steps at rate {RATE} with momentum "
    f"{MOMENTUM}, and "
    f"DeepFool with overshoot {OVERSHOOT}. The signs depend on this start and this overshoot: in the box, they "
    "come out in 2 of 10 seeds with weights from N(0, 0.01²), and in 7 of 10 with an overshoot of 0.02. The published "
    "ℜ used far less smoothing, so only its sign is comparable."
)


def _unit(decay: float, generator: torch.Generator, pixels: Tensor, classes: Ints) -> Classifier:
    inputs, targets = pixels.flatten(1), torch.from_numpy(classes).float()
    weight, bias = START * torch.randn(inputs.shape[1], generator=generator), torch.zeros(())
    optimizer = torch.optim.SGD([weight, bias], RATE, MOMENTUM)
    for _ in range(STEPS):
        errors = (inputs @ weight + bias).sigmoid() - targets
        weight.grad, bias.grad = errors @ inputs / len(inputs) + 2 * decay * weight, errors.mean()
        optimizer.step()
    return lambda images: torch.nn.functional.pad((images.flatten(1) @ weight + bias)[:, None], (1, 0))


def _compare(
    setup: Setup, data: Callable[[torch.Generator], list[Images]], names: list[str], published: list[float]
) -> Regularisation:
    records: list[dict[str, float]] = []
    seeds, last_runs = setup.seeds(10), {}
    for decay in DECAYS:
        for seed in seeds:
            setup.progress("Attacking and retraining", len(records), len(seeds) * len(DECAYS))
            generator = torch.Generator().manual_seed(seed)
            (train, test), learn = data(generator), partial(_unit, decay, generator)
            run = procedure.run(learn(train.pixels, train.classes), train, test, learn, OVERSHOOT, seed)
            records.append({"L2 weight": decay, "Seed": seed, "Classes": 2, **run.figures()})
        last_runs[decay] = RunDetails.of(run, names)
    runs = pd.DataFrame(records)
    means = runs.groupby("L2 weight", as_index=False)[["F_O accuracy", "F_A accuracy", "ℜ"]].mean()
    return Regularisation(
        published=means.assign(**{"Published ℜ": published}),
        resemblance=runs,
        last_runs=last_runs,
        procedure=RECIPE,
        warnings=warnings_of(runs),
    )


def box(setup: Setup) -> Regularisation:
    def boxes(generator: torch.Generator) -> Images:
        pixels, classes = torch.rand(BOX_IMAGES, 1, BOX_SIDE, BOX_SIDE, generator=generator), np.arange(BOX_IMAGES) % 2
        pixels[:, :, : BOX_SIDE // 2] = torch.from_numpy(classes).view(-1, 1, 1, 1)
        return Images(pixels, classes)

    return _compare(
        setup,
        lambda generator: [boxes(generator), boxes(generator)],
        ["dark top", "light top"],
        [-32.113, 1.386],
    )


def three_vs_seven(setup: Setup) -> Regularisation:
    found, pair = digits.load(setup), []
    for part in (found.train, found.test):
        rows = np.flatnonzero(np.isin(part.classes, (3, 7)))
        pair.append(Images(part.pixels[rows], (part.classes[rows] == 7).astype(int)))
    result = _compare(setup, lambda _: pair, ["3", "7"], [-4.280, 1.038])
    return result.model_copy(update=found.source | {"warnings": found.source["warnings"] + result.warnings})
