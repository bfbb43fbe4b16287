"""Saliency maps of a study's images. Each is kept once it is drawn."""

import threading
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image

from featureuse._base.arrays import Floats
from featureuse._base.errors import DoesNotFit, InputError
from featureuse._base.files import replacing, value_hash
from featureuse.data.images import Unreadable, read_image
from featureuse.explain.methods import SALIENCY
from featureuse.figures.pictures import as_seen, mask_as_seen, outlined, with_heat
from featureuse.study.columns import network_key
from featureuse.study.models import loaded
from featureuse.study.settings import Model
from featureuse.study.snapshot import Snapshot

_turn = threading.Lock()  # tabs share a network, and Captum's hooks would mix their gradients


@dataclass(frozen=True)
class Overlay:
    picture: Image.Image
    caption: str


def overlay(
    state: Snapshot, model: Model, target: str, row: int, method: str, opacity: float = 0.7, outline: bool = False
) -> Overlay:
    """Raises `InputError` with the reason where there is no map to draw."""
    heat, output = saliency_map(state, model, target, row, method)
    assert model.network
    files, preprocessing = state.dataset.files, model.network.preprocessing
    picture = with_heat(as_seen(files["image"][row], preprocessing), heat, opacity)
    if outline and isinstance(mask := files["mask"][row], str):
        with suppress(Unreadable):
            picture = outlined(picture, mask_as_seen(mask, preprocessing))
    return Overlay(picture, conservation(heat, output) if SALIENCY[method].adds_up else "")


def conservation(heat: Floats, output: float) -> str:
    return f"Conserves {heat.sum() / output:.0%} of the logit {output:+.1f}" if output else ""


def saliency_map(state: Snapshot, model: Model, target: str, row: int, method: str) -> tuple[Floats, float]:
    """The map, and the raw output that it explains."""
    if obstacle := SALIENCY.pick(method).obstacle(model.abilities):
        raise DoesNotFit(obstacle)
    weights, image, index = network_key(state.study, model, 0), state.hashed["image"][row], model.classes.index(target)
    if weights is None or not isinstance(image, str):
        raise InputError(f"'{model.name}' has not run on this image yet. Run the tests first.")
    file = (
        state.study.folder
        / "cache"
        / "saliency"
        / f"{value_hash(weights, image, index, method, SALIENCY[method].version)}.npz"
    )
    with suppress(OSError, ValueError, KeyError, EOFError), np.load(file) as kept:
        return kept["heat"], float(kept["output"])

    from featureuse.explain import saliency
    from featureuse.models.network import as_batch

    with _turn:
        network = loaded(state.study, model)
        pixels = as_batch(network.preprocessing.pixels(read_image(state.dataset.files["image"][row]))[None])
        heat = saliency.maps(network, pixels, index, method)[0]
        output = network(pixels)[0, index].item() if SALIENCY[method].adds_up else 0.0
    if flaw := saliency.flaw(heat):
        raise InputError(flaw)
    with suppress(OSError), replacing(file) as temporary, temporary.open("wb") as stream:
        np.savez(stream, heat=heat, output=output)
    return heat, output
