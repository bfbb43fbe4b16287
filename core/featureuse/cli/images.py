"""`featureuse score` and `featureuse predict`: from a folder of images to a table."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from featureuse._base.cluster import Machine
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import progress_bar, say
from featureuse.cli.console import Device, Jobs, Out, Scheduler, Seed, Trust, check_output, write
from featureuse.cli.model_flags import ModelFlags, with_model_flags
from featureuse.data import folders, grey_sets
from featureuse.data.grey import in_grey_range
from featureuse.features.folder import score_folder
from featureuse.features.scorers import SCORERS
from featureuse.models.request import ModelRequest
from featureuse.models.spec import Aggregate, Precision

Images = Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder of images at any depth, or an array file.")]
Grey = Annotated[
    str | None, typer.Option(metavar="LOW..HIGH", help="Black and white, in DICOM and in images of more than 8 bits.")
]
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
    grey_range: Grey = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    n_jobs: Jobs = None,
    out: Out = None,
) -> None:
    """Measure features of each image. Writes `id` and a column per feature."""
    check_output(out)
    with limited_cores(n_jobs), in_grey_range(grey_range), progress_bar() as progress:
        _remark_on_images(images)
        table = score_folder(
            images,
            features,
            masks,
            {"patch_area": patch_masks, "structures": structures},
            seed,
            Machine(scheduler=scheduler),
            progress,
        )
    remarks, table.attrs = table.attrs, {}
    if remarks["estimated"]:
        say(f"Estimated from outlines found automatically, as for dermoscopy: {', '.join(remarks['estimated'])}")
    _list_problems((name, problem) for name, _, problem in remarks["problems"])
    write(table, out)


@with_model_flags
def predict(
    flags: ModelFlags,
    images: Images,
    models: Annotated[
        list[str],
        typer.Option("--model", metavar="FILE", help="A file, a folder or a published name. Several are an ensemble."),
    ],
    name: Annotated[str | None, typer.Option(metavar="MODEL", help="Name the columns MODEL:CLASS.")] = None,
    copies: Annotated[int, typer.Option(metavar="N", help="Score N randomly augmented copies of each image.")] = 1,
    aggregate: Annotated[Aggregate, typer.Option(help="Of the copies, and of an ensemble.")] = "mean",
    precision: Annotated[Precision, typer.Option(help="bfloat16 can be faster, and rounds the scores.")] = "float32",
    grey_range: Grey = None,
    device: Device = "auto",
    scheduler: Scheduler = None,
    trust: Trust = False,
    seed: Seed = 0,
    n_jobs: Jobs = None,
    out: Out = None,
) -> None:
    """Run a model on each image. Writes `id` and a column per class."""
    check_output(out, *map(Path, models))
    request = ModelRequest(**flags, copies=copies, aggregate=aggregate, precision=precision, trust=trust)
    with limited_cores(n_jobs), in_grey_range(grey_range), progress_bar() as progress:
        _remark_on_images(images)
        table = request.on_images(models, images, name, Machine(device, scheduler), seed, progress, say)
    _list_problems(table.attrs.pop("problems"))
    write(table, out)


def _list_problems(problems: Iterable[tuple[str, str]]) -> None:
    distinct = [pair for pair in dict.fromkeys(problems) if pair[1]]
    for name, problem in distinct[:MOST_LISTED]:
        say(f"{name}: {problem}")
    if len(distinct) > MOST_LISTED:
        say(f"... and {len(distinct) - MOST_LISTED:,} more. Their cells are empty.")


def _remark_on_images(images: Path) -> None:
    if images.is_dir():
        listed = folders.find_images(images.absolute())
        for note in folders.doubts_about(listed) + grey_sets.about_range(listed):
            say(note)
