"""Attacks on a study's model, and τ⁰."""

import shutil

import numpy as np
import pandas as pd
import torch
from PIL import Image

from featureuse._base.arrays import Ints
from featureuse._base.errors import DoesNotFit, InputError, unknown
from featureuse.adversarial import campaign
from featureuse.adversarial.export import write_images
from featureuse.adversarial.goal import Classifier, Goal, Tensor, classifier_of
from featureuse.adversarial.methods import ATTACKS
from featureuse.adversarial.tau import TauZero, tau_zero
from featureuse.explain import saliency
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.figures.pictures import with_heat
from featureuse.models.network import as_pixels
from featureuse.study.analyses import options as settings
from featureuse.study.analyses.decisions import decision
from featureuse.study.analyses.task import Task
from featureuse.study.models import load_network

SHOWN, STRIP = 3, 7


def _correct(task: Task, model: Classifier, codes: Ints, count: int) -> Ints:
    """Rows that the model classifies correctly."""
    found: list[int] = []
    for rows, pixels in task.batches(task.rows(5 * count + 50, codes >= 0), "Finding correctly classified images"):
        with torch.no_grad():
            found += rows[model(pixels).argmax(dim=1).numpy() == codes[rows]].tolist()
        if len(found) >= count:
            break
    if not found:
        raise InputError(f"'{task.model.name}' classifies none of these images correctly. Check its classes.")
    return np.array(found[:count])


def attack(task: Task, options: settings.Attack) -> list[Block]:
    method = ATTACKS.pick(options.method)
    if method.needs not in task.model.abilities:
        raise DoesNotFit(f"{method.title} needs gradients. Use the one-pixel attack.")
    names, codes, output = decision(task, options.finding)
    if options.towards and options.towards not in names:
        raise unknown("class", options.towards, names)
    model, target = classifier_of(task.network, output), names.index(options.towards) if options.towards else -1
    rows = _correct(task, model, np.where(codes == target, -1, codes), options.images)
    pixels, size = task.pixels(rows), method.size if options.size is None else options.size
    goal = Goal(model, torch.from_numpy(np.where(target < 0, codes[rows], target)), target >= 0, task.seed)
    shares = campaign.SWEEP if method.size and method.needs == "gradients" else (1,)
    runs = [
        campaign.run(
            goal, pixels, names, method.name, size and size * share, saliency.batch_size(task.network), task.progress
        )
        for share in shares
    ]
    each, images, ids = runs[-1].table, runs[-1].images, task.files["id"][rows].to_list()
    shutil.rmtree(task.folder / "images", ignore_errors=True)
    each.insert(0, "file", write_images(task.folder / "images", ids, images))
    each.insert(0, "id", ids)
    fooled = each[each["success"]]
    sizes = (
        f" The median change has the length {fooled['length'].median():.3g}/255. No pixel moves by more than "
        f"{fooled['largest_change'].max():.3g}/255."
    )
    result: list[Block] = [
        blocks.finding(
            f"{method.title} turns the decision of '{task.model.name}'{f' to “{options.towards}”' * (target >= 0)} on "
            f"{len(fooled):,} of {len(each):,} correctly classified images." + sizes * bool(len(fooled))
        ),
        blocks.note(
            f"Saved with 8 bits, {each['success_as_png'].sum():,} still fool it. exact.npy holds them unrounded."
        ),
    ]
    for index in each.sort_values("success", ascending=False, kind="stable").index[:SHOWN]:
        result.append(_example(task, each.loc[index], pixels[index], images[index], names, output))
    return [
        *result,
        *_transfer(
            task, pixels[fooled.index.to_list()], images[fooled.index.to_list()], fooled["before"], names, output
        ),
        blocks.table("each-image", each, shown=False),
        blocks.table("success-curve", campaign.success_curve([one.table for one in runs]), shown=False),
        blocks.Offer(
            action="download",
            label="Download the images",
            details={"path": task.state.study.stored(task.folder / "images")},
        ),
    ]


