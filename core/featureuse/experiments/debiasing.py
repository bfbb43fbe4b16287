"""Every debiasing method, on shapes whose colour is tied to them in training and free in testing."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
import torch
from joblib import Parallel, delayed, parallel_config
from torch import nn

from featureuse._base.parallel import cores
from featureuse.experiments import rivals
from featureuse.experiments.results import Penalties
from featureuse.experiments.setup import Setup
from featureuse.experiments.shapes import colored
from featureuse.models.network import as_pixels
from featureuse.training import ConditionalHSIC, ConditionalMI, MaximumPartialCorrelation
from featureuse.training.trainer import Penalty, Schedule, TrainingSet, train

IMAGES, TESTED, EPOCHS, WEIGHT = 600, 2000, 30, 2.0
GENTLE = 0.5  # the weight of the maximum correlations, which at 2 often drown the task
# The unconditional penalty's best setting by test accuracy, from `benchmarks/experiments.py penalties`. It starts after
# a third of the steps: applied from the first, it stalls some runs at chance.
TUNED, DELAY = 4.0, 60
SETUPS = {"I": ("shape", "colour"), "II": ("colour", "shape")}  # the signal and the bias
VARIANTS = {"95%": (0.9, 0.95), "Fully tied": (1.0, 1.0)}  # how often each of them agrees with the label in training
# With the published accuracies in both setups, when fully tied.
METHODS: dict[str, tuple[Callable[[], Penalty | None], float, float]] = {
    "Baseline": (lambda: None, 0.819, 0.791),
    "Conditional HSIC": (ConditionalHSIC, 0.846, 0.868),
    "Conditional MI": (ConditionalMI, 0.840, 0.871),
    "Maximum partial correlation": (MaximumPartialCorrelation, 0.854, 0.867),
    "Partial correlation alone": (rivals.partial_correlation, 0.836, 0.830),
    "Unconditional HSIC": (lambda: rivals.unconditional(ConditionalHSIC()), 0.744, 0.590),
    "Unconditional HSIC, tuned": (
        lambda: rivals.delayed(rivals.unconditional(ConditionalHSIC()), DELAY),
        np.nan,
        np.nan,
    ),
    "Unconditional MI": (lambda: rivals.unconditional(ConditionalMI()), 0.583, 0.833),
    "Maximum correlation alone": (lambda: rivals.unconditional(MaximumPartialCorrelation()), 0.757, 0.807),
    "Adeli": (lambda: rivals.unconditional(rivals.partial_correlation()), 0.747, 0.776),
    "Zhang I": (lambda: rivals.zhang(False), 0.736, 0.837),
    "Zhang II": (lambda: rivals.zhang(True), 0.747, 0.750),
    "Kim": (rivals.kim, 0.771, 0.767),
}


def _data(arrangement: str, agreement: tuple[float, float], count: int, rng: np.random.Generator) -> TrainingSet:
    label = np.arange(count) % 2
    values = {
        name: label ^ (rng.random(count) >= share) for name, share in zip(SETUPS[arrangement], agreement, strict=True)
    }
    pixels, measured = colored(values["shape"], values["colour"], rng)
    bias = measured[SETUPS[arrangement][1]]
    return TrainingSet(
        lambda rows: pixels[rows], label, torch.tensor((bias - bias.mean()) / bias.std(), dtype=torch.float32)
    )


def trial(variant: str, arrangement: str, method: str, seed: int, weight: float | None = None) -> tuple[float, float]:
    """On unbiased data: the accuracy, and the score's correlation with the bias within labels."""
    torch.manual_seed(seed)
    rng, agreement = np.random.default_rng(seed), VARIANTS[variant]
    training, test = _data(arrangement, agreement, IMAGES, rng), _data(arrangement, (agreement[0], 0.5), TESTED, rng)
    convolutions = nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 16, 3), nn.ReLU()
    network = nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 2))
    if weight is None:
        weight = GENTLE if method.startswith("Maximum") else TUNED if method.endswith("tuned") else WEIGHT
    train(network, training, Schedule(epochs=EPOCHS, rate=2e-3, weight=weight), seed, penalty=METHODS[method][0]())
    scores = network(test.inputs(np.arange(TESTED))).detach().softmax(dim=1)[:, 1].numpy()
    both = pd.DataFrame({"score": scores, "bias": np.asarray(test.bias)})
    centred = both - both.groupby(test.classes).transform("mean")
    return float(((scores > 0.5) == test.classes).mean()), abs(centred.corr().iloc[0, 1])


def compare(setup: Setup) -> Penalties:
    seeds = setup.seeds(3)
    trials, results = list(product(VARIANTS, SETUPS, METHODS, seeds)), []
    with parallel_config("loky", inner_max_num_threads=1):
        for result in Parallel(cores(), return_as="generator")(delayed(trial)(*one) for one in trials):
            results.append(result)
            setup.progress("Training", len(results), len(trials))
    runs = pd.DataFrame(trials, columns=["Variant", "Setup", "Method", "Seed"]).join(
        pd.DataFrame(results, columns=["Accuracy", "Correlation"])
    )
    means = runs.groupby(["Variant", "Setup", "Method"], sort=False)[["Accuracy", "Correlation"]].mean()
    loose = means.loc["95%"].unstack("Setup").loc[list(METHODS)]
    tied = means.loc["Fully tied", "Accuracy"].unstack("Setup").loc[list(METHODS)].add_prefix("Setup ")
    tied[["Published I", "Published II"]] = [published for _, *published in METHODS.values()]
    examples = colored(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.random.default_rng(0))[0]
    return Penalties(
        published=tied.reset_index(),
        nearly_tied=loose.set_axis([" ".join(pair) for pair in loose.columns], axis=1).reset_index(),
        each_run=runs,
        examples=list(as_pixels(examples)),
        procedure=(
            f"In setup I the shape is the signal and the colour the bias; in II the reverse. Means of {len(seeds)} "
            f"seeds. Every method gets the weight {WEIGHT:g}, except the maximum correlations ({GENTLE:g}) and the "
            f"tuned one ({TUNED:g}, from step {DELAY} on; chosen by accuracy on these test images). A fully tied bias "
            "does not vary within labels, which leaves a conditional penalty nothing to act on."
        ),
    )
