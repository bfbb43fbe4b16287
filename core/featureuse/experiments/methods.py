"""The table of experiments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from featureuse._base.lazy import LazyModule
from featureuse._base.methods import Method, MethodTable
from featureuse.analyses.result import Result
from featureuse.experiments import results
from featureuse.experiments.setup import Setup

if TYPE_CHECKING:
    from featureuse.experiments import debiasing, linear, robustness, small_images, tables
else:
    debiasing, linear, robustness, small_images, tables = (
        LazyModule(f"featureuse.experiments.{name}")
        for name in ("debiasing", "linear", "robustness", "small_images", "tables")
    )


@dataclass(frozen=True, kw_only=True)
class Experiment(Method[Callable[[Setup], Result[Any]]]):
    result: type[Result[Any]]
    digits: bool = False


EXPERIMENTS = MethodTable(
    "experiment",
    Experiment(
        name="two-features",
        title="Two features (Table 4.1)",
        description="Both inputs give the class away, and each classifier reads only one.",
        load=lambda: tables.two_features,
        result=results.TableReplication,
    ),
    Experiment(
        name="football",
        title="Football players (Tables 4.2 and 4.3)",
        description="Weight and sprint time of twenty players, and a classifier for each.",
        load=lambda: tables.football,
        result=results.TableReplication,
    ),
    Experiment(
        name="patterns",
        title="Squares and crosses (Table 4.4)",
        description="A network with one filter. Which of three patterns does it use?",
        load=lambda: small_images.patterns,
        result=results.Patterns,
    ),
    Experiment(
        name="estimators",
        title="Four estimators (Table 4.10, Figure 4.12)",
        description="Which use the mean of some noise, and which its spread? Saliency maps cannot tell.",
        load=lambda: small_images.estimators,
        result=results.Estimators,
    ),
    Experiment(
        name="box",
        title="The box (Table 3.2)",
        description="From one start and overshoot, regularisation makes a linear model's attacks resemble the target.",
        load=lambda: linear.box,
        result=results.Regularisation,
    ),
    Experiment(
        name="three-vs-seven",
        title="Three against seven (Table 3.2)",
        description="The same as the box, on handwritten digits.",
        load=lambda: linear.three_vs_seven,
        result=results.Regularisation,
        digits=True,
    ),
    Experiment(
        name="tau-zero",
        title="τ⁰ (Table 3.1, Figure 3.6)",
        description="Measured in τ⁰, an attack's size does not depend on the data's scale or embedding.",
        load=lambda: robustness.tau_zero,
        result=results.Invariance,
        digits=True,
    ),
    Experiment(
        name="multimodality",
        title="Multimodality (Figure 3.8)",
        description="ℜ as several digits are merged into one class.",
        load=lambda: robustness.multimodality,
        result=results.Multimodality,
        digits=True,
    ),
    Experiment(
        name="debiasing",
        title="Debiasing (Tables 4.19 and 4.20)",
        description="Every penalty and baseline, on shapes whose colour is tied to them.",
        load=lambda: debiasing.compare,
        result=results.Penalties,
    ),
)
