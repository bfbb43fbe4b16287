"""`featureuse attack`: adversarial examples for a folder of images."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from featureuse._base.errors import DoesNotFit, InputError, listing, unknown
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import progress_bar, say
from featureuse.adversarial.methods import ATTACKS
from featureuse.cli.console import Device, Jobs, Out, Seed, Trust, check_output, write
from featureuse.cli.model_flags import ModelFile, ModelFlags, with_model_flags
from featureuse.data.images import Unreadable, read_image
from featureuse.models.formats import FORMATS
from featureuse.models.request import ModelRequest, image_sources


@with_model_flags
def attack(
    flags: ModelFlags,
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
    trust: Trust = False,
    seed: Seed = 0,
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
    request = ModelRequest(**flags, trust=trust)
    chosen, (ids, sources) = ATTACKS.pick(method), image_sources(images)
    if len(ids) > limit:
        say(f"Attacking {limit:,} of {len(ids):,} images. Change that with --limit.")
        ids = ids.sample(limit, random_state=seed).sort_index()

    import torch

    from featureuse.adversarial import campaign
    from featureuse.adversarial.export import write_images
    from featureuse.adversarial.goal import Goal, classifier_of
    from featureuse.models import devices
    from featureuse.models.network import as_batch, batch_size

    with limited_cores(n_jobs), progress_bar() as progress:
        network, names = request.network(model, say)
        if chosen.needs not in FORMATS[network.spec.format].abilities:
            raise DoesNotFit(f"{chosen.title} needs gradients. Use --method one_pixel.")
        if finding not in names and (finding or (network.spec.activation == "sigmoid" and len(names) > 1)):
            raise InputError(f"Give --finding one of {listing(names)}.")
        classifier = classifier_of(network.to(devices.pick(device)), names.index(finding) if finding else None)
        if finding or len(names) == 1:
            names = [f"not {finding or names[0]}", finding or names[0]]
        if target is not None and target not in names:
            raise unknown("class", target, names)
        decoded = {}
        for row, name in ids.items():
            try:
                decoded[name] = network.preprocessing.pixels(read_image(sources[row]))
            except Unreadable as problem:
                say(f"{name}: {problem}")
        if not decoded:
            raise InputError("No image could be read. Choose others.")

        pixels, batch = as_batch(np.stack(list(decoded.values()))), batch_size(network)
        decided = torch.cat([classifier(part).argmax(dim=1) for part in pixels.split(batch)])
        goal = Goal(
            classifier, torch.full_like(decided, names.index(target)) if target else decided, bool(target), seed
        )
        done = campaign.run(goal, pixels, names, method, epsilon, batch, progress)
        done.table.insert(0, "id", list(decoded))
        if images_out:
            done.table["file"] = write_images(images_out, list(decoded), done)

    say(f"{chosen.title} succeeded on {done.table['success'].sum():,} of {len(done.table):,} images.")
    write(done.table, out)
