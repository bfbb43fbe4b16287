"""Work on files that only the command line offers: joining tables, and attacking a folder of images."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from featureuse._base.errors import DoesNotFit, InputError, listing, unknown
from featureuse._base.progress import Progress
from featureuse.adversarial.methods import ATTACKS
from featureuse.data import folders, grey_sets
from featureuse.data.images import Unreadable, read_image
from featureuse.data.join import Joined, join, table_names
from featureuse.data.labels import read_labels
from featureuse.data.proposals import propose_ids
from featureuse.data.tables import read_table
from featureuse.models.formats import FORMATS
from featureuse.models.request import ModelRequest, image_sources

Remark = Callable[[str], None]


def joined_tables(paths: Sequence[Path], ids: Sequence[str], headless: Sequence[Path], remark: Remark) -> Joined:
    if len(ids) not in (0, 1, len(paths)):
        raise InputError(f"--id is given {len(ids)} times for {len(paths)} tables. Give it once, or once per table.")
    without_header = {path.resolve() for path in headless}
    tables = [
        read_table(path, header=False if path.resolve() in without_header else None, name=name)
        for path, name in zip(paths, table_names([path.stem for path in paths]), strict=True)
    ]
    for table in tables:
        for note in table.notes:
            remark(f"{table.name}: {note}")
    if ids or len(tables) == 1:
        return join(tables, [*ids] * (len(tables) // len(ids)) if ids else [None])
    proposed = propose_ids([table.frame for table in tables])
    joined = join(tables, proposed)
    remark("Joined on " + ", ".join(f"{table.name}:{name}" for table, name in zip(tables, proposed, strict=True)))
    return joined


def remark_on_unmatched(joined: Joined, label: Sequence[str], remark: Remark) -> None:
    if joined.present.all(axis=None):
        return
    counts = joined.unmatched(read_labels(joined.frame, label).text()).set_index("label")
    for column in counts.columns[1:]:
        if total := counts[column].sum():
            lacking = counts[counts[column] > 0].head(20)
            parts = [f"{name} {row[column]:,} of {row['rows']:,}" for name, row in lacking.iterrows()]
            remark(f"{total:,} rows are {column}: {', '.join(parts)}")


def remark_on_images(images: Path, remark: Remark) -> None:
    if images.is_dir():
        listed = folders.find_images(images.absolute())
        for note in folders.doubts_about(listed) + grey_sets.about_range(listed):
            remark(note)


def attack_images(
    images: Path,
    model: str,
    request: ModelRequest,
    *,
    method: str,
    size: float | None,
    target: str | None,
    finding: str | None,
    limit: int,
    seed: int,
    device: str,
    images_out: Path | None,
    progress: Progress,
    remark: Remark,
) -> pd.DataFrame:
    """A row per image. The images have no labels, so the model's own decision is the one to turn."""
    chosen, (ids, sources) = ATTACKS.pick(method), image_sources(images)
    if len(ids) > limit:
        remark(f"Attacking {limit:,} of {len(ids):,} images. Change that with --limit.")
        ids = ids.sample(limit, random_state=seed).sort_index()

    import torch

    from featureuse.adversarial import campaign
    from featureuse.adversarial.export import write_images
    from featureuse.adversarial.goal import Goal, classifier_of
    from featureuse.explain.saliency import batch_size
    from featureuse.models import devices
    from featureuse.models.network import as_batch

    network, names = request.network(model, remark)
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
            remark(f"{name}: {problem}")
    if not decoded:
        raise InputError("No image could be read. Choose others.")

    pixels, batch = as_batch(np.stack(list(decoded.values()))), batch_size(network)
    decided = torch.cat([classifier(part).argmax(dim=1) for part in pixels.split(batch)])
    goal = Goal(classifier, torch.full_like(decided, names.index(target)) if target else decided, bool(target), seed)
    done = campaign.run(goal, pixels, names, method, size, batch, progress)
    done.table.insert(0, "id", list(decoded))
    if images_out:
        done.table["file"] = write_images(images_out, list(decoded), done)
    return done.table
