"""Baselines, debiasing and checkpoints."""

from typing import Any

import pandas as pd

from featureuse._base.errors import counted
from featureuse.analyses.baseline import BaselineResult
from featureuse.analyses.checkpoints import CheckpointsResult
from featureuse.analyses.comparison import ComparisonResult
from featureuse.analyses.debias import DebiasResult
from featureuse.analyses.drawing.discovery import gallery
from featureuse.analyses.result import draw
from featureuse.analyses.training import TrainingResult
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid, Offer
from featureuse.usage.names import Names, uncapitalised
from featureuse.usage.sentences import percent
from featureuse.usage.verdicts import USED


def _record(result: TrainingResult[Any]) -> list[Block]:
    counts = result.split["part"].value_counts()
    return [
        blocks.chart("Training curves", charts.curves(result.training_curves, "Epoch", "Loss", "Method")),
        blocks.note(
            f"It was trained on {counts['training']:,} images and validated on "
            f"{counts['validation']:,}; {counts['test']:,} are kept for testing. No group is in two of these. "
            f"{result.schedule}."
        ),
    ]


@draw.register
def _baseline(result: BaselineResult, names: Names) -> list[Block]:
    return [
        blocks.finding(f"On the validation images, its balanced accuracy is {result.balanced_accuracy:.1%}."),
        Offer("Add it to the study", result.models[0], primary=True),
        *_record(result),
    ]


@draw.register
def _debias(result: DebiasResult, names: Names) -> list[Block]:
    table = result.candidates
    original, best = table.iloc[0], table.set_index("Method").loc[result.methods[0]]
    figure = charts.curves(table, "Reliance", "Balanced accuracy", "Method", joined=False)
    several = len(result.methods) > 1
    return [
        blocks.finding(
            f"On the validation images, “{best.name}” {'does best. It ' if several else ''}takes the reliance from "
            f"{original['Reliance']:.2f} to {best['Reliance']:.2f}, and the worst group's accuracy from "
            f"{percent(original['Worst group'])} to {percent(best['Worst group'])}. The test images played no part "
            "in this."
        ),
        *([blocks.chart("Top left is best", figure.update_traces(marker_size=13))] if several else []),
        Grid("candidates", table),
        *(
            Offer(f"Add “{name}”", model, name == best.name)
            for name, model in zip(result.methods, result.models, strict=True)
        ),
        blocks.note(
            "Reliance is the strongest link of any score to the feature. A group is one label at one level of the "
            "feature."
        ),
        *_record(result),
    ]


@draw.register
def _comparison(result: ComparisonResult, names: Names) -> list[Block]:
    feature, decisions = names.within(result.options.feature), result.decisions.set_index("id")
    before, after = result.accuracy.to_dict("records")
    sides = dict(list(result.reliance.groupby("Model")))
    was, now = (sides[side] for side in ("Before", "After"))
    told = [f"{result.outcome.capitalize()}, judged on {len(decisions):,} images of lesions that the fix never saw."]
    if len(result.flips):
        first, second = result.flips.to_dict("records")
        told.append(
            f"Editing {feature} changed {percent(first['edit'])} of the decisions, and now changes "
            f"{percent(second['edit'])}; a harmless edit changes {percent(second['harmless'])}."
        )
    told += [
        f"{(now['verdict'] == USED).sum()} of {counted(len(now), 'score')} use it, against "
        f"{(was['verdict'] == USED).sum()} before. The strongest link went from {was['strength'].max():.2f} to "
        f"{now['strength'].max():.2f}.",
        f"Balanced accuracy went from {percent(before['Balanced accuracy'])} to {percent(after['Balanced accuracy'])}.",
    ]
    if pd.notna(before["Worst group"]):
        told.append(f"The worst group's went from {percent(before['Worst group'])} to {percent(after['Worst group'])}.")
    found = result.sensitivity
    rates = {
        "Class": found["class"].map(names.label),
        names.feature(result.options.feature) + " ": found["level"],
        "Images": found["images"],
        "Found before": found["Before"].map(percent),
        "Found after": found["After"].map(percent),
    }
    verdicts = result.verdicts_before_and_after
    named = verdicts.assign(Feature=verdicts["feature"].map(names.feature), Strength=verdicts["strength"])
    title = f"Every feature, in the score for {uncapitalised(names.label(result.options.target))}"
    shown: list[Block] = [
        blocks.finding(" ".join(told)),
        Grid("sensitivity-by-class", pd.DataFrame(rates)),
        blocks.chart(title, charts.bars(named, "Feature", "Strength", "prediction")),
    ]
    for word, images in (("right", result.newly_right), ("wrong", result.newly_wrong)):
        remarks = [
            f"Newly {word}: was {names.label(decisions['before'][one.id])}, now "
            f"{names.label(decisions['after'][one.id])}"
            for one in images
        ]
        shown += [gallery(images, names, remarks)] if images else []
    return shown


@draw.register
def _checkpoints(result: CheckpointsResult, names: Names) -> list[Block]:
    verdicts = result.verdicts_by_epoch
    verdicts = verdicts.assign(Feature=verdicts["feature"].map(names.feature), Strength=verdicts["strength"])
    first_use = verdicts[verdicts["verdict"] == USED].groupby("Feature", sort=False)["Epoch"].min()
    text = "No checkpoint shows evidence of using a feature."
    if len(first_use):
        uses = ", ".join(f"{title} at epoch {epoch}" for title, epoch in first_use.items())
        text = f"The “{names.label(result.options.target)}” score is first seen to use {uses}."
    figure = charts.curves(verdicts, "Epoch", "Strength", "Feature")
    for trace, (_, own) in zip(figure.data, verdicts.groupby("Feature", sort=False), strict=True):
        trace.marker.symbol = [trace.marker.symbol + ("" if verdict == USED else "-open") for verdict in own["verdict"]]
        trace.mode = "lines+markers"
    files = verdicts[["checkpoint", "Epoch"]].drop_duplicates().rename(columns={"checkpoint": "File"})
    return [
        blocks.finding(text),
        blocks.chart("Each feature's strength", figure),
        blocks.note("A filled marker is used, an open one is not. A file called “last” is put after the others."),
        Grid("epochs", files),
    ]