def _example(task: Task, row: pd.Series, before: Tensor, after: Tensor, names: list[str], output: int | None) -> Block:
    pair, change = torch.stack([before, after]), after - before
    factor = 0.5 / (change.abs().max().item() or 0.5)
    first, second = map(Image.fromarray, as_pixels(pair))
    shown = [first, Image.fromarray(as_pixels(0.5 + factor * change[None])[0]), second]
    captions = [
        f"{row['id']}: {row['before']} {row['score_before']:.2f}",
        f"The change, x {factor:.0f}",
        f"Result: {row['after']} {row['score_after']:.2f}",
    ]
    for picture, pixels, name in zip((first, second), pair, (row["before"], row["after"]), strict=True):
        index = names.index(name) if output is None else output
        method, heat = saliency.first_fitting(task.network, pixels[None], index, task.model.abilities)
        if saliency.flaw(heat[0]) is None:
            shown.append(with_heat(picture, heat[0]))
            captions.append(f"{method.title} for {task.model.classes[index]}")
    return blocks.pictures(shown, captions)


def _transfer(
    task: Task, before: Tensor, after: Tensor, truth: pd.Series, names: list[str], output: int | None
) -> list[Block]:
    """Among the examples whose original the other model gets right, those that it gets wrong."""
    rows = []
    for other in task.state.settings.models:
        needed = names if output is None else names[1:]
        if (
            other == task.model
            or not (other.network and len(before) and set(needed) <= set(other.classes))
            or other.name in task.state.errors
        ):
            continue
        task.progress("Trying them on the other models", 0, 1)
        network = load_network(task.state.study, other)
        model = classifier_of(network, None if output is None else other.classes.index(names[1]))
        right = []
        for images in (before, after):
            resized = torch.nn.functional.interpolate(
                images, network.preprocessing.input_size, mode="bilinear", antialias=True
            )
            with torch.no_grad():
                decided = torch.cat([model(part).argmax(dim=1) for part in resized.split(saliency.batch_size(network))])
            right.append(np.array(other.classes if output is None else names)[decided.numpy()] == truth.to_numpy())
        rows.append((other.name, right[0].sum(), (right[0] & ~right[1]).sum()))
    frame = pd.DataFrame(rows, columns=["Other model", "Right before", "Then fooled too"])
    return [blocks.table("transfer", frame.assign(Share=frame.iloc[:, 2] / frame.iloc[:, 1]))] if rows else []


def tau0(task: Task, options: settings.TauZero) -> list[Block]:
    names, codes, output = decision(task, options.finding)
    model = classifier_of(task.network, output)
    rows = _correct(task, model, codes, min(2 * options.pairs, 2000))
    groups = task.state.groups.to_numpy()[rows]
    found = tau_zero(
        model,
        lambda own: task.pixels(rows[own]),
        codes[rows],
        groups,
        options.pairs,
        task.seed,
        saliency.batch_size(task.network),
        task.progress,
    )
    return tau_blocks(found, model, task.pixels(rows[found.pairs[0]]), names)


def tau_blocks(found: TauZero, model: Classifier, pair: Tensor, names: list[str], private: bool = True) -> list[Block]:
    counts = np.unique(np.geomspace(5, len(found.distances), 20).round().astype(int))
    mean, error = 255 * np.array([found.estimate(count) for count in counts]).T
    path = pd.DataFrame({"Pairs": counts, "τ⁰": mean, "low": mean - 1.96 * error, "high": mean + 1.96 * error})
    shares = torch.linspace(0, 1, STRIP)
    blends = pair[:1].lerp(pair[1:], shares.view(-1, 1, 1, 1))
    with torch.no_grad():
        decided = model(blends).argmax(dim=1)
    captions = [f"{share:.0%}: {names[index]}" for share, index in zip(shares.tolist(), decided.tolist(), strict=True)]
    return [
        blocks.finding(
            f"τ⁰ is {mean[-1]:,.0f} ± {error[-1]:,.0f} (standard error), for pixels from 0 to 255. On average the "
            f"decision changes {found.blends.mean():.0%} of the way to the other image."
        ),
        blocks.pictures(as_pixels(blends.expand(-1, 3, -1, -1)), captions, STRIP, private),
        blocks.chart(
            "The estimate as pairs are added, with its 95% interval", charts.curves(path, "Pairs", "τ⁰", log_x=True)
        ),
        blocks.table("tau0", path, shown=False),
    ]
