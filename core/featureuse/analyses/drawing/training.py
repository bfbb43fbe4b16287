"""Baselines, debiasing and checkpoints."""

from typing import Any

from featureuse.analyses.baseline import BaselineResult
from featureuse.analyses.checkpoints import CheckpointsResult
from featureuse.analyses.comparison import ComparisonResult
from featureuse.analyses.debias import DebiasResult
from featureuse.analyses.drawing.discovery import gallery
from featureuse.analyses.result import draw
from featureuse.analyses.training import TrainingResult
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid, Offer
from featureuse.usage.names import Names
from featureuse.usage.verdicts import USED


def _record(result: TrainingResult[Any]) -> list[Block]:
    counts = result.split["part"].value_counts()
    return [
        blocks.chart("Training curves", charts.curves(result.training_curves, "Epoch", "Cross-entropy", "Method")),
        blocks.note(
            f"The {result.options.part} was trained on {counts['training']:,} images and validated on "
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
    return [
        blocks.finding(
            f"“{best.name}” does best on the validation rows: reliance goes from {original['Reliance']:.2f} to "
            f"{best['Reliance']:.2f}, and balanced accuracy from {original['Balanced accuracy']:.1%} to "
            f"{best['Balanced accuracy']:.1%}. The test rows stay untouched until you add a model."
        ),
        blocks.chart("Top left is best", figure.update_traces(marker_size=13)),
        Grid("candidates", table),
        *(
            Offer(f"Add “{name}”", model, name == best.name)
            for name, model in zip(result.methods, result.models, strict=True)
        ),
        blocks.note(
            f"Reliance is the strength of the “{names.label(result.options.target)}” score's link to the feature. A "
            "group is one label at one level of the feature."
        ),
        *_record(result),
    ]


@draw.register
def _comparison(result: ComparisonResult, names: Names) -> list[Block]:
    verdicts, options, decisions = result.verdicts_before_and_after, result.options, result.decisions.set_index("id")
    was, now = verdicts[verdicts["feature"] == options.feature].to_dict("records")
    before, after = result.accuracy.to_dict("records")
    named = verdicts.assign(Feature=verdicts["feature"].map(names.feature), Strength=verdicts["strength"])
    shown: list[Block] = [
        blocks.finding(
            f"On {len(decisions):,} test images, the link between the “{names.label(options.target)}” score and "
            f"“{names.feature(options.feature)}” went from {was['strength']:.2f} ({was['verdict']}) to "
            f"{now['strength']:.2f} ({now['verdict']}). Balanced accuracy went from {before['Balanced accuracy']:.1%} "
            f"to {after['Balanced accuracy']:.1%}, and the worst group's from {before['Worst group']:.1%} to "
            f"{after['Worst group']:.1%}."
        ),
        blocks.chart("Every feature", charts.bars(named, "Feature", "Strength", "prediction")),
        Grid("accuracy", result.accuracy),
    ]
    for title, images in (("Newly right", result.newly_right), ("Newly wrong", result.newly_wrong)):
        remarks = [f"Was {decisions['before'][image.id]}, now {decisions['after'][image.id]}" for image in images]
        shown += [blocks.heading(title), gallery(images, names, remarks)] if images else []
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
