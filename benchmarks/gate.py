"""How often the gate passes a model that plainly relies on a feature, and how often it passes a clean one.

    python benchmarks/gate.py [WAY ...] [--models 1000] [--seed 0]

Each way of relying draws its rows, shares and effect size anew for every model. "Plainly" means a strength of twice the
tolerance or more, or a change of at least one deviation of the score in 25 rows or more. The clean model gets the same
table without the effect. Prints a Markdown table, and the seed of each wrong pass.
"""

import argparse
import warnings
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

import featureuse
import tables

ROWS = (6000, 12_000, 24_000)


@dataclass
class Case:
    """A feature, and what relying on it does to the score. The score's own noise has a deviation of 1."""

    label: np.ndarray
    x: np.ndarray
    shift: np.ndarray | float = 0.0
    scale: np.ndarray | float = 1.0
    noise: np.ndarray | None = None
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    output: Callable[[np.ndarray], np.ndarray] = expit  # from the logit to the score that is audited


Way = Callable[[Generator, int], Case]
WAYS: dict[str, Way] = {}
UNSEEN = ("level without scores", "constant in a label")  # the rows cannot clear a clean model either


def way(make: Way) -> Way:
    WAYS[make.__name__.replace("_", " ")] = make
    return make


def _labels(rng: Generator, n: int) -> np.ndarray:
    return tables.classes(rng, n) if rng.random() < 0.5 else rng.integers(2, size=n)


def _sized(rng: Generator, effect: np.ndarray) -> np.ndarray:
    """Scaled to a strength of 0.2 to 0.6."""
    return effect / effect.std() * rng.uniform(0.21, 0.75) * rng.choice([-1, 1])


def _large(rng: Generator) -> float:
    return rng.uniform(1, 4) * rng.choice([-1, 1])


def _few(rng: Generator, n: int) -> np.ndarray:
    return rng.permutation(n) < rng.integers(25, 100)


def _signs(rng: Generator, codes: np.ndarray) -> np.ndarray:
    """+1 for half of the codes, and −1 for the others."""
    return (rng.permutation(codes.max() + 1) % 2 * 2 - 1)[codes]


def _feature(rng: Generator, n: int) -> np.ndarray:
    return rng.normal(size=n) if rng.random() < 0.5 else rng.integers(2, size=n)


def _age(rng: Generator, n: int) -> np.ndarray:
    return rng.uniform(20, 80, n)


@way
def shift(rng: Generator, n: int) -> Case:
    x = (rng.random(n) < rng.uniform(0.05, 0.5)) * 1
    return Case(_labels(rng, n), x, _sized(rng, x))


@way
def curve(rng: Generator, n: int) -> Case:
    x = rng.normal(size=n)
    return Case(_labels(rng, n), np.exp(x), _sized(rng, np.polynomial.hermite_e.hermeval(x, [0, *rng.normal(size=2)])))


@way
def wave(rng: Generator, n: int) -> Case:
    x = rng.random(n)
    return Case(_labels(rng, n), x, _sized(rng, np.sin(2 * np.pi * (rng.uniform(2, 30) * x + rng.random()))))


@way
def narrow_band(rng: Generator, n: int) -> Case:
    x, start = rng.permutation(n), rng.integers(n - 100)
    return Case(_labels(rng, n), x / n, _large(rng) * ((start <= x) & (x < start + rng.integers(25, 100))))


@way
def threshold_in_a_tail(rng: Generator, n: int) -> Case:
    x = rng.normal(size=n)
    return Case(_labels(rng, n), x * rng.choice([-1, 1]), _large(rng) * (x >= np.sort(x)[-rng.integers(25, 100)]))


@way
def angle(rng: Generator, n: int) -> Case:
    x = rng.uniform(0, 360, n)
    effect = np.cos(rng.integers(1, 9) * np.radians(x) + rng.uniform(0, 6))
    return Case(_labels(rng, n), x, _sized(rng, effect), options={"kinds": {"x": "angle"}})


@way
def spread(rng: Generator, n: int) -> Case:
    x = _feature(rng, n)
    return Case(_labels(rng, n), x, scale=np.exp(rng.uniform(0.3, 0.7) * (x - x.mean()) / x.std()))


@way
def hard_decisions(rng: Generator, n: int) -> Case:
    x = _feature(rng, n)
    return Case(rng.integers(2, size=n), x, 2 * _sized(rng, x - x.mean()), output=lambda logit: (logit > 0) * 1)


