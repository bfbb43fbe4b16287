"""The published experiments as they ship, and how far their results depend on our choices.

    python benchmarks/experiments.py DATA [PART ...]

DATA holds `mnist`. `box` changes the start and the overshoot, and `penalties` the unconditional penalty's weight,
without and with ("tuned") a late start.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from featureuse.experiments import debiasing, linear
from featureuse.experiments.methods import EXPERIMENTS
from featureuse.experiments.setup import Setup

WEIGHTS, SEEDS = (0.5, 2.0, 4.0), 3


def shipped() -> None:
    for name, experiment in EXPERIMENTS.items():
        print(f"\n## {name}", repr(experiment.load()(Setup(digits=Path(sys.argv[1]) / "mnist"))), sep="\n", flush=True)


def box() -> None:
    for start, overshoot in ((linear.START, 0.02), (0.01, linear.OVERSHOOT)):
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
    unconditional += [("Unconditional HSIC, tuned", weight) for weight in WEIGHTS[:2]]
    for method, weight in unconditional:
        means = [
            np.mean([debiasing.trial("95%", setup, method, seed, weight) for seed in range(SEEDS)], axis=0)
            for setup in debiasing.SETUPS
        ]
        print(f"| {method} | {weight:g} | {' | '.join(f'{mean:.3f}' for mean in np.ravel(means))} |", flush=True)


PARTS = {part.__name__: part for part in (shipped, box, penalties)}

if __name__ == "__main__":
    for name in sys.argv[2:] or PARTS:
        PARTS[name]()
