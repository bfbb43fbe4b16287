"""Several models beside each other."""

from featureuse.analyses.agreement import AgreementResult
from featureuse.analyses.classes import ClassesResult
from featureuse.analyses.differences import DifferencesResult
from featureuse.analyses.resemblance import verdict_of
from featureuse.analyses.result import draw
from featureuse.analyses.robustness import RobustnessResult
from featureuse.data.scores import Score
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid
from featureuse.usage.names import Names, joined, uncapitalised

MOST_NAMED, MOST_DRAWN = 3, 10


@draw.register
def _differences(result: DifferencesResult, names: Names) -> list[Block]:
    table = result.differences.assign(Feature=result.differences["feature"].map(names.feature))
    first, second = (Score.of(column).model for column in (result.first, result.second))
    shown: list[Block] = []
    for column, model, more, less in (
        (result.first, first, "first", "second"),
        (result.second, second, "second", "first"),
    ):
        stronger = table[table["relies_more"] == column].sort_values("difference", key=abs, ascending=False)
        parts = [f"{row['Feature']} ({row[more]:.2f} against {row[less]:.2f})" for row in stronger.to_dict("records")]
        if len(parts) > MOST_NAMED + 1:
            parts[MOST_NAMED:] = [f"{len(parts) - MOST_NAMED} more features"]
        if parts:
            shown.append(blocks.finding(f"“{model}” relies more on {joined([*map(uncapitalised, parts)])}."))
    if not shown:
        shown.append(
            blocks.finding(f"Neither '{first}' nor '{second}' clearly relies more on any feature that it uses.")
        )
    largest = table.loc[table["difference"].abs().nlargest(MOST_DRAWN).index].sort_values("difference")
    figure = charts.intervals(largest, "Feature", "difference", f"← more in {first}      more in {second} →")
    return [
        *shown,
        blocks.chart(f"Difference in strength, for {names.label(result.options.target)}", figure),
        blocks.note(
            "The largest differences, on the rows that both have. The 95% intervals hold for all features at once."
        ),
    ]


@draw.register
def _agreement(result: AgreementResult, names: Names) -> list[Block]:
    if result.agreement.empty:
        return []
    return [
        blocks.note(
            "1 means that models with the same value of the tag use the same features, and 0 that they split evenly."
        ),
        Grid("agreement", result.agreement),
    ]


@draw.register
def _classes(result: ClassesResult, names: Names) -> list[Block]:
    if (counts := result.classes_using).empty:
        return []
    counts = counts.assign(classes=counts["used"].astype(str) + " of " + counts["tested"].astype(str))
    wide = counts.pivot_table("classes", "title", "model", aggfunc="first", sort=False)
    return [
        Grid("classes-using", wide.rename_axis(index="Feature", columns=None).reset_index()),
        blocks.note("Probabilities share one total, so a feature that enters one class can move them all."),
    ]


@draw.register
def _robustness(result: RobustnessResult, names: Names) -> list[Block]:
    shown: list[Block] = []
    if len(table := result.robustness):
        for axis, title in (("ε", "ε, the change's length in 1/255"), ("η", "η = ε / τ⁰")):
            if len(known := table.dropna(subset=axis)):
                figure = charts.curves(known, axis, "Fooled", "Attack").update_traces(line_shape="hv")
                shown.append(blocks.chart(f"Success against {title}", figure))
        note = "PGD and FGSM also run at a quarter and a half of their size. The shortest success counts."
        if table["η"].isna().any():
            note += " An attack shows against η once its model's τ⁰ is measured."
        shown.append(blocks.note(note))
    if len(runs := result.resemblance):
        points = runs.melt("Model", ["ℜ", "Chance", "Ceiling"], "line", "value").rename(columns={"value": "ℜ"})
        figure = charts.curves(
            points.replace({"line": {"ℜ": "Each run"}}), "Model", "ℜ", "line", joined=False, levels={"0": 0}
        )
        verdicts = "; ".join(f"{model}: {verdict_of(part)}" for model, part in runs.groupby("Model", sort=False))
        shown += [
            blocks.chart("ℜ of each model", figure),
            blocks.finding(
                "Above 0, the changes that fool a model look like the other class. Near chance or below it, the model "
                f"is fooled by patterns that mean nothing. The examples are, for {verdicts}."
            ),
        ]
    return shown
