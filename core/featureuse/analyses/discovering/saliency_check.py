"""Whether saliency maps can be believed, and how much of them lies in a mask."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field

from featureuse._base.arrays import Floats
from featureuse._base.errors import DoesNotFit, InputError
from featureuse.analyses.kind import Kind
from featureuse.analyses.options import OfClass
from featureuse.analyses.result import Frame, Result, draw
from featureuse.analyses.task import Task
from featureuse.data import folders
from featureuse.data.images import Unreadable
from featureuse.data.names import Names
from featureuse.explain.methods import SALIENCY, flaw
from featureuse.figures import blocks
from featureuse.figures.blocks import Block, Grid
from featureuse.figures.pictures import mask_as_seen

ALIKE = 0.5  # the rank correlation from which two maps look the same
INSIDE, AREA, SHUFFLED = "Relevance inside the mask", "The mask's share of the image", "Likeness after shuffling"


class SaliencyCheckOptions(OfClass):
    methods: list[str] = Field(["gradcam", "lrp", "gradient", "guided"], title="Methods to check", min_length=1)
    images: int = Field(24, ge=1, le=2000, title="Images")
    folder: str | None = Field(None, title="Other masks than the study's", description="Such as those of patches.")


class SaliencyCheckResult(Result[SaliencyCheckOptions]):
    saliency_check: Frame
    """A row per method, with the means of `each_image`."""
    each_image: Frame
    unfit: dict[str, str] = Field(default_factory=dict)
    """The methods that cannot be applied to the model, and why."""


def run(task: Task, options: SaliencyCheckOptions) -> SaliencyCheckResult:
    from featureuse.explain import checks, saliency

    masks, target = task.files["mask"], task.output(options.target)
    if options.folder:
        folder = task.state.study.path(options.folder)
        images = task.files[["id", "image"]].rename(columns={"image": "path"})
        masks = folders.masks_of(images, folders.find_images(folder, "masks"), folder)["path"]
    rows = task.rows(options.images, masks.notna().to_numpy() if masks.notna().any() else None)
    shuffled = checks.randomised(task.network, task.seed) if "layers" in task.model.abilities else None
    records, unfit = [], {}
    for method in map(SALIENCY.pick, options.methods):
        try:
            if obstacle := method.obstacle(task.model.abilities):
                raise DoesNotFit(obstacle)
            for batch, pixels in task.batches(rows, f"Checking {method.title}"):
                heat = saliency.maps(task.network, pixels, target, method.name)
                other = saliency.maps(shuffled, pixels, target, method.name) if shuffled else None
                for index, row in enumerate(batch):
                    if flaw(heat[index]) is None:
                        shares = _shares(task, masks[row], heat[index])
                        if other is not None:
                            shares[SHUFFLED] = checks.similarity(heat[index], other[index])
                        records.append({"id": task.files["id"][row], "Method": method.title, **shares})
        except DoesNotFit as reason:
            unfit[method.title] = str(reason)
    if not records:
        raise InputError(" ".join([*unfit.values(), "No method gave a usable map. Choose others."]))

    each = pd.DataFrame(records)
    by_method = each.groupby("Method", sort=False)
    means = by_method.mean(numeric_only=True).assign(Maps=by_method.size()).reset_index()
    warnings = [
        f"{row['Method']} draws much the same map for a network with shuffled weights. It shows the image more than "
        "the model."
        for row in means.to_dict("records")
        if row.get(SHUFFLED, 0) > ALIKE
    ]
    return SaliencyCheckResult(saliency_check=means, each_image=each, unfit=unfit, warnings=warnings)


def _shares(task: Task, mask_path: object, heat: Floats) -> dict[str, float]:
    from featureuse.explain.checks import share_inside

    try:
        mask = mask_as_seen(mask_path, task.network.preprocessing) if isinstance(mask_path, str) else None
    except Unreadable:
        return {}
    return {} if mask is None or not mask.any() else {INSIDE: share_inside(heat, mask), AREA: float(np.mean(mask))}


@draw.register
def _blocks(result: SaliencyCheckResult, names: Names) -> Iterator[Block]:
    findings = [
        blocks.finding(
            f"{row['Method']} puts {row[INSIDE]:.0%} of the evidence for “{names.label(result.options.target)}” inside "
            f"the mask, which covers {row[AREA]:.0%} of the image."
        )
        for row in result.saliency_check.to_dict("records")
        if INSIDE in row
    ]
    notes = [blocks.note(f"{method}: {reason}") for method, reason in result.unfit.items()]
    yield from findings
    yield Grid("saliency-check", result.saliency_check)
    yield from notes


KIND = Kind(
    name="saliency_check",
    title="Saliency check",
    description="How much of each map lies on the $region, and whether it changes once the weights are shuffled.",
    options=SaliencyCheckOptions,
    result=lambda _: SaliencyCheckResult,
    run=run,
    needs="images",
)
