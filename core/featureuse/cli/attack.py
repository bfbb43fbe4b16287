"""`featureuse attack`: adversarial examples for a folder of images."""

from pathlib import Path
from typing import Annotated

import typer

from featureuse.api import ATTACKS, InputError, ModelRequest, attack_images, limited_cores, progress_bar, say
from featureuse.cli.console import Device, Jobs, Out, Trust, check_output, write
from featureuse.cli.images import Activated, Arch, Channels, Classes, Crop, Ema, Format, ModelFile, Size


def attack(
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help="An image, or a folder of them.")],
    model: ModelFile,
    method: Annotated[str, typer.Option(metavar="NAME", help=f"{', '.join(ATTACKS)}.")] = "pgd",
    epsilon: Annotated[
        float | None, typer.Option(min=0, metavar="N", help="The size, in 1/255. [4 for pgd and fgsm]")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class to reach. By default, any other.")
    ] = None,
    finding: Annotated[str | None, typer.Option(metavar="CLASS", help="Of sigmoid outputs, the one to turn.")] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="Attack a random sample of at most N images.")] = 100,
    arch: Arch = None,
    size: Size = None,
    crop: Crop = None,
    mean: Channels = None,
    std: Channels = None,
    pixel_format: Format = None,
    ema: Ema = None,
    activation: Activated = None,
    classes: Classes = None,
    trust: Trust = False,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    images_out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the adversarial images into this new folder.")
    ] = None,
    device: Device = "auto",
    n_jobs: Jobs = None,
    out: Out = None,
) -> None:
    """Change images until the model's own decision changes. Writes a row per image."""
    check_output(out, images, Path(model))
    if images_out and images_out.exists() and not (images_out.is_dir() and not any(images_out.iterdir())):
        raise InputError(f"'{images_out}' is in use. Give --images-out a new folder.")
    names = classes.split(",") if classes else []
    request = ModelRequest(
        names, arch, size, crop, mean, std, activation, trust=trust, pixel_format=pixel_format, ema=ema
    )
    with limited_cores(n_jobs), progress_bar() as progress:
        table = attack_images(
            images,
            model,
            request,
            method=method,
            size=epsilon,
            target=target,
            finding=finding,
            limit=limit,
            seed=seed,
            device=device,
            images_out=images_out,
            progress=progress,
            remark=say,
        )
    say(f"{ATTACKS[method].title} succeeded on {table['success'].sum():,} of {len(table):,} images.")
    write(table, out)
