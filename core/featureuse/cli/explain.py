"""`featureuse explain`: one saliency map."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from featureuse._base.errors import DoesNotFit, InputError, unknown
from featureuse._base.files import replacing
from featureuse.cli.console import Trust, check_output, say
from featureuse.cli.images import Activated, Arch, Channels, Classes, Crop, ModelFile, Size
from featureuse.data.images import read_image
from featureuse.explain.methods import SALIENCY
from featureuse.models.api import Request
from featureuse.models.formats import FORMATS


def explain(
    image: Annotated[Path, typer.Argument(metavar="IMAGE")],
    model: ModelFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="FILE.png for an overlay, FILE.npy for the H x W map.")],
    target: Annotated[
        str | None, typer.Option(metavar="CLASS", help="A name or a number. By default, the highest score.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help=f"{', '.join(SALIENCY)}.")] = "gradcam",
    arch: Arch = None,
    size: Size = None,
    crop: Crop = None,
    mean: Channels = None,
    std: Channels = None,
    activation: Activated = None,
    classes: Classes = None,
    trust: Trust = False,
) -> None:
    """Show where a model looks in one image."""
    chosen = SALIENCY.pick(method)
    if out.suffix.lower() not in (".png", ".npy"):
        raise InputError(f"'{out.name}' is neither .png nor .npy. Give --out one of these.")
    check_output(out, image)
    decoded = read_image(image)

    from featureuse.explain import saliency
    from featureuse.figures.pictures import as_seen, with_heat
    from featureuse.models.network import as_batch
    from featureuse.study.saliency import conservation

    request = Request(
        [model], classes.split(",") if classes else [], None, arch, (size, crop, mean, std), activation, {}, trust
    )
    network, names = request.network(model, say)
    if obstacle := chosen.obstacle(FORMATS[network.spec.format].abilities):
        raise DoesNotFit(f"{obstacle} Use --method occlusion.")
    pixels = as_batch(network.preprocessing.pixels(decoded)[None])
    outputs = network(pixels)[0]
    indices = {str(number): number for number in range(len(names))} | {
        name: number for number, name in enumerate(names)
    }
    if target is not None and target not in indices:
        raise unknown("class", target, names)
    index = int(outputs.argmax()) if target is None else indices[target]
    heat = saliency.maps(network, pixels, index, method)[0]
    if flaw := saliency.flaw(heat):
        raise InputError(flaw)
    with replacing(out) as temporary, temporary.open("wb") as file:
        if out.suffix.lower() == ".npy":
            np.save(file, heat)
        else:
            with_heat(as_seen(str(image), network.preprocessing, min(max(decoded.size), 1024)), heat).save(file, "PNG")
    say(
        f"Wrote {chosen.title} for '{names[index]}' to {out}. "
        f"{conservation(heat, outputs[index].item()) * chosen.adds_up}"
    )
