"""Changing one thing in each image, and measuring what that does to the score."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from pydantic import Field

from featureuse._base.arrays import Bools, Floats, Ints, Pixels
from featureuse._base.errors import InputError, counted, listing
from featureuse._base.files import replacing, write_bytes
from featureuse.analyses.confirming import flips
from featureuse.analyses.confirming.edit_choice import OWN_PAIRS, edit_title
from featureuse.analyses.confirming.editor import Editor
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfClass
from featureuse.analyses.result import Frame, Picture, Result, draw
from featureuse.analyses.task import Task
from featureuse.data import folders
from featureuse.data.cells import spell
from featureuse.data.export import csv_bytes
from featureuse.data.ids import match_ids, require_unique
from featureuse.data.images import Unreadable, read_image
from featureuse.data.kinds import numbers_of
from featureuse.data.names import Names, uncapitalised
from featureuse.data.scores import matching_label
from featureuse.data.tables import read_table
from featureuse.explain.edits import EDITS, Edit
from featureuse.explain.effects import mean_change
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block, Grid, Offer
from featureuse.usage.sentences import percent

EXPORTED = "edited"  # the folder of images for a closed model, within that of the result
SHOWN, MEASURED = 6, 40
LEAST_MOVE = 0.1  # of the feature's range from its 5th to its 95th percentile
# By how far the share of changed decisions exceeds that of a harmless edit.
EFFECTS = (
    (0.2, "So the effect is large."),
    (0.1, "So the effect is clear."),
    (0.03, "So there is an effect."),
)
SLIGHT, UNSURE = (
    "So it does little or nothing to the decisions.",
    "The images are too few to tell how large the effect is.",
)
MOST_TURNS = 8


class InterventionOptions(OfClass):
    edit: str = Field("paste_patch", title="Edit")
    feature: str | None = Field(None, title="Feature", description="The one that the edit is to move.")
    images: int = Field(100, ge=2, le=5000, title="Images")
    folder: str | None = Field(None, title="Folder of edited images", description="Each is named after its original.")
    scores: str | None = Field(None, title="The model's scores for the exported images")


class InterventionResult(Result[InterventionOptions]):
    flips_by_label: Frame
    """The share of each `label`'s edited images whose decision `flipped`, and that for a `harmless` edit."""
    flips: Frame
    """How many decisions went from what `before` to what `after`."""
    change_by_strength: Frame
    change_by_label: Frame
    each_image: Frame
    class_scores: Frame
    """For each row of `each_image`, the score of every class. Flips are counted from them, at the present decision."""
    counted_at: str = ""
    top_class_flipped: float | None = None
    """Of several classes, the share of edited images whose highest score is another class's."""
    examples: list[tuple[Picture, Picture]]
    feature_before: float | None = None
    feature_after: float | None = None
    """Measured again in the edited images, at the last strength."""
    exported: int = 0
    """The images that wait for a closed model's scores."""


def run(task: Task, options: InterventionOptions) -> InterventionResult:
    task.output(options.target)
    records, remeasured = list[tuple[Any, ...]](), list[Floats]()
    shown: list[tuple[Image.Image, ...]] = []

    def edited() -> Iterator[tuple[int, dict[float, Pixels]]]:
        editor = Editor(task, EDITS.pick(options.edit), options.feature)
        for row, sample, versions in editor.versions(_balanced(task, editor.rows), options.images):
            if len(remeasured) < MEASURED:
                remeasured.append(editor.measured(row, sample, [versions[0], versions[max(versions, key=abs)]]))
            yield row, versions

    def images() -> Iterator[Pixels]:
        for row, versions in _pairs(task, options) if options.edit == OWN_PAIRS else edited():
            if len(shown) < SHOWN:
                pair = versions[0], versions[max(versions, key=abs)]
                shown.append(tuple(ImageOps.contain(Image.fromarray(pixels), (240, 240)) for pixels in pair))
            for strength, harmless, pixels in flips.with_controls(versions):
                name = f"{options.edit}-{row}-{strength:g}{'-harmless' if harmless else ''}.png"
                records.append(
                    (name, row, task.files["id"][row], task.state.dataset.label_text[row], strength, harmless)
                )
                yield pixels

    runs, exported = task.state.settings.can_run(task.model), task.folder / EXPORTED
    scored = flips.scored(task, [task.model], images()) if runs else []
    if not runs:
        shutil.rmtree(exported, ignore_errors=True)
        for pixels in images():
            with replacing(exported / records[-1][0]) as temporary:
                Image.fromarray(pixels).save(temporary, "PNG", compress_level=1)
    if not records:
        raise InputError("This edit could be made in none of the images: it found nothing to work on. Choose another.")
    each = pd.DataFrame(records, columns=["file", "row", "id", "label", "strength", "harmless"])
    if not runs:
        write_bytes(exported / "manifest.csv", csv_bytes(each[["file", "id", "strength"]].assign(score=None)))
        if options.scores is None:
            return InterventionResult.model_validate({"examples": shown, "exported": len(each)})
    scores = scored[0] if runs else _imported(task, options, each["file"])
    each["score"] = scores[options.target]
    fields = _effects(task, each) | _check(task, options, remeasured)
    return InterventionResult(
        each_image=each.drop(columns=["row", "file"]), class_scores=scores, examples=shown, **fields
    )


