"""A model as the user names it, loaded; and `featureuse.predict`, which scores samples with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from featureuse._base.cluster import Machine
from featureuse._base.errors import InputError, checked, listing
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import Progress, silent, warn
from featureuse.data import arrays, folders
from featureuse.data.grey import in_grey_range
from featureuse.data.images import Source
from featureuse.data.scores import Score
from featureuse.models import estimators
from featureuse.models import trust as trusting
from featureuse.models.formats import code_files
from featureuse.models.spec import (
    Activation,
    Aggregate,
    NetworkSpec,
    PixelFormat,
    Precision,
    Preprocessing,
    Proposal,
    activate,
    aggregated,
    class_names,
)

if TYPE_CHECKING:
    from featureuse.models.network import Network

Size = int | tuple[int, int] | str | None
Channels = float | Sequence[float] | str | None


def predict(
    model: Any,
    inputs: Any,
    *,
    classes: Sequence[str] | None = None,
    name: str | None = None,
    arch: str | None = None,
    size: Size = None,
    crop: Size = None,
    mean: Channels = None,
    std: Channels = None,
    pixel_format: PixelFormat | None = None,
    ema: bool | None = None,
    grey_range: tuple[float, float] | None = None,
    activation: Activation | None = None,
    copies: int = 1,
    aggregate: Aggregate = "mean",
    precision: Precision = "float32",
    device: str = "auto",
    scheduler: str | None = None,
    trust: bool = False,
    seed: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Score samples with a model.

    Args:
        model: A file, a folder or a published name; a torch module; a scikit-learn estimator; or a function from
            (N, H, W, 3) uint8 images to (N, classes) scores. A list of them is an ensemble.
        inputs: A folder of images, an image file or a list of them, an array file, or an array of images. An
            estimator or a function also takes a table, which it gets unchanged.
        classes: The names of the model's outputs, in order.
        name: Name the columns NAME:CLASS.
        arch: A timm or torchvision name, or a Python file. By default, found from the weights.
        size: Resize to this: a number, or (height, width).
        crop: Then cut this out of the centre.
        mean: Subtracted from pixels that run from 0 to 1.
        std: What they are then divided by.
        pixel_format: What the model takes, and what `mean` and `std` are in: "rgb" or "bgr" from 0 to 1, "rgb255" or
            "bgr255".
        ema: Whether to take the averaged weights, where a file has both kinds. By default, yes.
        grey_range: The values of black and white, as for `score`.
        activation: "softmax", "sigmoid", or "none" for the raw outputs.
        copies: Score this many randomly augmented copies of each image.
        aggregate: "mean" or "max", of the copies and of an ensemble.
        precision: "float32" or "bfloat16".
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        scheduler: The address of a Dask scheduler to run on.
        trust: Load a model file that can run code.
        seed: Seeds the copies.
        n_jobs: How many cores to use. By default all; -2 leaves one free.

    Returns:
        A column per class. For images, also `id`, and `attrs["problems"]` lists the unreadable ones as (id, reason).

    Example:
        >>> list(featureuse.predict("demo/files/fair.safetensors", "demo/files/images", size=48, classes=["a", "b"]))
        ['id', 'a', 'b']
    """
    names = () if classes is None else list(map(str, classes))
    request = ModelRequest(
        names, arch, size, crop, mean, std, pixel_format, ema, activation, trust, copies, aggregate, precision
    )
    models = model if isinstance(model, list | tuple) else [model]
    if not isinstance(inputs, str | PathLike) and np.ndim(inputs) == 2:
        return request.on_table(models, inputs, name)
    with limited_cores(n_jobs), in_grey_range(grey_range):
        return request.on_images(models, inputs, name, Machine(device, scheduler), seed, silent, warn)


def image_sources(images: Any) -> tuple[pd.Series, list[Source]]:
    """The ids and the images of a folder, a file, a list of files, or an array."""
    if isinstance(images, str | PathLike):
        path = Path(images).expanduser().absolute()
        if not (path.is_file() and not arrays.array_files(path)):
            found = folders.without_masks(folders.find_images(path))
            return found["id"], found["path"].to_list()
        images = [path]
    if len(images) and isinstance(next(iter(images)), str | PathLike):
        return pd.Series([folders.id_of(Path(file).name) for file in images], dtype="str"), list(map(str, images))
    stack = np.asarray(images)
    full = arrays.full_scale(stack, "The images' pixels")
    return pd.Series(np.arange(len(stack)).astype(str), dtype="str"), [arrays.as_pixels(image, full) for image in stack]


