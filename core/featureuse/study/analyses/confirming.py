"""Second opinions on a verdict: TCAV, and interventions on the images."""

import shutil
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from featureuse._base.arrays import Bools, Ints, Pixels
from featureuse._base.errors import InputError, listing, unknown
from featureuse._base.files import replacing, write_bytes
from featureuse.data import folders
from featureuse.data.export import csv_bytes
from featureuse.data.ids import match_ids, require_unique
from featureuse.data.images import Unreadable, read_image
from featureuse.data.kinds import numbers_of
from featureuse.data.proposals import matching_label
from featureuse.data.tables import read_table
from featureuse.explain.edits import EDITS
from featureuse.explain.effects import mean_change
from featureuse.features.sample import Missing, Sample
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.study.analyses.options import Intervention, Tcav
from featureuse.study.analyses.task import Task

PAIRS = "pairs"
SHOWN, CHUNK = 6, 16
READABLE = 0.65  # the balanced accuracy below which a concept has no direction


def tcav(task: Task, options: Tcav) -> list[Block]:
    from featureuse.explain.tcav import RUNS, tcav
    from featureuse.models import layers

    present, known, condition = _concept(task, options)
    # Above the last map, the gradient is the same for every image, and the score could only be 0 or 1.
    layer = layers.feature_map(task.network, options.layer or list(layers.feature_maps(task.network))[-2:][0])
    rows = np.concatenate([task.rows(options.images // 2, known & side) for side in (present, ~present)])
    pooled = [
        [
            one.float().mean(dim=(2, 3)).numpy()
            for one in layers.with_slopes(task.network, layer, pixels, task.output(options.target))[:2]
        ]
        for _, pixels in task.batches(rows, "Reading the layer")
    ]
    activations, slopes = (np.concatenate(part) for part in zip(*pooled, strict=True))
    if not (of_class := task.of_class(options.target)[rows]).any():
        raise InputError(f"The sample holds no image of '{options.target}'. Use more images.")
    found = tcav(activations, slopes[of_class], present[rows], task.seed)
    differs = found.p_value <= task.state.settings.audit.alpha
    runs = pd.DataFrame(
        {"Concept": [condition] * RUNS + ["Random"] * RUNS, "TCAV score": np.r_[found.scores, found.random_scores]}
    )
    outcome = (
        f"The layer hardly tells “{condition}” from the rest ({found.accuracy:.0%} right), so TCAV finds no direction "
        "for it, and says nothing about its use."
        if found.accuracy < READABLE
        else f"Moving towards “{condition}” raises the “{options.target}” output for {found.scores.mean():.0%} of that "
        f"class's images, against {found.random_scores.mean():.0%} for random concepts. "
        f"The two {'differ' if differs else 'do not clearly differ'} (p = {found.p_value:.2g})."
    )
    return [
        blocks.finding(outcome),
        blocks.note(
            f"At the layer {layer}. TCAV does not hold the label fixed, so it also responds to features that merely "
            "go with the class."
        ),
        blocks.chart(
            "Each run's score", charts.curves(runs, "Concept", "TCAV score", joined=False, levels={"No effect": 0.5})
        ),
        blocks.table("tcav", runs, shown=False),
    ]


def _concept(task: Task, options: Tcav) -> tuple[Bools, Bools, str]:
    """Where the feature is present, where it is known, and that in words."""
    column = task.state.column(options.feature)
    known = ~np.isnan(column.values) & task.state.held_out(task.model)
    if not known.any():
        raise InputError(f"'{options.feature}' has no values for this model's images. Choose another feature.")
    if column.kind == "category":
        level = options.level or column.levels[-1]
        if level not in column.levels:
            raise unknown(f"level of '{options.feature}' named", level, column.levels)
        return column.values == column.levels.index(level), known, f"{options.feature} is {level}"
    values = column.values[known]
    middle = (
        np.median(values)
        if np.median(values) < values.max()
        else values[values < values.max()].max(initial=values.min())
    )
    threshold = middle if options.threshold is None else options.threshold
    return column.values > threshold, known, f"{options.feature} above {threshold:.3g}"


def intervention(task: Task, options: Intervention) -> list[Block]:
    task.output(options.target)
    edited = _pairs(task, options) if options.edit == PAIRS else _edited(task, options)
    runs, exported = task.state.runs(task.model), task.folder / "edited"
    if not runs:
        shutil.rmtree(exported, ignore_errors=True)
    records, scores, waiting = [], [], []
    shown: list[list[Image.Image]] = []
    for row, versions in edited:
        if len(shown) < SHOWN:
            shown.append([ImageOps.contain(Image.fromarray(versions[key]), (240, 240)) for key in (0, max(versions))])
        for strength, pixels in versions.items():
            name = f"{options.edit}-{row}-{strength:g}.png"
            records.append((name, row, task.files["id"][row], task.state.dataset.label_text[row], strength))
            if runs:
                waiting.append(pixels)
            else:
                with replacing(exported / name) as temporary:
                    Image.fromarray(pixels).save(temporary, "PNG", compress_level=1)
        if len(waiting) >= CHUNK:
            scores += task.scores(task.model, waiting)[options.target].to_list()
            waiting = []
    if not records:
        raise InputError(
            "This edit could be made in none of the images: it found no patch, or no lesion. Choose another."
        )
    each = pd.DataFrame(records, columns=["file", "row", "id", "label", "strength"])
    if runs:
        each["score"] = scores + (task.scores(task.model, waiting)[options.target].to_list() if waiting else [])
    else:
        write_bytes(exported / "manifest.csv", csv_bytes(each[["file", "id", "strength"]].assign(score=None)))
        if options.scores is None:
            return _export_notice(task, len(each), shown)
        each["score"] = _imported(task, options, each["file"])
    return _effects(task, options, each, shown)


def _edited(task: Task, options: Intervention) -> Iterator[tuple[int, dict[float, Pixels]]]:
    """Each row's image at every strength, the original at 0."""
    edit, done = EDITS.pick(options.edit), 0
    for row in task.rows(10 * options.images):
        task.progress("Editing the images", done, options.images)
        files = task.files.loc[row]
        mask = files["mask"] if isinstance(files["mask"], str) else None
        sample = Sample(files["id"], files["image"], mask, find_lesion=mask is None)
        with suppress(Missing, Unreadable):
            versions = {0: sample.image, **{strength: edit.load()(sample, strength) for strength in edit.strengths}}
            yield row, versions
            if (done := done + 1) == options.images:
                return


def _pairs(task: Task, options: Intervention) -> Iterator[tuple[int, dict[float, Pixels]]]:
    if options.folder is None:
        raise InputError("Choose the folder of your edited images.")
    found = folders.find_images(task.state.study.path(options.folder))
    paths = folders.pick(found, task.files["id"], suffixes=True)["path"]
    if paths.isna().all():
        raise InputError(
            f"No edited image ({listing(found['id'].head(2))}) is named after one of the study. Name each ID.png."
        )
    rows: Ints = task.rows(options.images, paths.notna().to_numpy())
    for done, row in enumerate(rows):
        task.progress("Reading the pairs", done, len(rows))
        with suppress(Unreadable):
            yield row, {0: np.asarray(read_image(task.files["image"][row])), 1: np.asarray(read_image(paths[row]))}


def _export_notice(task: Task, count: int, shown: list[list[Image.Image]]) -> list[Block]:
    return [
        blocks.finding(f"{count:,} images, the originals among them, are ready for '{task.model.name}' to score."),
        blocks.note(
            "Fill in the column “score” of manifest.csv, or make any table with the file names and the scores. Then "
            "choose that table above."
        ),
        blocks.Offer(
            action="download",
            label="Download the images",
            details={"path": task.state.study.stored(task.folder / "edited")},
        ),
        *(
            blocks.pictures(side, [caption] * len(shown))
            for side, caption in zip(zip(*shown, strict=True), ("Before", "After"), strict=True)
        ),
    ]


def _imported(task: Task, options: Intervention, names: pd.Series) -> np.ndarray:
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
    return numbers_of(frame[scored[-1]].reindex(found))


def _effects(task: Task, options: Intervention, each: pd.DataFrame, shown: list[list[Image.Image]]) -> list[Block]:
    wide = each.pivot(index="row", columns="strength", values="score").loc[each["row"].unique()]
    changes, groups, labels = wide.sub(wide[0], axis=0), task.state.groups, task.state.dataset.label_text
    curve = pd.DataFrame({"strength": strength, **mean_change(changes[strength], groups)} for strength in changes)
    strongest, overall = changes.columns[-1], curve.iloc[-1]
    if overall["images"] < 2:
        raise InputError("Fewer than two images have a score both before and after the edit. Add more.")
    by_label = pd.DataFrame(
        {"label": label, **mean_change(own, groups)} for label, own in changes[strongest].groupby(labels[changes.index])
    )
    edit = EDITS.get(options.edit)
    title = (edit.title if edit else "Your edit") + (f" ({edit.unit}: {strongest:g})" if edit and edit.unit else "")
    moves = "raises" if overall["low"] > 0 else "lowers" if overall["high"] < 0 else "does not clearly move"
    result: list[Block] = [
        blocks.finding(
            f"“{title}” {moves} the “{options.target}” score of '{task.model.name}': {overall['change']:+.3f} on "
            "average "
            f"(95% interval {overall['low']:+.3f} to {overall['high']:+.3f}, {overall['images']:,.0f} images)."
        ),
        blocks.note("An edited image can be unlike any real one, and the model may react to that instead."),
    ]
    for side, caption, strength in zip(zip(*shown, strict=True), ("Before", "After"), (0, strongest), strict=True):
        result.append(blocks.pictures(side, [f"{caption}: {score:.2f}" for score in wide[strength][: len(shown)]]))
    if edit and edit.unit:
        named = curve.rename(columns={"strength": edit.unit, "change": "Change in the score"})
        result.append(
            blocks.chart("The change with the edit's strength", charts.curves(named, edit.unit, "Change in the score"))
        )
    return [
        *result,
        blocks.table("change-by-label", by_label),
        blocks.table("change-by-strength", curve, shown=False),
        blocks.table("each-image", each.drop(columns=["row", "file"]), shown=False),
    ]
