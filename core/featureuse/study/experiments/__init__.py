"""The dissertation's experiments on generated or public data. Each shows the published result beside ours."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from featureuse._base.methods import Method, MethodTable

if TYPE_CHECKING:
    from featureuse.figures.blocks import Block
    from featureuse.study.analyses import options
    from featureuse.study.analyses.task import Task


@dataclass(frozen=True, kw_only=True)
class Experiment(Method):
    """Its code takes a `Task` and the options, and returns blocks."""

    digits: bool = False


def _experiment(name: str, title: str, description: str, code: str, digits: bool = False) -> Experiment:
    return Experiment(name=name, title=title, description=description, code=f"{__name__}.{code}", digits=digits)


EXPERIMENTS = MethodTable(
    "experiment",
    _experiment(
        "two-features",
        "Two features (Table 4.1)",
        "Both inputs give the class away, and each classifier reads only one.",
        "tables:two_features",
    ),
    _experiment(
        "football",
        "Football players (Tables 4.2 and 4.3)",
        "Weight and sprint time of twenty players, and a classifier for each.",
        "tables:football",
    ),
    _experiment(
        "patterns",
        "Squares and crosses (Table 4.4)",
        "A network with one filter. Which of three patterns does it use?",
        "small_images:patterns",
    ),
    _experiment(
        "estimators",
        "Four estimators (Table 4.10, Figure 4.12)",
        "Which use the mean of some noise, and which its spread? Saliency maps cannot tell.",
        "small_images:estimators",
    ),
    _experiment(
        "box",
        "The box (Table 3.2)",
        "Adversarial examples of a linear model resemble their target only with regularisation.",
        "linear:box",
    ),
    _experiment(
        "three-vs-seven",
        "Three against seven (Table 3.2)",
        "The same as the box, on handwritten digits.",
        "linear:three_vs_seven",
        True,
    ),
    _experiment(
        "tau-zero",
        "τ⁰ (Table 3.1, Figure 3.6)",
        "Measured in τ⁰, an attack's size does not depend on the data's scale or embedding.",
        "robustness:tau_zero",
        True,
    ),
    _experiment(
        "multimodality",
        "Multimodality (Figure 3.8)",
        "ℜ as several digits are merged into one class.",
        "robustness:multimodality",
        True,
    ),
    _experiment(
        "debiasing",
        "Debiasing (Tables 4.19 and 4.20)",
        "Every penalty and baseline, on shapes whose colour is tied to them.",
        "debiasing:compare",
    ),
)


def run(task: "Task", chosen: "options.Experiment") -> "list[Block]":
    return EXPERIMENTS.pick(chosen.name).load()(task, chosen)
