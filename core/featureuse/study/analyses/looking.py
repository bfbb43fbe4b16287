"""Checks of saliency maps, nearest examples and activation maximisation."""

import numpy as np
import pandas as pd

from featureuse._base.errors import DoesNotFit, InputError, unknown
from featureuse.data import folders
from featureuse.data.images import Unreadable
from featureuse.explain import checks, saliency, synthesis
from featureuse.explain.methods import SALIENCY
from featureuse.figures import blocks
from featureuse.figures.blocks import Block
from featureuse.figures.pictures import mask_as_seen
from featureuse.models import layers
from featureuse.models.network import as_pixels
from featureuse.study.analyses.options import Maximise, Neighbours, SaliencyCheck
from featureuse.study.analyses.task import Task

ALIKE = 0.5
NEAREST, MOST_SEARCHED = 11, 20_000
INSIDE, AREA, SHUFFLED = "Relevance inside the mask", "The mask's share of the image", "Likeness after shuffling"


def saliency_check(task: Task, options: SaliencyCheck) -> list[Block]:
    masks, target = task.files["mask"], task.output(options.target)
    if options.folder:
        folder = task.state.study.path(options.folder)
        images = task.files[["id", "image"]].rename(columns={"image": "path"})
        masks = folders.masks_of(images, folders.find_images(folder, "masks"), folder)["path"]
    rows = task.rows(options.images, masks.notna().to_numpy() if masks.notna().any() else None)
    shuffled = checks.randomised(task.network, task.seed) if "layers" in task.model.abilities else None
    records, notes = [], []
    for method in map(SALIENCY.pick, options.methods):
        try:
            if obstacle := method.obstacle(task.model.abilities):
                raise DoesNotFit(obstacle)
            for own, pixels in task.batches(rows, f"Checking {method.title}"):
                heat = saliency.maps(task.network, pixels, target, method.name)
                other = saliency.maps(shuffled, pixels, target, method.name) if shuffled else None
                for index, row in enumerate(own):
                    if saliency.flaw(heat[index]) is None:
                        record = {
                            "id": task.files["id"][row],
                            "Method": method.title,
                            **_shares(task, masks[row], heat[index]),
                        }
                        records.append(
                            record | ({} if other is None else {SHUFFLED: checks.similarity(heat[index], other[index])})
                        )
        except DoesNotFit as reason:
            notes.append(blocks.note(f"{method.title}: {reason}"))
    if not records:
        raise InputError(" ".join([*(one.text for one in notes), "No method gave a usable map. Choose others."]))
    each = pd.DataFrame(records)
    by_method = each.groupby("Method", sort=False)
    means = by_method.mean(numeric_only=True).assign(Maps=by_method.size()).reset_index()
    result: list[Block] = []
    for one in means.to_dict("records"):
        if INSIDE in one:
            result.append(
                blocks.finding(
                    f"{one['Method']} puts {one[INSIDE]:.0%} of the evidence for “{options.target}” inside the mask, "
                    f"which covers {one[AREA]:.0%} of the image."
                )
            )
        if one.get(SHUFFLED, 0) > ALIKE:
            result.append(
                blocks.warning(
                    f"{one['Method']} draws much the same map for a network with shuffled weights. It shows the image "
                    "more than the model."
                )
            )
    return [*result, blocks.table("saliency-check", means), *notes, blocks.table("each-image", each, shown=False)]


def _shares(task: Task, mask_path: object, heat: np.ndarray) -> dict[str, float]:
    try:
        mask = mask_as_seen(mask_path, task.network.preprocessing) if isinstance(mask_path, str) else None
    except Unreadable:
        return {}
    return {} if mask is None or not mask.any() else {INSIDE: checks.share_inside(heat, mask), AREA: mask.mean()}


def neighbours(task: Task, options: Neighbours) -> list[Block]:
    named = np.flatnonzero((task.files["id"] == options.image) & task.files["image"].notna())
    if not len(named):
        raise unknown("image", options.image, task.files["id"].head(2000))
    groups = task.state.groups
    rows = np.r_[named[0], task.rows(MOST_SEARCHED, (groups != groups[named[0]]).to_numpy())]
    embeddings = task.embeddings(rows)
    unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(min=1e-30)
    likeness = pd.Series(unit[1:] @ unit[0], rows[1:]).dropna().nlargest(NEAREST)
    if likeness.empty:
        raise InputError(f"The image '{options.image}' cannot be read. Choose another.")
    shown = [rows[0], *likeness.index]
    captions = [
        f"Asked: {task.caption(rows[0])}",
        *(f"{task.caption(row)}, {value:.2f}" for row, value in likeness.items()),
    ]
    found = pd.DataFrame({"id": task.files["id"], "label": task.state.dataset.label_text}).loc[likeness.index]
    return [
        blocks.finding(
            f"The images of other lesions that '{task.model.name}' finds most like {options.image}, by cosine."
        ),
        blocks.pictures(map(task.picture, shown), captions),
        blocks.table("neighbours", found.assign(similarity=likeness), shown=False),
    ]


def maximise(task: Task, options: Maximise) -> list[Block]:
    layer, index, what = None, task.output(options.target), f"the raw output for “{options.target}”"
    if options.channel is not None:
        layer, index = layers.feature_map(task.network, options.layer), options.channel
        if index >= (channels := layers.feature_maps(task.network)[layer][0]):
            raise InputError(f"The layer {layer} has {channels} channels. Choose a number from 0 to {channels - 1}.")
        what = f"channel {index} of {layer}"
    image, start, end = synthesis.maximise(task.network, index, layer, task.seed, task.progress)
    if not end > start:
        raise InputError(f"No change of the image moved {what}. It may be inactive: choose another.")
    return [
        blocks.finding(f"Starting from grey, this image raises {what} from {start:.2f} to {end:.2f}."),
        blocks.pictures(as_pixels(image), [""], across=3, private=False),
    ]
