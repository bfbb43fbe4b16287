"""Saliency maps of a study's images. Each is kept once it is drawn."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
import plotly.graph_objects as go
from PIL import Image

from featureuse._base.arrays import Floats
from featureuse._base.errors import DoesNotFit, InputError
from featureuse._base.files import replacing, value_hash
from featureuse.data.images import Unreadable, read_image, thumbnail
from featureuse.data.scores import Score
from featureuse.explain.methods import ABSENT, SALIENCY, explained, flaw
from featureuse.figures.panel import SIDE, panel
from featureuse.figures.pictures import as_seen, mask_as_seen, outlined, with_heat
from featureuse.storage.settings import Model
from featureuse.study.columns import network_key
from featureuse.study.models import loaded
from featureuse.study.snapshot import Snapshot

_turn = threading.Lock()  # tabs share a network, and Captum's hooks would mix their gradients


@dataclass(frozen=True)
class Overlay:
    picture: Image.Image
    caption: str


@dataclass(frozen=True)
class MapStyle:
    methods: Sequence[str] = ("gradcam",)
    opacity: float = 0.7
    outline: bool = False  # of the mask


def overlay(state: Snapshot, model: Model, target: str, row: int, method: str, style: MapStyle) -> Overlay:
    """Raises `InputError` with the reason where there is no map to draw."""
    heat, output = saliency_map(state, model, target, row, method)
    remark = ""
    if not heat.any() and output < 0 and model.classes == [target]:
        heat, output = saliency_map(state, model, ABSENT + target, row, method)
        remark = f"Nothing speaks for {target}. This is what speaks against it."
    if problem := flaw(heat):
        raise InputError(problem)
    assert model.network
    files, preprocessing = state.dataset.files, model.network.preprocessing
    picture = with_heat(as_seen(files["image"][row], preprocessing), heat, style.opacity)
    if style.outline and isinstance(mask := files["mask"][row], str):
        with suppress(Unreadable):
            picture = outlined(picture, mask_as_seen(mask, preprocessing))
    return Overlay(picture, conservation(heat, output) if SALIENCY[method].adds_up else remark)


def saliency_panel(
    state: Snapshot, models: Sequence[Model], target: str, rows: Sequence[int], style: MapStyle, side: int = SIDE
) -> go.Figure:
    """A column per image, and a row per model and method."""

    def picture(model: Model, method: str, row: int) -> Image.Image | None:
        with suppress(InputError):
            return overlay(state, model, target, row, method, style).picture
        return None

    files = state.dataset.files.loc[list(rows)]
    pictures: dict[str, list[Image.Image | None]] = {"Image": list(map(thumbnail, files["image"]))}
    for model, method in product(models, style.methods):
        if any(maps := [picture(model, method, row) for row in rows]):
            pictures[f"{model.name}, {SALIENCY[method].title}"] = maps
    labels = state.dataset.label_text[files.index].fillna("").map(state.names.label)
    captions = files["id"] + ", " + labels if side == SIDE else labels
    return panel(list(pictures.values()), list(pictures), captions.to_list(), side)


def top_class(state: Snapshot, model: Model, row: int) -> str:
    part = state.models[model.name]
    if isinstance(part, InputError) or part.values.loc[row].isna().all():
        raise InputError(f"'{model.name}' has no score for this image yet. Run the study, or name the class.")
    scores = part.values.loc[row]
    yes_or_no = len(scores) == 1 and model.network is not None and model.network.activation != "none"
    return (ABSENT if yes_or_no and scores.iloc[0] < 0.5 else "") + Score.of(scores.idxmax()).target


def conservation(heat: Floats, output: float) -> str:
    return f"Conserves {heat.sum() / output:.0%} of the logit {output:+.1f}" if output else ""


def saliency_map(state: Snapshot, model: Model, target: str, row: int, method: str) -> tuple[Floats, float]:
    """The map, and the raw output that it explains."""
    if obstacle := SALIENCY.pick(method).obstacle(model.abilities):
        raise DoesNotFit(obstacle)
    others = [name for name in state.dataset.labels.names if name not in model.classes]
    index, absent = explained(target, model.classes, others[0] if len(others) == 1 else None)
    weights, image = network_key(state.study, model, 0), state.hashed["image"][row]
    if weights is None or not isinstance(image, str):
        raise InputError(f"'{model.name}' has not run on this image yet. Run the tests first.")
    key = value_hash(weights, image, ~index if absent else index, method, SALIENCY[method].version)
    file = state.study.folder / "cache" / "saliency" / f"{key}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError), np.load(file) as kept:
        return kept["heat"], float(kept["output"])

    from featureuse.explain import saliency
    from featureuse.models.network import as_batch

    with _turn:
        network = loaded(state.study, model)
        pixels = as_batch(network.preprocessing.pixels(read_image(state.dataset.files["image"][row]))[None])
        network = network.negated() if absent else network
        heat = saliency.maps(network, pixels, index, method)[0]
        output = network(pixels)[0, index].item()

    with suppress(OSError), replacing(file) as temporary, temporary.open("wb") as stream:
        np.savez(stream, heat=heat, output=output)
    return heat, output
