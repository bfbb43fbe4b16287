"""Attacks, τ⁰ and ℜ."""

import pandas as pd

from featureuse.adversarial.methods import ATTACKS
from featureuse.analyses.attack import IMAGES, AttackResult
from featureuse.analyses.resemblance import AXES, ResemblanceResult, RunDetails, verdict_of
from featureuse.analyses.result import draw
from featureuse.analyses.tau0 import Tau0Result
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Chart, Grid, Offer
from featureuse.figures.performance import confusion
from featureuse.usage.names import Names


def _levels(size: float) -> str:
    return f"{size:,.0f}" if size >= 10 else f"{size:.1f}" if size >= 0.1 else f"{size:.3f}"


@draw.register
def _attack(result: AttackResult, names: Names) -> list[Block]:
    each, options = result.each_image, result.options
    fooled = each[each["success"]]
    towards = f" to “{names.label(options.towards)}”" if options.towards else ""
    text = (
        f"{ATTACKS[options.method].title} turns the decision of '{result.model}'{towards} on {len(fooled):,} of "
        f"{len(each):,} correctly classified images."
    )
    if len(fooled):
        text += (
            f" On a scale from 0 to 255, no pixel moves by more than {_levels(fooled['largest_change'].max())}, and "
            "the "
            f"whole change has a median length of {_levels(fooled['length'].median())}."
        )
    shown: list[Block] = [
        blocks.finding(text),
        blocks.note(
            f"Of the PNGs to download, {each['success_as_png'].sum():,} fool it: a change that rounding to 8 bits "
            "would undo is lengthened there. exact.npy holds them as they were measured."
        ),
    ]
    for example in result.examples:
        row = each.iloc[example.row]
        captions = [
            f"{row['id']}: {names.label(row['before'])} {row['score_before']:.2f}",
            f"The change, x {example.magnified:.0f}",
            f"Result: {names.label(row['after'])} {row['score_after']:.2f}",
            *(f"{method} for {names.label(target)}" for method, target, _ in example.heatmaps),
        ]
        images = [example.before, example.change, example.after, *(heatmap for *_, heatmap in example.heatmaps)]
        shown.append(blocks.pictures(images, captions))
    if len(result.transfer):
        shown.append(Grid("transfer", result.transfer))
    return [*shown, Offer("Download the images", result.folder / IMAGES)]


@draw.register
def tau0(result: Tau0Result, names: Names, private: bool = True) -> list[Block]:
    captions = [f"{share:.0%}: {names.label(decision)}" for share, decision, _ in result.strip]
    return [
        blocks.finding(
            f"τ⁰ is {result.value:,.0f} ± {result.standard_error:,.0f} (standard error), for pixels from 0 to 255. On "
            f"average the decision changes {result.mean_blend:.0%} of the way to the other image."
        ),
        blocks.pictures([blend for *_, blend in result.strip], captions, len(captions), private),
        blocks.chart(
            "The estimate as pairs are added, with its 95% interval",
            charts.curves(result.tau0, "Pairs", "τ⁰", log_x=True),
        ),
    ]


@draw.register
def _resemblance(result: ResemblanceResult, names: Names) -> list[Block]:
    axis = AXES[result.options.sweep]
    return [
        *resemblance_findings(result.resemblance, axis),
        resemblance_chart(result.resemblance, axis),
        *run_details(result.last_run, names),
        blocks.note(
            f"F_A is {result.learner}, on {result.training_images:,} images; on clean ones it reaches "
            f"{result.clean_accuracy:.0%}. Targeted DeepFool with overshoot {result.options.overshoot:g}, unless that "
            f"is varied. Tested on {result.test_images:,} images of other lesions. The matrices and images are of the "
            "last run."
        ),
    ]


def resemblance_findings(runs: pd.DataFrame, axis: str) -> list[Block]:
    parts = [("", runs)] if axis == "Seed" else [(f"{axis} {value:.3g}: ", part) for value, part in runs.groupby(axis)]
    return [
        blocks.finding(
            f"{where}ℜ is {part['ℜ'].mean():+.2f} (chance {part['Chance'].mean():+.2f}, ceiling "
            f"{part['Ceiling'].mean():.2f}), above 0 in {(part['ℜ'] > 0).sum()} of {len(part)} runs. Verdict on the "
            f"examples: {verdict_of(part)}."
        )
        for where, part in parts
    ]


def resemblance_chart(runs: pd.DataFrame, axis: str) -> Chart:
    if runs[axis].nunique() < 6 and axis != "Seed":
        runs = runs.sort_values(axis).assign(**{axis: runs[axis].map("{:.3g}".format)})
    limits = runs.groupby(axis, as_index=False, sort=False)[["Ceiling", "Chance"]].mean()
    figure = charts.curves(limits.melt([axis], var_name="line", value_name="ℜ"), axis, "ℜ", "line", levels={"0": 0})
    figure.update_traces(mode="lines", line={"dash": "dash"})
    figure.add_scatter(x=runs[axis].to_list(), y=runs["ℜ"].to_list(), mode="markers", name="Each run")
    if axis == "Seed":
        figure.update_xaxes(dtick=1)
    return blocks.chart(f"ℜ against {axis.lower().replace('l2', 'the L2')}", figure)


def run_details(run: RunDetails, names: Names, private: bool = True) -> list[Block]:
    shown: list[Block] = [
        blocks.pictures([image for _, image in side], [f"{word}: {names.label(name)}" for name, _ in side], 6, private)
        for word, side in (("Clean", run.clean), ("Labelled", run.attacked))
    ]
    classes = list(map(names.label, run.classes))[: len(run.original)]
    for title, matrix in (("F_O, the original", run.original), ("F_A, trained on the examples", run.adversarial)):
        shown.append(blocks.chart(title, confusion(pd.DataFrame(matrix, classes, classes))))
    return shown