@dataclass(frozen=True)
class ModelRequest:
    """What the user says of a model. Whatever is left out comes from its files."""

    classes: Sequence[str] = ()
    arch: str | None = None
    size: Size = None
    crop: Size = None
    mean: Channels = None
    std: Channels = None
    pixel_format: PixelFormat | None = None
    ema: bool | None = None
    activation: Activation | None = None
    trust: bool = False
    copies: int = 1
    aggregate: Aggregate = "mean"
    precision: Precision = "float32"

    @property
    def _sizes(self) -> tuple[str | None, str | None]:
        size, crop = (
            None if side is None else "x".join(map(str, np.atleast_1d(side))) for side in (self.size, self.crop)
        )
        return size, crop

    def on_table(self, models: Sequence[Any], table: Any, name: str | None) -> pd.DataFrame:
        members = []
        for model in models:
            if not callable(function := estimators.scorer_of(model)) or hasattr(model, "state_dict"):
                raise InputError("Only an estimator or a function scores a table. Give this model images.")
            outputs = activate(np.reshape(function(table), (len(table), -1)), self.activation or "none")
            names = class_names(list(self.classes) or estimators.classes_of(model, outputs.shape[1]), outputs.shape[1])
            members.append(pd.DataFrame(outputs, getattr(table, "index", None), names))
        return self._combined(members, name)

    def on_images(
        self,
        models: Sequence[Any],
        images: Any,
        name: str | None,
        machine: Machine,
        seed: int,
        progress: Progress,
        remark: Callable[[str], None],
    ) -> pd.DataFrame:
        ids, sources = image_sources(images)
        for side in self._sizes:  # a mistake in them is refused before torch is loaded
            Preprocessing().changed(side, None, None, None)

        from featureuse.models.predict import predict as run

        networks, names = zip(*(self.network(model, remark) for model in models), strict=True)
        if len({frozenset(own) for own in names}) > 1:
            raise InputError("The members of an ensemble must have the same classes. Name them with --classes.")
        outputs = [np.empty((len(sources), network.outputs)) for network in networks]
        problems: list[tuple[str, str]] = []
        for batch in run(networks, sources, machine=machine, seed=seed):
            for whole, part in zip(outputs, batch.outputs, strict=True):
                whole[batch.rows] = part
            problems += [
                (ids[row], problem) for row, problem in zip(batch.rows, batch.problems, strict=True) if problem
            ]
            progress("Running the model", batch.rows.stop, len(sources))
        members = zip(networks, outputs, names, strict=True)
        table = self._combined(
            [pd.DataFrame(network.spec.scores(own), columns=columns) for network, own, columns in members], name
        )
        table = pd.concat([ids.rename("id"), table], axis=1)
        table.attrs["problems"] = problems
        return table

    def _combined(self, members: list[pd.DataFrame], name: str | None) -> pd.DataFrame:
        first = members[0]
        scores = aggregated(np.stack([member[first.columns] for member in members]), self.aggregate)
        return pd.DataFrame(scores, first.index, [Score(name or "", target).column for target in first])

    def network(
        self, model: Any, remark: Callable[[str], None], guesses: Sequence[Sequence[str]] = ()
    ) -> tuple["Network", list[str]]:
        """With the names of its classes. `guesses` are names to fall back on, if they are as many as its outputs."""
        from featureuse.models import in_memory
        from featureuse.models.network import load, propose

        saved = isinstance(model, str | PathLike)
        sizes = self._sizes
        if saved:
            size = Preprocessing().changed(sizes[1] or sizes[0], None, None, None).size if any(sizes) else None
            proposal = propose(str(model), self.arch, size, len(self.classes))
        else:
            proposal = in_memory.proposal_of(model, self.arch)
        spec = self._applied_to(proposal, sizes[0], sizes[1])
        for file in code_files(spec) if self.trust else []:
            trusting.grant(Path(file))
        network = load(spec) if saved else in_memory.network_of(model, spec)
        network.spec = network.settled()
        for assumption in network.spec.assumed.values():
            remark(assumption)
        classes = list(self.classes or proposal.classes) or estimators.classes_of(model, network.outputs)
        if not classes and (classes := next((list(names) for names in guesses if len(names) == network.outputs), [])):
            remark(f"The outputs are taken to be {listing(classes)}, in this order. If they are not, name the classes.")
        if (network.outputs, len(classes)) == (1, 2):
            remark(f"The one output is taken to be the score for '{classes[1]}', against '{classes[0]}'.")
            classes = classes[1:]
        return network, class_names(classes, network.outputs)

    def _applied_to(self, proposal: Proposal, size: str | None, crop: str | None) -> NetworkSpec:
        start = proposal.spec
        mean, std = (
            None if part is None else ",".join(map(str, np.atleast_1d(part))) for part in (self.mean, self.std)
        )
        told = {"size": size, "normalisation": mean and std, "activation": self.activation, "ema": self.ema is not None}
        told["keras"] = self.pixel_format or told["normalisation"]
        changes = {
            "preprocessing": start.preprocessing.changed(size, crop, mean, std, self.pixel_format),
            "activation": self.activation or start.activation,
            "copies": self.copies,
            "aggregate": self.aggregate,
            "precision": self.precision,
            "ema": start.ema and self.ema is not False,
            "assumed": {topic: text for topic, text in start.assumed.items() if not told.get(topic)},
        }
        spec = checked(NetworkSpec, dict(start) | changes, "The model's settings")
        return spec.with_guesses([topic for topic in proposal.guessed if not told[topic]])
