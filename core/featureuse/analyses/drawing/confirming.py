"""Second opinions on a verdict."""

from featureuse.analyses.intervention import EXPORTED, InterventionResult
from featureuse.analyses.result import draw
from featureuse.analyses.tcav import RANDOM, READABLE, TcavResult
from featureuse.explain.edits import EDITS
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid, Offer
from featureuse.usage.names import Names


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
    curve, edit = result.change_by_strength, EDITS.get(result.options.edit)
    overall = curve.iloc[-1]
    title = (edit.title if edit else "Your edit") + (
        f" ({edit.unit}: {overall['strength']:g})" if edit and edit.unit else ""
    )
    moves = "raises" if overall["low"] > 0 else "lowers" if overall["high"] < 0 else "does not clearly move"
    shown: list[Block] = [
        blocks.finding(
            f"“{title}” {moves} the “{names.label(result.options.target)}” score of '{result.model}': "
            f"{overall['change']:+.3f} on average (95% interval {overall['low']:+.3f} to {overall['high']:+.3f}, "
            f"{overall['images']:,.0f} images)."
        ),
        blocks.note("An edited image can be unlike any real one, and the model may react to that instead."),
        *examples,
    ]
    if edit and edit.unit:
        named = curve.rename(columns={"strength": edit.unit, "change": "Change in the score"})
        shown.append(
            blocks.chart("The change with the edit's strength", charts.curves(named, edit.unit, "Change in the score"))
        )
    return [*shown, Grid("change-by-label", result.change_by_label)]
