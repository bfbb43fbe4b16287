"""Adversarial examples for a study's model."""

import shutil
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image
from pydantic import Field

from featureuse._base.errors import DoesNotFit, unknown
from featureuse.adversarial.methods import ATTACKS
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfDecision
from featureuse.analyses.result import Frame, Part, Picture, Result, draw
from featureuse.analyses.task import Task
from featureuse.analyses.true_classes import Classes, classes_of, correctly_classified
from featureuse.data.export import write_copy
from featureuse.data.names import Names
from featureuse.explain.methods import flaw
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Grid, Offer
from featureuse.figures.pictures import with_heat

if TYPE_CHECKING:
    from torch import Tensor

SHOWN = 3
IMAGES = "images"  # the folder of the examples, within that of the result


class AttackOptions(OfDecision):
    method: str = Field("pgd", title="Attack")
    size: float | None = Field(
        None,
        ge=0,
        title="Size, /255",
        description="PGD, FGSM and one pixel: the largest change of any pixel. The others: of the change's length.",
    )
    towards: str | None = Field(None, title="Towards the class", description="By default, any other.")
    images: int = Field(20, ge=1, le=1000, title="Images")


class AttackedImage(Part):
    row: int  # of `each_image`
    before: Picture
    change: Picture
    magnified: float
    after: Picture
    heatmaps: list[tuple[str, str, Picture]]  # method, class, map


class AttackResult(Result[AttackOptions]):
    each_image: Frame
    """The decision and its score before and after, `success`, and the size of the change in 1/255."""
    success_curve: Frame
    """The share of images fooled with a change no longer than `length`."""
    transfer: Frame
    """How many of the examples fool the study's other models too."""
    examples: list[AttackedImage]

    @property
    def success_rate(self) -> float:
        return float(self.each_image["success"].mean())


def run(task: Task, options: AttackOptions) -> AttackResult:
    import torch

    from featureuse.adversarial import campaign
    from featureuse.adversarial.export import write_images
    from featureuse.adversarial.goal import Goal, classifier_of

    method = ATTACKS.pick(options.method)
    if method.needs not in task.model.abilities:
        raise DoesNotFit(f"{method.title} needs gradients. Use the one-pixel attack.")
    classes = classes_of(task, options.finding)
    if options.towards and options.towards not in classes.names:
        raise unknown("class", options.towards, classes.names)
    classifier = classifier_of(task.network, classes.output)
    target = classes.names.index(options.towards) if options.towards else -1
    rows = correctly_classified(task, classifier, np.where(classes.codes == target, -1, classes.codes), options.images)
    pixels, size = task.pixels(rows), method.size if options.size is None else options.size
    aims = torch.from_numpy(np.where(target < 0, classes.codes[rows], target))
    goal = Goal(classifier, aims.to(pixels.device), target >= 0, task.seed)
    runs = [
        campaign.run(goal, pixels, classes.names, method.name, size and size * share, task.batch_size, task.progress)
        for share in (campaign.SWEEP if method.size and method.needs == "gradients" else (1,))
    ]

    each, images, ids = runs[-1].table, runs[-1].images, task.files["id"][rows].to_list()
    shutil.rmtree(task.folder / IMAGES, ignore_errors=True)
    each.insert(0, "file", write_images(task.folder / IMAGES, ids, runs[-1]))
    each.insert(0, "id", ids)
    write_copy(task.folder / IMAGES / "each-image.csv", each)
    fooled = each.index[each["success"]].to_list()
    shown = each.sort_values("success", ascending=False, kind="stable").index[:SHOWN]
    return AttackResult(
        each_image=each,
        success_curve=campaign.success_curve([done.table for done in runs]),
        transfer=_transfer(task, pixels[fooled], images[fooled], each["before"][fooled], classes),
        examples=[_example(task, each.loc[row], pixels[row], images[row], classes) for row in shown],
    )