def count(task: Task, options: InterventionOptions, result: InterventionResult) -> dict[str, Any]:
    if result.exported:
        return {}
    each, scores = result.each_image, result.class_scores.astype(float)
    taken = flips.decision_for(task.state, task.model, options.target, scores.columns)
    turned = flips.flips(each, flips.called(taken, task.model.name, scores))
    edits, curve = turned[~turned["harmless"]], result.change_by_strength
    by_label = edits.groupby("label").agg(images=("id", "nunique"), flipped=("flipped", "mean"))
    by_label["harmless"] = turned[turned["harmless"]].groupby("label")["flipped"].mean()
    several = scores.shape[1] == len(task.model.classes) > 2 and not taken.rule.model.findings
    top = flips.flips(each, scores.dropna().idxmax(axis=1).reindex(scores.index)) if several else None
    return {
        "flips_by_label": by_label.assign(threshold=taken.rule.threshold).reset_index(),
        "flips": edits[edits["flipped"]].value_counts(["label", "before", "after"]).reset_index(),
        "change_by_strength": curve.assign(flipped=curve["strength"].map(edits.groupby("strength")["flipped"].mean())),
        "counted_at": f"{flips.in_words(taken)}, from a score of {spell(taken.rule.threshold)}",
        "top_class_flipped": None if top is None else float(top["flipped"][~top["harmless"]].mean()),
    }


def _balanced(task: Task, among: Bools | None) -> Ints:
    """By turns from each label, or a common one would hide what happens to the rare ones."""
    rows = task.rows(len(task.files), among)
    turns = pd.Series(rows).groupby(task.state.dataset.labels.codes[rows]).cumcount()
    return rows[turns.argsort(kind="stable")]


def _effects(task: Task, each: pd.DataFrame) -> dict[str, Any]:
    real, groups, labels = each[~each["harmless"]], task.state.groups, task.state.dataset.label_text
    wide = real.pivot(index="row", columns="strength", values="score").loc[real["row"].unique()]
    changes, most = wide.sub(wide[0], axis=0), 1 if each["score"].dropna().between(0, 1).all() else np.inf
    curve = pd.DataFrame({"strength": strength, **mean_change(changes[strength], groups, most)} for strength in changes)
    strongest = max(changes, key=abs)
    if changes[strongest].count() < 2:
        raise InputError("Fewer than two images have a score both before and after the edit. Add more.")
    return {
        "change_by_strength": curve,
        "change_by_label": pd.DataFrame(
            {"label": label, **mean_change(values, groups, most)}
            for label, values in changes[strongest].groupby(labels[changes.index])
        ),
    }


def _check(task: Task, options: InterventionOptions, remeasured: list[Floats]) -> dict[str, Any]:
    """Whether the edit did move the feature."""
    if options.feature is None or (values := pd.DataFrame(remeasured).dropna()).empty:
        return {}
    spread = np.ptp(np.nanquantile(task.state.column(options.feature).values, [0.05, 0.95]))
    moved = (values[1] - values[0]).abs().mean() > LEAST_MOVE * spread
    idle = f"The edit hardly changed “{task.state.names.feature(options.feature)}”, so this says nothing about its use."
    return {"feature_before": values[0].mean(), "feature_after": values[1].mean(), "warnings": [] if moved else [idle]}


def _pairs(task: Task, options: InterventionOptions) -> Iterator[tuple[int, dict[float, Pixels]]]:
    if options.folder is None:
        raise InputError("Choose the folder of your edited images.")
    found = folders.find_images(task.state.study.path(options.folder))
    paths = folders.pick(found, task.files["id"], suffixes=True)["path"]
    if paths.isna().all():
        raise InputError(
            f"No edited image ({listing(found['id'].head(2))}) is named after one of the study. Name each ID.png."
        )
    rows = task.rows(options.images, paths.notna().to_numpy())
    for done, row in enumerate(rows):
        task.progress("Reading the pairs", done, len(rows))
        with suppress(Unreadable):
            yield row, {0: np.asarray(read_image(task.files["image"][row])), 1: np.asarray(read_image(paths[row]))}


def _imported(task: Task, options: InterventionOptions, names: pd.Series) -> pd.DataFrame:
    """A column for each of the model's classes that the table has."""
    table = read_table(task.state.study.path(options.scores or ""))
    frame = table.frame
    key = max(frame, key=lambda column: (match_ids(names, frame[column]) >= 0).sum())
    if ((found := match_ids(names, frame[key])) < 0).all():
        raise InputError(
            f"'{table.name}' names none of the exported files, such as '{names[0]}'. Score the current export."
        )
    require_unique(frame[key], table.name)
    scored = [name for name in frame if name == "score" or matching_label(name, [options.target])]
    if not (scored := [name for name in scored if frame[name].notna().any()]):
        raise InputError(f"'{table.name}' has no filled column 'score' or '{options.target}'. Name the scores so.")
    columns = {target: name for name in frame if (target := matching_label(name, task.model.classes))}
    columns[options.target] = scored[-1]
    return pd.DataFrame({target: numbers_of(frame[name].reindex(found)) for target, name in columns.items()})


