"""τ⁰ and ℜ of small networks on digits."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import nn

from featureuse._base.arrays import Ints
from featureuse.adversarial import campaign, procedure, tau
from featureuse.adversarial.goal import Classifier, Goal, Tensor
from featureuse.adversarial.procedure import Images
from featureuse.analyses.attacking.resemblance import warnings_of
from featureuse.analyses.attacking.tau0 import summarised
from featureuse.experiments import digits
from featureuse.experiments.results import Invariance, Multimodality
from featureuse.experiments.setup import Setup

HIDDEN, STEPS, BATCH = 128, 600, 100
PAIRS, ATTACKED, PUBLISHED_TAU = 3000, 500, 1166.16
ROOM = 0.2  # the share of [0, 1] that the data takes in the comparison, so that clipping treats every form alike
OVERSHOOT = 0.5


def _network(seed: int, classes: int, pixels: Tensor, labels: Ints) -> Classifier:
    """Plain gradient descent on inputs of a fixed total variance, which knows neither their scale nor their axes."""
    torch.manual_seed(seed)
    inputs, targets = pixels.flatten(1), torch.from_numpy(labels)
    centre, scale = inputs.mean(dim=0), inputs.var(dim=0).sum().sqrt() / 8
    layers = nn.Sequential(first := nn.Linear(inputs.shape[1], HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, classes))
    nn.init.normal_(first.weight, std=0.02)
    optimizer = torch.optim.SGD(layers.parameters(), 0.1, 0.9)
    for rows in torch.randint(len(inputs), (STEPS, BATCH)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(layers((inputs[rows] - centre) / scale), targets[rows]).backward()
        optimizer.step()
    layers.requires_grad_(False)
    return lambda images: layers((images.flatten(1) - centre) / scale)


def _tau(
    setup: Setup, found: digits.Digits, form: Callable[[Tensor], Tensor]
) -> tuple[Classifier, Images, tau.TauZero]:
    """A network trained on the data in this form, the test images that it gets right, and its τ⁰."""
    model, pixels = _network(setup.seed, 10, form(found.train.pixels), found.train.classes), form(found.test.pixels)
    right = model(pixels).argmax(dim=1).numpy() == found.test.classes
    own = Images(pixels[right], found.test.classes[right])
    return (
        model,
        own,
        tau.tau_zero(
            model,
            lambda rows: own.pixels[rows],
            own.classes,
            np.arange(right.sum()),
            PAIRS,
            setup.seed,
            progress=setup.progress,
        ),
    )


def tau_zero(setup: Setup) -> Invariance:
    found, names = digits.load(setup), list(map(str, range(10)))
    model, right, estimate = _tau(setup, found, lambda pixels: pixels)
    summary = summarised(estimate, model, right.pixels[estimate.pairs[0]], names)
    side = found.train.pixels.shape[-1]
    axes = torch.linalg.qr(torch.randn((side + 4) ** 2, side**2, generator=torch.Generator().manual_seed(setup.seed)))[
        0
    ]
    forms: dict[str, Callable[[Tensor], Tensor]] = {
        "Original": lambda pixels: pixels,
        "Rescaled by 0.1": lambda pixels: 0.1 * pixels,
        "Rotated into more pixels, and by 0.3": lambda pixels: (0.3 * pixels.flatten(1) @ axes.T).view(
            -1, 1, side + 4, side + 4
        ),
    }
    curves, rows = [], []
    for name, form in forms.items():
        model, right, own = _tau(setup, found, lambda pixels, form=form: 0.4 + ROOM * form(pixels))  # type: ignore[misc]
        goal = Goal(model, torch.from_numpy(right.classes[:ATTACKED]), targeted=False)
        table = campaign.run(goal, right.pixels[:ATTACKED], names, "deepfool", None, ATTACKED, setup.progress).table
        curve, size = campaign.success_curve([table]), 255 * own.estimate()[0] / ROOM
        curves.append(
            pd.DataFrame(
                {
                    "Data": name,
                    "ε": curve["length"] / ROOM,
                    "η": curve["length"] / ROOM / size,
                    "Fooled": curve["success"],
                }
            )
        )
        rows.append(
            {"Data": name, "τ⁰": size, "Median ε": curves[-1]["ε"].median(), "Median η": curves[-1]["η"].median()}
        )
    return Invariance(
        published=pd.DataFrame({"τ⁰": [summary.value], "Published τ⁰ of MNIST": PUBLISHED_TAU}),
        forms=pd.DataFrame(rows),
        success=pd.concat(curves),
        estimate=summary,
        **found.source,
    )


def multimodality(setup: Setup) -> Multimodality:
    found, seeds = digits.load(setup), setup.seeds(2)
    figures: list[dict[str, float]] = []
    for classes in range(2, 11):
        for seed in seeds:
            setup.progress("Attacking and retraining", len(figures), 9 * len(seeds))
            groups = np.random.default_rng(seed).permutation(10) % classes
            train, test = (Images(one.pixels, groups[one.classes]) for one in (found.train, found.test))
            model, some = (
                _network(seed, classes, train.pixels, train.classes),
                Images(train.pixels[:3000], train.classes[:3000]),
            )
            run = procedure.run(model, some, test, partial(_network, seed + 1000, classes), OVERSHOOT, seed)
            figures.append({"Modality": 10 / classes, "Seed": seed, "Classes": classes, **run.figures()})
    runs = pd.DataFrame(figures)
    return Multimodality(
        resemblance=runs,
        procedure=(
            f"Networks with {HIDDEN} hidden units, {STEPS} steps of {BATCH} digits; targeted DeepFool with overshoot "
            f"{OVERSHOOT}."
        ),
        **found.source | {"warnings": found.source["warnings"] + warnings_of(runs)},
    )