def _example(task: Task, row: pd.Series, before: "Tensor", after: "Tensor", classes: Classes) -> AttackedImage:
    from featureuse.explain import saliency
    from featureuse.models.network import as_pixels

    magnified = 0.5 / ((after - before).abs().max().item() or 0.5)
    original, change, attacked = (
        Image.fromarray(as_pixels(pixels[None])[0]) for pixels in (before, 0.5 + magnified * (after - before), after)
    )
    heatmaps = []
    for picture, pixels, name in ((original, before, row["before"]), (attacked, after, row["after"])):
        index = classes.names.index(name) if classes.output is None else classes.output
        method, heat = saliency.first_fitting(task.network, pixels[None], index, task.model.abilities)
        if flaw(heat[0]) is None:
            heatmaps.append((method.title, task.model.classes[index], with_heat(picture, heat[0])))
    return AttackedImage(
        row=row.name, before=original, change=change, magnified=magnified, after=attacked, heatmaps=heatmaps
    )


def _transfer(task: Task, before: "Tensor", after: "Tensor", truth: pd.Series, classes: Classes) -> pd.DataFrame:
    """Among the examples whose original the other model gets right, those that it gets wrong."""
    import torch

    from featureuse.adversarial.goal import classifier_of

    rows, finding = [], None if classes.output is None else classes.names[1]
    for other in task.state.settings.models:
        comparable = other.network and set([finding] if finding else classes.names) <= set(other.classes)
        if other == task.model or other.name in task.state.errors or not (comparable and len(before)):
            continue
        task.progress("Trying them on the other models", 0, 1)
        network = task.network_of(other)
        classifier = classifier_of(network, other.classes.index(finding) if finding else None)
        names, right = np.array(classes.names if finding else other.classes), []
        for images in (before, after):
            size = network.preprocessing.input_size
            resized = torch.nn.functional.interpolate(images, size, mode="bilinear", antialias=True)
            answers = torch.cat([classifier(part).argmax(dim=1) for part in resized.split(task.batch_size)])
            right.append(names[answers.cpu().numpy()] == truth.to_numpy())
        rows.append((other.name, right[0].sum(), (right[0] & ~right[1]).sum()))
    frame = pd.DataFrame(rows, columns=["Other model", "Right before", "Then fooled too"])
    return frame.assign(Share=frame["Then fooled too"] / frame["Right before"])


@draw.register
def _blocks(result: AttackResult, names: Names) -> Iterator[Block]:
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
    yield blocks.finding(text)
    yield blocks.note(
        f"Of the PNGs to download, {each['success_as_png'].sum():,} fool it: a change that rounding to 8 bits "
        "would undo is lengthened there. exact.npy holds them as they were measured."
    )
    yield blocks.note(
        "An attack crosses the network's own boundary: its highest score, or one half. No threshold of the study's "
        "decision applies."
    )
    for example in result.examples:
        row = each.iloc[example.row]
        captions = [
            f"{row['id']}: {names.label(row['before'])} {row['score_before']:.2f}",
            f"The change, x {example.magnified:.0f}",
            f"Result: {names.label(row['after'])} {row['score_after']:.2f}",
            *(f"{method} for {names.label(target)}" for method, target, _ in example.heatmaps),
        ]
        images = [example.before, example.change, example.after, *(heatmap for *_, heatmap in example.heatmaps)]
        yield blocks.pictures(images, captions)
    if len(result.transfer):
        yield Grid("transfer", result.transfer)
    yield Offer(
        "Download the images",
        result.folder / IMAGES,
        file=f"{result.model} {ATTACKS[options.method].title} {options.finding or ''}",
    )


def _levels(size: float) -> str:
    return f"{size:,.0f}" if size >= 10 else f"{size:.1f}" if size >= 0.1 else f"{size:.3f}"


KIND = Kind(
    name="attack",
    title="Attack",
    description="Changes correctly classified images until the model's decision changes.",
    options=AttackOptions,
    result=lambda _: AttackResult,
    run=run,
    subject=("method", "finding"),
    needs="images",
)
