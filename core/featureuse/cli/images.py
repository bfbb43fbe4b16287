"""`featureuse score` and `featureuse predict`: from a folder of images to a table."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from featureuse.cli.console import Out, check_output, progress_bar, say, write
from featureuse.data import folders
from featureuse.features.folder import score_folder
from featureuse.features.scorers import SCORERS
from featureuse.models.spec import Activation, Preprocessing, activate, class_names

Images = Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder of images, at any depth.")]
MOST_LISTED = 50


def score(
    images: Images,
    features: Annotated[
        list[str], typer.Option("--feature", metavar="NAME", help=f"{', '.join(SCORERS)}. Repeatable.")
    ],
    masks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Lesion masks. By default, lesions are found.")
    ] = None,
    patch_masks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Masks for patch_area. By default, patches are detected.")
    ] = None,
    structures: Annotated[Path | None, typer.Option(metavar="DIR", help="ISIC 2018 attribute masks.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the random controls.")] = 0,
    out: Out = None,
) -> None:
    """Measure features of each image. Writes `id` and a column per feature."""
    check_output(out)
    with progress_bar() as progress:
        table = score_folder(
            images, features, masks, {"patch_area": patch_masks, "structures": structures}, seed, progress
        )
    remarks, table.attrs = table.attrs, {}
    if remarks["estimated"]:
        say(f"Estimated from automatically found outlines, for lack of masks: {', '.join(remarks['estimated'])}")
    _list_problems((name, problem) for name, _, problem in remarks["problems"])
    write(table, out)


def predict(
    images: Images,
    model: Annotated[Path, typer.Option(metavar="FILE", help="The weights: safetensors, .pt, .pth or .ckpt.")],
    arch: Annotated[
        str | None, typer.Option(metavar="NAME", help="A timm or torchvision name. By default, found from the weights.")
    ] = None,
    size: Annotated[str | None, typer.Option(metavar="N|HxW", help="Resize to this, without cropping. [224]")] = None,
    crop: Annotated[str | None, typer.Option(metavar="N|HxW", help="Then cut this out of the centre.")] = None,
    mean: Annotated[str | None, typer.Option(metavar="R,G,B", help="By default, ImageNet's.")] = None,
    std: Annotated[str | None, typer.Option(metavar="R,G,B", help="By default, ImageNet's.")] = None,
    activation: Annotated[Activation, typer.Option(help="'none' writes the logits.")] = "softmax",
    classes: Annotated[str | None, typer.Option(metavar="A,B,...", help="The outputs' names, in order.")] = None,
    name: Annotated[str | None, typer.Option(metavar="MODEL", help="Name the columns MODEL:CLASS.")] = None,
    out: Out = None,
) -> None:
    """Run a network on each image. Writes `id` and a column per class."""
    check_output(out, model)
    preprocessing = Preprocessing.parse(size or "224", crop, mean, std)
    found = folders.without_masks(folders.find_images(images))
    from featureuse.models.network import Network
    from featureuse.models.predict import predict as run_networks

    network = Network(model, arch, preprocessing)
    names = class_names(classes.split(",") if classes else [], network.outputs)
    if arch is None:
        say(f"The weights fit {network.architecture}.")
    if size is None:
        say("Resizing to 224 x 224. If the model was trained on another size, give it with --size.")
    outputs, problems = [], []
    with progress_bar() as progress:
        for batch in run_networks([network], found["path"].to_list()):
            outputs.append(batch.outputs[0])
            problems += batch.problems
            progress("Running the model", batch.rows.stop, len(found))
    scores = pd.DataFrame(
        activate(np.vstack(outputs), activation), columns=[f"{name}:{one}" if name else one for one in names]
    )
    _list_problems(zip(found["id"], problems, strict=True))
    write(pd.concat([found[["id"]], scores], axis=1), out)


def _list_problems(problems: Iterable[tuple[str, str]]) -> None:
    distinct = [pair for pair in dict.fromkeys(problems) if pair[1]]
    for name, problem in distinct[:MOST_LISTED]:
        say(f"{name}: {problem}")
    if len(distinct) > MOST_LISTED:
        say(f"... and {len(distinct) - MOST_LISTED:,} more. Their cells are empty.")
