"""Second opinions on a verdict."""

import numpy as np

from featureuse._base.errors import counted
from featureuse.analyses.intervention import EXPORTED, InterventionResult
from featureuse.analyses.result import draw
from featureuse.analyses.tcav import RANDOM, READABLE, TcavResult
from featureuse.explain.edits import EDITS
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid, Offer
from featureuse.study.edits import EDIT_TITLES
from featureuse.usage.names import Names, uncapitalised
from featureuse.usage.sentences import percent

# By how far the share of changed decisions exceeds that of a harmless edit.
EFFECTS = (
    (0.2, "So the effect is large."),
    (0.1, "So the effect is clear."),
    (0.03, "So the effect is small."),
    (-1, "So it does little or nothing to the decisions."),
)
MOST_TURNS = 8


@draw.register
def _tcav(result: TcavResult, names: Names) -> list[Block]:
    concept = f"{names.feature(result.options.feature)} {result.condition}"
    runs = result.tcav.assign(Concept=result.tcav["Concept"].where(result.tcav["Concept"] == RANDOM, concept))
    outcome = blocks.finding(
        f"Moving towards “{concept}” raises the “{names.label(result.options.target)}” output for {result.score:.0%} "
        f"of that class's images, against {result.random_score:.0%} for random concepts. The two "
        f"{'differ' if result.differs else 'do not clearly differ'} (p = {result.p_value:.2g})."
    )
    return [
        *([outcome] if result.accuracy >= READABLE else []),
        blocks.note(
            f"At the layer {result.layer}. TCAV does not hold the label fixed, so it also responds to features that "
            "merely go with the class."
        ),
        blocks.chart(
            "Each run's score", charts.curves(runs, "Concept", "TCAV score", joined=False, levels={"No effect": 0.5})
        ),
    ]


@draw.register
def _intervention(result: InterventionResult, names: Names) -> list[Block]:
    examples = [
        blocks.pictures(side, [caption] * len(side))
        for side, caption in zip(zip(*result.examples, strict=True), ("Before", "After"), strict=True)
    ]
    if result.exported:
        return [
            blocks.finding(
                f"{result.exported:,} images, the originals among them, are ready for '{result.model}' to score."
            ),
            blocks.note(
                "Fill in the column “score” of manifest.csv, or make any table with the file names and the scores. "
                "Then choose that table above."
            ),
            Offer("Download the images", result.folder / EXPORTED),
            *examples,
        ]
    options, curve, edit = result.options, result.change_by_strength, EDITS.get(result.options.edit)
    labels = result.flips_by_label
    flipped, harmless = (
        np.average(labels[name].fillna(0), weights=labels["images"]) for name in ("flipped", "harmless")
    )
    size = next(words for least, words in EFFECTS if flipped - harmless >= least)
    images = counted(labels["images"].sum(), "image")
    text = f"The edit changes {percent(flipped)} of the decisions of '{result.model}', on {images}"
    text += " taken evenly from the labels" * (len(labels) > 1)
    if labels["harmless"].notna().any():
        text += f", where a harmless edit of the same size changes {percent(harmless)}. {size}"
    else:
        text += "."
    if len(result.flips) and flipped - harmless >= EFFECTS[-2][0]:
        times = result.flips.set_index(["after", "before"]).iloc[:, -1].groupby(level=[0, 1]).sum()
        now = times.groupby(level=0).sum().idxmax()
        to, source = (uncapitalised(names.label(str(one))) for one in (now, times[now].idxmax()))
        text += f" Of {counted(times.sum(), 'change')}, {times[now].sum():,} are to {to}, most often from {source}."
    edited = curve[curve["strength"] != 0]
    strongest = edited.loc[edited["strength"].abs().idxmax()]
    at = f"At the strongest ({edit.unit}: {strongest['strength']:g}), its" if edit and len(edited) > 1 else "Its"
    shown: list[Block] = [
        blocks.finding(text),
        blocks.finding(
            f"The score for {uncapitalised(names.label(options.target))} moves by "
            f"{edited['absolute_change'].mean():.2f} on average, up or down. {at} mean change is "
            f"{strongest['change']:+.2f} (95% interval {strongest['low']:+.2f} to {strongest['high']:+.2f})."
        ),
        *examples,
    ]
    if options.feature and result.feature_before is not None and result.feature_after is not None:
        shown.append(
            blocks.note(
                f"Measured again, {names.within(options.feature)} went from {result.feature_before:.2g} to "
                f"{result.feature_after:.2g}."
            )
        )
    titles = {"flipped": EDIT_TITLES.get(options.edit, "The edit"), "harmless": "A harmless edit"}
    shares = labels.rename(columns=titles).melt("label", list(titles.values()), "Edit", "Decisions that change")
    bars = charts.bars(shares.assign(Label=shares["label"].map(names.label)), "Label", "Decisions that change", "Edit")
    shown.append(
        blocks.chart("Decisions that change, by true label", bars.update_yaxes(range=[0, 1], tickformat=".0%"))
    )
    if len(result.flips):
        turns = result.flips.head(MOST_TURNS).map(lambda cell: names.label(cell) if isinstance(cell, str) else cell)
        shown.append(
            Grid("commonest-flips", turns.set_axis(["True label", "Called", "After the edit", "Times"], axis=1))
        )
    if edit and len(edited) > 1:
        named = curve.rename(columns={"strength": edit.unit, "change": "Change in the score"})
        figure = charts.curves(named, edit.unit, "Change in the score")
        if result.each_image["score"].dropna().between(0, 1).all():  # one scale for every model
            figure.update_yaxes(range=[-1, 1])
        shown.append(blocks.chart("The change with the edit's strength", figure))
    return [*shown, blocks.note("An edited image can be unlike any real one, and the model may react to that instead.")]
