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
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.study.analyses.attacking import tau_blocks
from featureuse.study.analyses.options import Experiment
from featureuse.study.analyses.resembling import summary
from featureuse.study.analyses.task import Task
from featureuse.study.experiments import digits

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


def _tau(task: Task, found: digits.Digits, form: Callable[[Tensor], Tensor]) -> tuple[Classifier, Images, tau.TauZero]:
    """A network trained on the data in this form, the test images that it gets right, and its τ⁰."""
    model, pixels = _network(task.seed, 10, form(found.train.pixels), found.train.classes), form(found.test.pixels)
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
            task.seed,
            progress=task.progress,
        ),
    )


def tau_zero(task: Task, options: Experiment) -> list[Block]:
    found, names = digits.load(task, options), list(map(str, range(10)))
    model, right, estimate = _tau(task, found, lambda pixels: pixels)
    result = [found.remark, *tau_blocks(estimate, model, right.pixels[estimate.pairs[0]], names, private=False)]
    side = found.train.pixels.shape[-1]
    axes = torch.linalg.qr(torch.randn((side + 4) ** 2, side**2, generator=torch.Generator().manual_seed(task.seed)))[0]
    forms: dict[str, Callable[[Tensor], Tensor]] = {
        "Original": lambda pixels: pixels,
        "Rescaled by 0.1": lambda pixels: 0.1 * pixels,
        "Rotated into more pixels, and by 0.3": lambda pixels: (0.3 * pixels.flatten(1) @ axes.T).view(
            -1, 1, side + 4, side + 4
        ),
    }
    curves, rows = [], []
    for name, form in forms.items():
        model, right, own = _tau(task, found, lambda pixels, form=form: 0.4 + ROOM * form(pixels))  # type: ignore[misc]
        goal = Goal(model, torch.from_numpy(right.classes[:ATTACKED]), targeted=False)
        table = campaign.run(goal, right.pixels[:ATTACKED], names, "deepfool", None, ATTACKED, task.progress).table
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
    both = pd.concat(curves)
    return [
        *result,
        blocks.table(
            "published", pd.DataFrame({"τ⁰": [255 * estimate.estimate()[0]], "Published τ⁰ of MNIST": PUBLISHED_TAU})
        ),
        blocks.heading("The same digits in three forms, each with a network of its own"),
        *(
            blocks.chart(f"DeepFool's success against {axis}", charts.curves(both, axis, "Fooled", "Data"))
            for axis in ("ε", "η")
        ),
        blocks.table("forms", pd.DataFrame(rows)),
    ]


def multimodality(task: Task, options: Experiment) -> list[Block]:
    found, seeds = digits.load(task, options), options.seeds or 2
    figures: list[dict[str, float]] = []
    for classes in range(2, 11):
        for seed in range(task.seed, task.seed + seeds):
            task.progress("Attacking and retraining", len(figures), 9 * seeds)
            groups = np.random.default_rng(seed).permutation(10) % classes
            train, test = (Images(one.pixels, groups[one.classes]) for one in (found.train, found.test))
            model, some = (
                _network(seed, classes, train.pixels, train.classes),
                Images(train.pixels[:3000], train.classes[:3000]),
            )
            run = procedure.run(model, some, test, partial(_network, seed + 1000, classes), OVERSHOOT, seed)
            figures.append({"Modality": 10 / classes, "Seed": seed, "Classes": classes, **run.figures()})
    runs = pd.DataFrame(figures)
    fits = [runs["ℜ"].corr(one) ** 2 for one in (1 / runs["Modality"], runs["Ceiling"])]
    means = runs.groupby("Modality", as_index=False)[["F_O accuracy", "F_A accuracy"]].mean()
    return [
        found.remark,
        blocks.finding(
            f"1 / modality explains {fits[0]:.0%} of ℜ's variation (published: 97%), and the ceiling alone "
            f"{fits[1]:.0%}. "
            f"At modality 5, F_A's accuracy is {means['F_A accuracy'].iloc[-1]:.2f} (published: 0.6); at 1 it is "
            f"{means['F_A accuracy'][0]:.2f}."
        ),
        *summary(runs, "Modality")[-2:],
        blocks.chart(
            "Accuracy on clean digits",
            charts.curves(
                means.melt("Modality", var_name="Model", value_name="Accuracy"), "Modality", "Accuracy", "Model"
            ),
        ),
        blocks.note(
            f"Networks with {HIDDEN} hidden units, {STEPS} steps of {BATCH} digits; targeted DeepFool with overshoot "
            f"{OVERSHOOT}."
        ),
    ]
