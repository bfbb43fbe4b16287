"""`featureuse explain`: saliency maps."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import featureuse
from featureuse._base.errors import InputError
from featureuse._base.files import replacing, write_bytes
from featureuse._base.progress import say
from featureuse.cli.console import Device, Jobs, Trust, check_output
from featureuse.cli.model_flags import ModelFile, ModelFlags, with_model_flags
from featureuse.explain.methods import SALIENCY, flaw
from featureuse.figures.export import figure_bytes
from featureuse.figures.pictures import with_heat
from featureuse.study.saliency import conservation


@with_model_flags
def explain(
    flags: ModelFlags,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...")],
    model: ModelFile,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help=".png for an overlay, .npy for the H x W map. Of several, a .png or .svg panel."
        ),
    ],
    target: Annotated[
        str | None, typer.Option(metavar="CLASS", help="A name, 'not NAME' or a number. By default, the decision.")
    ] = None,
    methods: Annotated[
        list[str] | None, typer.Option("--method", metavar="NAME", help=f"{', '.join(SALIENCY)}. Repeatable. [gradcam]")
    ] = None,
    device: Device = "auto",
    trust: Trust = False,
    n_jobs: Jobs = None,
) -> None:
    """Show where a model looks."""
    methods, kind = methods or ["gradcam"], out.suffix.lower()[1:]
    as_panel = len(images) * len(methods) > 1 or kind == "svg"
    if kind not in ("png", "svg" if as_panel else "npy"):
        raise InputError(f"'{out.name}' is neither .png nor {'.svg' if as_panel else '.npy'}. Give --out one of these.")
    check_output(out, *images)
    found = featureuse.saliency(
        model, images, target=target, methods=methods, device=device, trust=trust, n_jobs=n_jobs, **flags
    )
    if as_panel:
        write_bytes(out, figure_bytes(found.plot(), kind))
        return say(f"Wrote the panel to {out}")
    method, heat = SALIENCY[methods[0]], found.maps[methods[0]][0]
    if problem := flaw(heat):
        raise InputError(problem)
    with replacing(out) as temporary, temporary.open("wb") as file:
        np.save(file, heat) if kind == "npy" else with_heat(found.images[0], heat).save(file, "PNG")
    conserved = conservation(heat, found.outputs[0]) if method.adds_up else ""
    say(f"Wrote {method.title} for '{found.targets[0]}' to {out}. {conserved}")