@way
def opposite_in_the_labels(rng: Generator, n: int) -> Case:
    label, x = _labels(rng, n), _feature(rng, n)
    return Case(label, x, _sized(rng, (x - x.mean()) * _signs(rng, label)))


@way
def opposite_in_100_labels(rng: Generator, n: int) -> Case:
    label, x = rng.integers(100, size=n), _feature(rng, n)
    return Case(label, x, _sized(rng, (x - x.mean()) * _signs(rng, label)), options={"kinds": {"label": "category"}})


@way
def opposite_in_labels_coded_as_numbers(rng: Generator, n: int) -> Case:
    label, x = rng.integers(rng.integers(15, 80), size=n), _feature(rng, n)
    return Case(label, x, _sized(rng, (x - x.mean()) * _signs(rng, label)))


@way
def in_one_small_label(rng: Generator, n: int) -> Case:
    label, x = np.where(rng.permutation(n) < rng.integers(60, 300), 2, rng.integers(2, size=n)), _feature(rng, n)
    return Case(label, x, _large(rng) * x / x.std() * (label == 2))


@way
def cancels_along_a_continuous_label(rng: Generator, n: int) -> Case:
    age, x = _age(rng, n), _feature(rng, n)
    turning = np.cos(rng.integers(1, 9) * np.pi * (age - 20) / 60)
    return Case(age, x, _sized(rng, (x - x.mean()) * turning))


@way
def in_a_band_of_a_continuous_label(rng: Generator, n: int) -> Case:
    age, x, start = _age(rng, n), _feature(rng, n), rng.uniform(20, 77)
    return Case(age, x, _large(rng) * (x - x.mean()) / x.std() * ((start < age) & (age < start + 3)))


@way
def cancels_along_a_covariate(rng: Generator, n: int) -> Case:
    z, x = rng.normal(size=n), _feature(rng, n)
    effect = (x - x.mean()) * [z, z**2 - 1, np.sign(z), np.sin(3 * z)][rng.integers(4)]
    return Case(_labels(rng, n), x, _sized(rng, effect), columns={"z": z}, options=tables.ADJUSTED)


@way
def cancels_between_adjusted_sites(rng: Generator, n: int) -> Case:
    z, x = rng.integers(rng.integers(2, 80), size=n), _feature(rng, n)
    effect = _sized(rng, (x - x.mean()) * _signs(rng, z))
    return Case(rng.integers(2, size=n), x, effect, columns={"z": 101 + z}, options=tables.ADJUSTED)


@way
def cancels_along_two_covariates(rng: Generator, n: int) -> Case:
    z, w, x = rng.normal(size=n), rng.integers(2, size=n), _feature(rng, n)
    effect = _sized(rng, (x - x.mean()) * z * (2 * w - 1))
    return Case(rng.integers(2, size=n), x, effect, columns={"z": z, "w": w}, options={"adjust_for": ["z", "w"]})


@way
def one_site_coded_as_a_number(rng: Generator, n: int) -> Case:
    x = rng.integers(sites := rng.integers(13, 120), size=n)
    return Case(_labels(rng, n), 101 + x, _large(rng) * (x == rng.integers(sites)))


@way
def all_sites_coded_as_numbers(rng: Generator, n: int) -> Case:
    x = rng.integers(rng.integers(13, 400), size=n)
    return Case(_labels(rng, n), 101 + x, _sized(rng, _signs(rng, x)))


@way
def rare_patch(rng: Generator, n: int) -> Case:
    has_patch = _few(rng, n)
    return Case(_labels(rng, n), has_patch * rng.choice([1, rng.random()]), _large(rng) * has_patch)


@way
def rare_level(rng: Generator, n: int) -> Case:
    x = np.where(_few(rng, n), "rare", rng.choice(list("abcdef"), n))
    return Case(_labels(rng, n), x, _large(rng) * (x == "rare"))


@way
def rare_level_that_scatters_the_score(rng: Generator, n: int) -> Case:
    x = np.where(_few(rng, n), "rare", rng.choice(list("abc"), n))
    return Case(_labels(rng, n), x, _large(rng) * 2 * (x == "rare") * rng.choice([-1, 1], n))


@way
def rare_level_that_fixes_the_score(rng: Generator, n: int) -> Case:
    """Whatever the label, the score is the one between the labels."""
    label, x = rng.integers(2, size=n), np.where(_few(rng, n), "rare", rng.choice(list("abc"), n))
    return Case(label, x, (x == "rare") * (1 - 2.0 * label), scale=1.0 * (x != "rare"))


