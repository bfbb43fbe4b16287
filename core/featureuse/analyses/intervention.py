"""Changing one thing in each image, and measuring what that does to the score."""

import shutil
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from pydantic import Field

from featureuse._base.arrays import Floats, Pixels
from featureuse._base.errors import InputError, listing
from featureuse._base.files import replacing, write_bytes
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfClass
from featureuse.analyses.result import Frame, Picture, Result
from featureuse.analyses.task import Task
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

PAIRS = "pairs"  # in place of an edit: the user's own edited images
EXPORTED = "edited"  # the folder of images for a closed model, within that of the result
SHOWN, CHUNK = 6, 16


class InterventionOptions(OfClass):
    edit: str = Field("paste_patch", title="Edit")
    images: int = Field(100, ge=2, le=5000, title="Images")
    folder: str | None = Field(None, title="Folder of edited images", description="Each is named after its original.")
    scores: str | None = Field(None, title="The model's scores for the exported images")


class InterventionResult(Result[InterventionOptions]):
    change_by_strength: Frame
    change_by_label: Frame
    each_image: Frame
    examples: list[tuple[Picture, Picture]]
    exported: int = 0
    """The images that wait for a closed model's scores."""


def run(task: Task, options: InterventionOptions) -> InterventionResult:
    task.output(options.target)
    edited = _pairs(task, options) if options.edit == PAIRS else _edited(task, options)
    runs, exported = task.state.runs(task.model), task.folder / EXPORTED
    if not runs:
        shutil.rmtree(exported, ignore_errors=True)
    records, scores, waiting = [], [], []
    shown: list[tuple[Image.Image, ...]] = []
    for row, versions in edited:
        if len(shown) < SHOWN:
            shown.append(
                tuple(ImageOps.contain(Image.fromarray(versions[key]), (240, 240)) for key in (0, max(versions)))
            )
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
            return InterventionResult.model_validate({"examples": shown, "exported": len(each)})
        each["score"] = _imported(task, options, each["file"])

    wide = each.pivot(index="row", columns="strength", values="score").loc[each["row"].unique()]
    changes, groups, labels = wide.sub(wide[0], axis=0), task.state.groups, task.state.dataset.label_text
    curve = pd.DataFrame({"strength": strength, **mean_change(changes[strength], groups)} for strength in changes)
    if curve["images"].iloc[-1] < 2:
        raise InputError("Fewer than two images have a score both before and after the edit. Add more.")
    by_label = changes.iloc[:, -1].groupby(labels[changes.index])
    return InterventionResult(
        change_by_strength=curve,
        change_by_label=pd.DataFrame({"label": label, **mean_change(values, groups)} for label, values in by_label),
        each_image=each.drop(columns=["row", "file"]),
        examples=shown,
    )


def _edited(task: Task, options: InterventionOptions) -> Iterator[tuple[int, dict[float, Pixels]]]:
    """Each row's image at every strength, the original at 0."""
    edit, done = EDITS.pick(options.edit), 0
    for row in task.rows(10 * options.images):
        task.progress("Editing the images", done, options.images)
        files = task.files.loc[row]
        mask = files["mask"] if isinstance(files["mask"], str) else None
        sample = Sample(files["id"], files["image"], mask, find_lesion=mask is None)
        with suppress(Missing, Unreadable):
            yield row, {0: sample.image, **{strength: edit.load()(sample, strength) for strength in edit.strengths}}
            if (done := done + 1) == options.images:
                return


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


def _imported(task: Task, options: InterventionOptions, names: pd.Series) -> Floats:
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


KIND = Kind(
    name="intervention",
    title="Intervention",
    description="Changes one thing in each image, and measures what that does to the score.",
    options=InterventionOptions,
    result=lambda _: InterventionResult,
    run=run,
    subject=("target", "edit"),
    needs=None,
)