@draw.register
def _blocks(result: InterventionResult, names: Names) -> Iterator[Block]:
    examples = [
        blocks.pictures(side, [caption] * len(side))
        for side, caption in zip(zip(*result.examples, strict=True), ("Before", "After"), strict=True)
    ]
    if result.exported:
        yield blocks.finding(
            f"{result.exported:,} images, the originals among them, are ready for '{result.model}' to score."
        )
        yield blocks.note(
            "Fill in the column “score” of manifest.csv, or make any table with the file names and the scores. "
            "Then choose that table above."
        )
        yield Offer("Download the images", result.folder / EXPORTED)
        yield from examples
        return
    options, curve, edit = result.options, result.change_by_strength, EDITS.get(result.options.edit)
    labels = result.flips_by_label
    flipped, harmless = (
        np.average(labels[name].fillna(0), weights=labels["images"]) for name in ("flipped", "harmless")
    )
    from scipy.stats import binomtest  # slow to import

    # The word follows what is certain: the edit's interval, on the number of images, against the harmless one's.
    sure = binomtest(round(flipped * labels["images"].sum()), int(labels["images"].sum())).proportion_ci()
    size = next(
        (words for least, words in EFFECTS if sure.low - harmless >= least),
        SLIGHT if sure.high - harmless < EFFECTS[1][0] else UNSURE,
    )
    images = counted(labels["images"].sum(), "image")
    text = f"The edit changes {percent(flipped)} of the decisions of '{result.model}', on {images}"
    if len(labels) > 1:
        text += " taken evenly from the labels"
    if labels["harmless"].notna().any():
        text += f", where a harmless edit of the same size changes {percent(harmless)}. {size}"
    else:
        text += "."
    if len(result.flips) and flipped - harmless >= EFFECTS[-1][0]:
        times = result.flips.set_index(["after", "before"]).iloc[:, -1].groupby(level=[0, 1]).sum()
        to, source = (uncapitalised(names.label(str(code))) for code in times.sort_values().index[-1])
        text += f" Each image was edited at {len(curve) - 1} strengths." if len(curve) > 2 else ""
        text += f" Of {counted(times.sum(), 'change')}, {times.max():,} went from {source} to {to}."
    edited = curve[curve["strength"] != 0]
    strongest = edited.loc[edited["strength"].abs().idxmax()]
    unit = edit.unit if isinstance(edit, Edit) and len(edited) > 1 else ""
    at = f"At the strongest ({unit}: {strongest['strength']:g}), its" if unit else "Its"
    if result.counted_at:
        text += f" This is {result.counted_at}."
    if result.top_class_flipped is not None:
        text += f" The class with the highest score changes in {percent(result.top_class_flipped)}."
    yield blocks.finding(text)
    yield blocks.finding(
        f"The score for {uncapitalised(names.label(options.target))} moves by "
        f"{edited['absolute_change'].mean():.2f} on average, up or down. {at} mean change is "
        f"{strongest['change']:+.2f} (95% interval {strongest['low']:+.2f} to {strongest['high']:+.2f})."
    )
    yield from examples
    if options.feature and result.feature_before is not None and result.feature_after is not None:
        yield blocks.note(
            f"Measured again, {names.within(options.feature)} went from {result.feature_before:.2g} to "
            f"{result.feature_after:.2g}."
        )
    titles = {"flipped": edit_title(options.edit, names.nouns), "harmless": "A harmless edit"}
    shares = labels.rename(columns=titles).melt("label", list(titles.values()), "Edit", "Decisions that change")
    bars = charts.bars(shares.assign(Label=shares["label"].map(names.label)), "Label", "Decisions that change", "Edit")
    yield blocks.chart("Decisions that change, by true label", bars.update_yaxes(range=[0, 1], tickformat=".0%"))
    if len(result.flips):
        turns = result.flips.head(MOST_TURNS).map(lambda cell: names.label(cell) if isinstance(cell, str) else cell)
        yield Grid("commonest-flips", turns.set_axis(["True label", "Called", "After the edit", "Times"], axis=1))
    if unit:
        named = curve.rename(columns={"strength": unit, "change": "Change in the score"})
        figure = charts.curves(named, unit, "Change in the score")
        if result.each_image["score"].dropna().between(0, 1).all():  # one scale for every model
            figure.update_yaxes(range=[-1, 1])
        yield blocks.chart("The change with the edit's strength", figure)
    yield blocks.note("An edited image can be unlike any real one, and the model may react to that instead.")


KIND = Kind(
    name="intervention",
    title="Intervention",
    description="Changes one thing in each image, and measures what that does to the score.",
    options=InterventionOptions,
    result=lambda _: InterventionResult,
    run=run,
    subject=("target", "edit", "feature"),
    added=("feature",),
    count=count,
    counted_from="class_scores",
    needs=None,
)
