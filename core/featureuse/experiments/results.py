"""What the experiments return, and how it is drawn. In each result, `published` sets ours beside the dissertation's."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from featureuse.analyses.attacking.resemblance import RunDetails, resemblance_chart, resemblance_findings, run_details
from featureuse.analyses.attacking.tau0 import Tau0Result, tau0_blocks
from featureuse.analyses.result import Frame, Picture, Result, draw
from featureuse.data.names import Names
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid
from featureuse.usage.verdicts import NOT_TESTABLE, USED


class Replication(Result[Any]):
    published: Frame


class TableReplication(Replication):
    data: Frame


class Patterns(Replication):
    each_seed: Frame
    """The pattern nearest to each seed's filter, their cosine, and whether that pattern alone is called used."""
    examples: list[Picture]
    filters: list[Picture]


class Estimators(Replication):
    errors: Frame
    maps: dict[str, dict[str, Picture]]
    """By estimator and saliency method."""


class OnDigits(Result[Any]):
    digits: int = 0
    """Of MNIST; 0 for other data."""


class Regularisation(OnDigits):
    published: Frame
    resemblance: Frame
    last_runs: dict[float, RunDetails]
    """By L2 weight."""
    procedure: str


class Invariance(OnDigits):
    published: Frame
    forms: Frame
    success: Frame
    estimate: Tau0Result


class Multimodality(OnDigits):
    resemblance: Frame
    procedure: str


class Penalties(Result[Any]):
    published: Frame
    nearly_tied: Frame
    each_run: Frame
    examples: list[Picture]
    procedure: str


def _verdicts(table: pd.DataFrame) -> Iterator[Block]:
    tested = table[table["Our verdict"] != NOT_TESTABLE]
    agreeing = ((tested["Our verdict"] == USED) == tested["Published"].str.startswith(USED)).sum()
    untested = f", and {len(table) - len(tested)} more cannot be tested" if len(tested) < len(table) else ""
    yield blocks.finding(
        f"{agreeing} of {len(tested)} verdicts agree with the published ones{untested}. Given the label, "
        f"{(table['Our verdict'] == USED).sum()} cells are used; a plain test, which ignores it, flags "
        f"{(table['Plain test'] == USED).sum()}."
    )
    yield Grid("published", table)


def _credit(result: OnDigits) -> list[Block]:
    return [blocks.note(f"On {result.digits:,} digits of MNIST (LeCun, Cortes and Burges).")] if result.digits else []


@draw.register
def _tables(result: TableReplication, names: Names) -> Iterator[Block]:
    first, second, label = result.data.columns
    yield from _verdicts(result.published)
    yield blocks.chart("The data", charts.curves(result.data, first, second, label, joined=False))


@draw.register
def _patterns(result: Patterns, names: Names) -> Iterator[Block]:
    seeds = result.each_seed
    yield blocks.finding(
        f"From a random start, {seeds['As published'].sum()} of {len(seeds)} networks give the published verdicts: "
        "the horizontal stripe is used, and no other pattern. The task has other solutions, and a filter that "
        "is near that stripe can make a second pattern used as well."
    )
    yield Grid("each-seed", seeds)
    yield blocks.pictures(result.examples, ["A cross", "A square"], private=False)
    yield blocks.pictures(result.filters, [f"The filter of seed {seed}" for seed in seeds["Seed"]], 8, private=False)
    yield blocks.heading("The seed whose filter is nearest to the published one")
    yield from _verdicts(result.published)


@draw.register
def _estimators(result: Estimators, names: Names) -> Iterator[Block]:
    yield from _verdicts(result.published)
    yield blocks.note(
        "A linear estimate scatters more where the image does. Our test sees that change in spread; the "
        "published FCIT sees only changes in the mean."
    )
    yield Grid("errors", result.errors)
    yield blocks.heading("No saliency map shows whether the mean or the spread is used")
    for estimator, maps in result.maps.items():
        yield blocks.pictures(maps.values(), [f"{estimator}: {method}" for method in maps], private=False)
    yield blocks.note(
        "The oracle never looks at the image, so it has no map. Its score is the label, and cannot be tested."
    )


@draw.register
def _regularisation(result: Regularisation, names: Names) -> Iterator[Block]:
    yield from resemblance_findings(result.resemblance, "L2 weight")
    yield resemblance_chart(result.resemblance, "L2 weight")
    yield Grid("published", result.published)
    yield blocks.note(result.procedure)
    yield from _credit(result)
    for decay, run in result.last_runs.items():
        yield blocks.heading(f"With an L2 weight of {decay:g}")
        yield from run_details(run, names, private=False)


@draw.register
def _invariance(result: Invariance, names: Names) -> Iterator[Block]:
    yield from tau0_blocks(result.estimate, names, private=False)
    yield Grid("published", result.published)
    yield blocks.heading("The same digits in three forms, each with a network of its own")
    for axis in ("ε", "η"):
        yield blocks.chart(f"DeepFool's success against {axis}", charts.curves(result.success, axis, "Fooled", "Data"))
    yield Grid("forms", result.forms)
    yield from _credit(result)


@draw.register
def _multimodality(result: Multimodality, names: Names) -> Iterator[Block]:
    runs = result.resemblance
    by_modality, by_ceiling = (runs["ℜ"].corr(other) ** 2 for other in (1 / runs["Modality"], runs["Ceiling"]))
    means = runs.groupby("Modality", as_index=False)[["F_O accuracy", "F_A accuracy"]].mean()
    accuracies = means.melt("Modality", var_name="Model", value_name="Accuracy")
    yield blocks.finding(
        f"1 / modality explains {by_modality:.0%} of ℜ's variation (published: 97%), and the ceiling alone "
        f"{by_ceiling:.0%}. At modality 5, F_A's accuracy is {means['F_A accuracy'].iloc[-1]:.2f} (published: "
        f"0.6); at 1 it is {means['F_A accuracy'].iloc[0]:.2f}."
    )
    yield resemblance_chart(runs, "Modality")
    yield blocks.chart("Accuracy on clean digits", charts.curves(accuracies, "Modality", "Accuracy", "Model"))
    yield blocks.note(result.procedure)
    yield from _credit(result)


@draw.register
def _penalties(result: Penalties, names: Names) -> Iterator[Block]:
    table = result.nearly_tied.set_index("Method")
    baseline, conditional, tuned = (
        table.loc[name] for name in ("Baseline", "Conditional HSIC", "Unconditional HSIC, tuned")
    )
    runs = result.each_run[result.each_run["Variant"] == "95%"]
    means = runs.groupby(["Setup", "Method"], as_index=False, sort=False)["Accuracy"].mean()
    figure = charts.bars(means, "Method", "Accuracy", "Setup", levels={"Ceiling": 0.9})
    yield blocks.finding(
        "With the colour right 95% of the time and the shape 90%, accuracy on unbiased data goes from "
        f"{baseline['Accuracy I']:.2f} to {conditional['Accuracy I']:.2f} with conditional HSIC. The ceiling is "
        f"0.90. An unconditional penalty, tuned and started late, reaches {tuned['Accuracy I']:.2f}. It leaves a "
        f"correlation with the colour of {tuned['Correlation I']:.2f}, against {conditional['Correlation I']:.2f}."
    )
    yield blocks.pictures(result.examples, private=False)
    yield blocks.chart("The 95% variant", figure.update_layout(height=440))
    yield Grid("nearly-tied", result.nearly_tied)
    yield blocks.heading("Fully tied, as published")
    yield Grid("published", result.published)
    yield blocks.note(result.procedure)