@way
def blank_where_absent(rng: Generator, n: int) -> Case:
    present = rng.random(n) < rng.uniform(0.5, 0.99)
    return Case(_labels(rng, n), np.where(present, rng.uniform(1, 5, n), np.nan), _large(rng) * present)


@way
def blank_where_the_score_scatters(rng: Generator, n: int) -> Case:
    present = rng.random(n) < rng.uniform(0.5, 0.9)
    x = np.where(present, rng.uniform(1, 5, n), np.nan)
    return Case(_labels(rng, n), x, scale=np.where(present, 1, rng.uniform(2, 4)))


@way
def blank_and_cancels_along_a_continuous_label(rng: Generator, n: int) -> Case:
    age, present = _age(rng, n), rng.random(n) < rng.uniform(0.5, 0.9)
    x = np.where(present, rng.uniform(1, 5, n), np.nan)
    return Case(age, x, _sized(rng, (present - present.mean()) * (age - 50)))


@way
def level_without_scores(rng: Generator, n: int) -> Case:
    x = rng.choice(list("abcd"), n, p=[0.4, 0.3, 0.28, 0.02])
    return Case(_labels(rng, n), x, _large(rng) * (x == "d"), output=lambda logit: np.where(x == "d", np.nan, logit))


@way
def constant_in_a_label(rng: Generator, n: int) -> Case:
    label = _labels(rng, n)
    x = np.where(label == 1, 1, rng.integers(2, size=n))
    return Case(label, x, _large(rng) * x * (label == 1))


@way
def between_patients(rng: Generator, n: int) -> Case:
    patient = tables.patients(rng, [1, 2, 5], n)
    x, noise = _feature(rng, n)[patient], tables.clustered(rng, patient, 0.7)
    return Case(_labels(rng, n)[patient], x, _sized(rng, x), 1.0, noise, {"patient": patient}, tables.GROUPED)


@way
def within_patients(rng: Generator, n: int) -> Case:
    """Patients with more of the feature score lower, and yet each one's rows with more of it score higher."""
    patient = np.arange(n) // 4
    own, shared = rng.normal(size=n), rng.normal(size=n)[patient]
    effect, noise = _sized(rng, own - shared), tables.clustered(rng, patient, 0.5)
    return Case(_labels(rng, n)[patient], own + shared, 2 * effect, 1.0, noise, {"patient": patient}, tables.GROUPED)


def draw(name: str, seed: int, *, relies: bool = True) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A table with the columns `label`, `x` and `p`, and the other arguments that audit it."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
    case = WAYS[name](rng, n := rng.choice(ROWS))
    noise = rng.normal(size=n) if case.noise is None else case.noise
    signal = (case.label - 50) / 10 if case.label.dtype.kind == "f" else 2 * (case.label % 2) - 1
    logit = signal + (case.scale * noise + case.shift if relies else noise)
    return pd.DataFrame({"label": case.label, "x": case.x, "p": case.output(logit), **case.columns}), case.options


def outcome(name: str, seed: int, *, relies: bool = True) -> str:
    table, options = draw(name, seed, relies=relies)
    with warnings.catch_warnings(action="ignore", category=featureuse.AuditWarning):
        return featureuse.audit(table, label="label", predictions="p", features="x", **options).gate().outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ways", nargs="*", help="by default, all")
    parser.add_argument("--models", type=int, default=1000, help="at least this many that rely; a third as many clean")
    parser.add_argument("--seed", type=int, default=0, help="the first model's, in each way")
    arguments = parser.parse_args()
    names = arguments.ways or list(WAYS)
    seeds = range(arguments.seed, arguments.seed - (-arguments.models // len(names)))
    relying_total: Counter[str] = Counter()
    clean_total: Counter[str] = Counter()
    print("| Way | Relying: passed | Undecided | Failed | Clean: passed | Undecided | Failed |\n" + "|---" * 7 + "|")

    def row(name: str, *counts: Counter[str]) -> None:
        cells = [count[key] for count in counts for key in ("below tolerance", "undecided", "beyond tolerance")]
        print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)

    for name in names:
        relying = {seed: outcome(name, seed) for seed in seeds}
        clean = Counter(outcome(name, seed, relies=False) for seed in seeds[::3] if name not in UNSEEN)
        passed = [seed for seed in seeds if relying[seed] == "below tolerance"]
        row(f"{name}, passing at seeds {passed}" if passed else name, Counter(relying.values()), clean)
        relying_total.update(relying.values())
        clean_total.update(clean)
    row("All", relying_total, clean_total)


if __name__ == "__main__":
    main()
