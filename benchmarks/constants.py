"""Halves and doubles each constant that can affect false alarms, the gate or the drivers. Prints Markdown tables.

    python benchmarks/constants.py DATA [PART...]

DATA holds `ham10000`. Where a constant has a value that switches its rule off, that is tried too. Every variant meets
the same tables. Bold marks a broken promise.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit

import drivers
import featureuse
import gate
import tables
from featureuse._base.progress import silent
from featureuse.usage.matrix import measure
from featureuse.usage.question import Question, Rules

SIDE, TABLES = 30, 4  # scores, and as many features, of which each score uses one; tables of each design
RELYING, CLEAN = 3, 2  # models in each of the gate's ways
MOST_ALARMS = 0.016  # 1%, and three standard errors of so many cells
SHAPES = ["line", "step", "wave", "product", "spread", "missing"]
Figures = tuple[str, bool]  # in words, and whether the promises hold


@dataclass(frozen=True)
class Design:
    rows: int = 1000
    sizes: tuple[int, ...] = (1,)  # of the groups
    likeness: float = 0.9
    shares: tuple[float, float] | None = None  # of ones, where features and scores are 0/1
    covariates: int = 0
    curve: Callable[[np.ndarray], np.ndarray | float] = lambda z: 0
    slope: float = 0.13

    def p_values(self, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        patient = tables.patients(rng, self.sizes, self.rows)
        label = (tables.classes(rng, self.rows) if self.rows > 100 else rng.integers(2, size=self.rows))[patient]
        z = rng.normal(size=(self.covariates, self.rows))[:, patient]  # as an age is
        x, p = np.reshape([tables.clustered(rng, patient, self.likeness) for _ in range(2 * SIDE)], (2, SIDE, -1))
        x, p = x + self.curve(z), p + self.slope * x + self.curve(z)
        if self.shares:
            x, p = ((own > np.quantile(own, 1 - share)) * 1 for own, share in zip((x, p), self.shares, strict=True))
        parts = [pd.DataFrame(own.T).add_prefix(name) for name, own in {"p": expit(p), "x": x, "z": np.exp(z)}.items()]
        scores, features, adjusted = map(list, parts)
        table = pd.concat(parts, axis=1).assign(label=label, patient=patient)
        question = Question.checked(table, "label", scores, features, "patient", None, adjusted)
        return measure(question, Rules.checked(None, "combined", 0.01, "none", 0), silent, sizes=False).cells["p_value"]


SPARSE = [Design(), Design(shares=(0.02, 0.05), slope=0.5), Design(shares=(0.007, 0.4), slope=1)]
GROUPED = [
    Design(sizes=(1, 1, 2, 3, 5)),
    Design(96, (8,), slope=1.5),
    Design(160, (8,), 1, slope=1),
    Design(600, (20,), 0.6, slope=0.5),
    Design(sizes=(1,) * 300 + (400,), likeness=0.02),
    Design(400, (8,), 0.99, covariates=1, slope=0.7),
    Design(sizes=(1, 2, 3, 8), shares=(0.05, 0.05), slope=0.8),
    Design(16, (2,), slope=2),
]
ADJUSTED = [
    Design(covariates=1, curve=lambda z: 2 * z[0] ** 2 + 2 * np.sin(3 * z[0])),
    Design(covariates=1, curve=lambda z: 3 * np.exp(z[0] / 2)),
    Design(covariates=2, curve=lambda z: z[0] + z[1] + 0.7 * z[0] * z[1]),
    Design(covariates=5, curve=lambda z: z.sum(axis=0) / 2 + 0.5 * z[0] * z[1]),
]


def false_alarms(designs: list[Design]) -> Figures:
    p = np.array([[design.p_values(seed) for seed in range(TABLES)] for design in designs])
    planted = np.eye(SIDE, dtype=bool)
    worst, power = (p[..., ~planted] <= 0.01).mean(axis=(1, 2)).max(), (p[..., planted] <= 0.01).mean()
    return f"{worst:.1%}; {power:.2f}", worst <= MOST_ALARMS


def gated(relies: bool) -> list[featureuse.AuditResult]:
    names = [name for name in gate.WAYS if relies or name not in gate.UNSEEN]
    drawn = [gate.draw(name, seed, relies=relies) for name in names for seed in range(RELYING if relies else CLEAN)]
    return [featureuse.audit(table, label="label", predictions="p", features="x", **own) for table, own in drawn]


def passing(audits: Callable[[bool], list[featureuse.AuditResult]]) -> Figures:
    relying, clean = ([one.gate().outcome == "below tolerance" for one in audits(relies)] for relies in (True, False))
    return f"{sum(relying)}; {np.mean(clean):.0%}", not any(relying) and np.mean(clean) >= 0.8


@cache
def planted() -> list[tuple[featureuse.AuditResult, dict[str, list[str]]]]:
    whole, features = drivers.real_features(Path(sys.argv[1]))
    return [drivers.planted_audit(drivers.a_third(whole), features, shape) for shape in SHAPES]


def driving() -> Figures:
    found = pd.DataFrame(drivers.recovery(copy(result), causes) for result, causes in planted()).mean()
    named, false = found["causes named"], found["false drivers a score"]
    return f"{named:.0%}; {false:.2f}", named >= 0.9 and false <= 0.2


kept_audits = partial(passing, cache(gated))
PARTS: dict[str, tuple[str, list[tuple[Callable[[], Figures], dict[str, object]]]]] = {
    "tests": (
        "False alarms in the worst design; power",
        [
            (partial(false_alarms, SPARSE), {"independence.tails.CALIBRATED_FROM": np.inf}),
            (
                partial(false_alarms, GROUPED),
                {
                    "independence.products.MOST_GROWTH": np.inf,
                    "independence.bases.LEAST_ICC": 0,
                    "usage.obstacles.FEWEST_GROUPS": 0,
                    "usage.obstacles.FEWEST_FREE_ROWS": None,
                },
            ),
            (
                partial(false_alarms, ADJUSTED),
                {
                    "independence.covariates.SPLINE_WIDTH": None,
                    "independence.covariates.PAIR_WIDTH": None,
                    "independence.covariates.KNOT_SPREAD": 1,
                    "independence.interactions.FALSE_PAIRS": None,
                },
            ),
        ],
    ),
    "gate": (
        "Relying models that pass; clean ones",
        [
            (
                kept_audits,
                {
                    "usage.gate_evidence.SHIFT": None,
                    "usage.gate_evidence.DECISIVE": None,
                    "usage.gate_evidence.CASE_SHIFT": None,
                    "usage.gate_evidence.LARGE_SUBSET": 0,
                    "usage.gate_evidence.FALSE_ALARMS": None,
                    "usage.gate_evidence.FEWEST_IN_LEVEL": 0,
                    "usage.gate_evidence.SURE": None,
                    "independence.subsets.FINEST_BIN": None,
                    "independence.subsets.FEWEST_ROWS": 0,
                    "independence.subsets.FEWEST_IN_LABEL": None,
                    "usage.unseen.FEWEST_VARYING": None,
                    "usage.unseen.FEWEST_UNUSUAL": None,
                    "usage.unseen.FEWEST_LOST": 0,
                    "usage.unseen.CLEAR": None,
                },
            ),
            (partial(passing, gated), {"independence.bases.ROWS_PER_FUNCTION": None}),
        ],
    ),
    "drivers": (
        "Causes named; false drivers a score",
        [
            (
                driving,
                {
                    "independence.terms.KNOTS": None,
                    "independence.terms.OWN_SLOPES": 0,
                    "usage.drivers.STRONG": None,
                    "usage.drivers.RIVAL": 1,
                    "usage.drivers.SUSPECT": 0,
                    "usage.drivers.STAND_IN_FADED": np.inf,
                },
            )
        ],
    ),
}


@contextmanager
def changed(name: str, old: object, new: object) -> Iterator[None]:
    """Also where another module has imported it."""
    with ExitStack() as stack:
        for title, module in list(sys.modules.items()):
            if title.startswith("featureuse.") and vars(module).get(name) is old:
                stack.enter_context(patch.object(module, name, new))
        yield


def row(work: Callable[[], Figures], path: str, off: object, usual: Figures) -> str:
    module, _, name = path.rpartition(".")
    value = getattr(import_module(f"featureuse.{module}"), name)
    half = max(value // 2, 1) if isinstance(value, int) and value > 5 else value / 2
    cells = [usual]
    for variant in (half, 2 * value, off):
        with changed(name, value, variant):
            cells.append(("", True) if variant is None else work())
    return f"| `{name}` | {value:.3g} | " + " | ".join(text if holds else f"**{text}**" for text, holds in cells) + " |"


if __name__ == "__main__":
    warnings.simplefilter("ignore", featureuse.AuditWarning)
    for part in sys.argv[2:] or PARTS:
        title, suites = PARTS[part]
        print(f"\n| {title} | Value | As it is | Halved | Doubled | Off |\n" + "|---" * 6 + "|")
        for work, constants in suites:
            usual = work()
            for path, off in constants.items():
                print(row(work, path, off, usual), flush=True)
