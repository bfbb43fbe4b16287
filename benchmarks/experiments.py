"""The published experiments that need no data, and how far their results depend on our choices.

    python benchmarks/experiments.py [PART ...]

`verdicts` runs four experiments as they ship, `box` changes the start and the overshoot, and `penalties` sweeps the
unconditional penalty's weight, without and with ("tuned") a late start. `featureuse example debiasing` has the other
penalties.
"""

import sys
from unittest.mock import patch

import numpy as np

from featureuse.experiments import debiasing, linear, small_images, tables
from featureuse.experiments.setup import Setup

WEIGHTS, SEEDS = (0.25, 0.5, 1.0, 2.0, 4.0), 3


def verdicts() -> None:
    for experiment in (tables.two_features, tables.football):
        print(experiment(Setup()).published.to_string())
    print(small_images.patterns(Setup()).each_seed.to_string())
    estimators = small_images.estimators(Setup())
    print(estimators.published.to_string(), estimators.errors.to_string(), sep="\n")


def box() -> None:
    for start, overshoot in ((linear.START, linear.OVERSHOOT), (linear.START, 0.02), (0.01, linear.OVERSHOOT)):
        with patch.multiple(linear, START=start, OVERSHOOT=overshoot):
            runs = linear.box(Setup()).resemblance
        as_published = ((runs["ℜ"] > 0) == (runs["L2 weight"] > 0)).groupby(runs["Seed"]).all()
        print(
            f"Initial deviation {start:g}, overshoot {overshoot:g}: both signs in {as_published.sum()} of "
            f"{len(as_published)} seeds; ℜ by L2 weight {runs.groupby('L2 weight')['ℜ'].mean().round(2).to_dict()}",
            flush=True,
        )


def penalties() -> None:
    print("| Penalty | Weight | Accuracy I | Correlation I | Accuracy II | Correlation II |\n" + "|---" * 6 + "|")
    unconditional = [("Unconditional HSIC", weight) for weight in WEIGHTS]
    unconditional += [("Unconditional HSIC, tuned", weight) for weight in WEIGHTS[1:]]
    for method, weight in [("Baseline", 0.0), ("Conditional HSIC", debiasing.WEIGHT), *unconditional]:
        means = [
            np.mean([debiasing.trial("95%", setup, method, seed, weight) for seed in range(SEEDS)], axis=0)
            for setup in debiasing.SETUPS
        ]
        print(f"| {method} | {weight:g} | {' | '.join(f'{mean:.3f}' for mean in np.ravel(means))} |", flush=True)


PARTS = {part.__name__: part for part in (verdicts, box, penalties)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
