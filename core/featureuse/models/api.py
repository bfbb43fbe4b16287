"""Scoring samples with any model: `featureuse.predict`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from featureuse._base.cluster import Machine
from featureuse._base.errors import InputError, checked
from featureuse._base.progress import Progress, silent
from featureuse.data import arrays, folders
from featureuse.models import estimators
from featureuse.models import trust as trusting
from featureuse.models.formats import code_files
from featureuse.models.spec import Activation, Aggregate, NetworkSpec, Precision, activate, aggregated, class_names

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
    activation: Activation | None = None,
    copies: int = 1,
    aggregate: Aggregate = "mean",
    precision: Precision = "float32",
    device: str = "auto",
    scheduler: str | None = None,
    trust: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """Score samples with a model. The keyword arguments are those of `featureuse predict`.

    Args:
        model: A file, a folder or a published name; a torch module; a scikit-learn estimator; or a function from
            (N, H, W, 3) uint8 images to (N, classes) scores. A list of them is an ensemble.
        inputs: A folder of images, an array file, or an array of images. An estimator or a function also takes a
            table, which it gets unchanged.

    Returns:
        A column per class. For images, also `id`, and `attrs["problems"]` lists the unreadable ones as (id, reason).
    """
    sizes = ["x".join(map(str, np.atleast_1d(one))) if one is not None else None for one in (size, crop)]
    channels = [",".join(map(str, np.atleast_1d(one))) if one is not None else None for one in (mean, std)]
    request = Request(
        model if isinstance(model, list | tuple) else [model],
        list(map(str, classes)) if classes is not None else [],
        name,
        arch,
        (sizes[0], sizes[1], channels[0], channels[1]),
        activation,
        {"copies": copies, "aggregate": aggregate, "precision": precision},
        trust,
    )
    if not isinstance(inputs, str | PathLike) and np.ndim(inputs) == 2:
        return request.on_table(inputs)
    return request.on_images(inputs, Machine(device, scheduler), seed, silent, lambda remark: None)


@dataclass(frozen=True)
class Request:
    models: Sequence[Any]
    classes: list[str]
    name: str | None
    architecture: str | None
    preprocessing: tuple[str | None, str | None, str | None, str | None]  # size, crop, mean and std, as typed
    activation: Activation | None
    settings: dict[str, Any]
    trust: bool

    def on_table(self, table: Any) -> pd.DataFrame:
        members = []
        for model in self.models:
            if not callable(function := estimators.scorer_of(model)) or hasattr(model, "state_dict"):
                raise InputError("Only an estimator or a function scores a table. Give this model images.")
            outputs = activate(np.reshape(function(table), (len(table), -1)), self.activation or "none")
            names = class_names(self.classes or estimators.classes_of(model, outputs.shape[1]), outputs.shape[1])
            members.append(pd.DataFrame(outputs, getattr(table, "index", None), names))
        return self._combined(members)

    def on_images(
        self, images: Any, machine: Machine, seed: int, progress: Progress, remark: Callable[[str], None]
    ) -> pd.DataFrame:
        if isinstance(images, str | PathLike):
            found = folders.without_masks(folders.find_images(Path(images).absolute()))
            ids, sources = found["id"], found["path"].to_list()
        else:
            stack = np.asarray(images)
            full = arrays.full_scale(stack, "The images' pixels")
            ids = pd.Series(np.arange(len(stack)).astype(str), dtype="str")
            sources = [arrays.as_pixels(image, full) for image in stack]
        from featureuse.models.predict import predict as run

        networks, names = zip(*(self.network(model, remark) for model in self.models), strict=True)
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
            [pd.DataFrame(network.spec.scores(own), columns=columns) for network, own, columns in members]
        )
        table = pd.concat([ids.rename("id"), table], axis=1)
        table.attrs["problems"] = problems
        return table

    def _combined(self, members: list[pd.DataFrame]) -> pd.DataFrame:
        first = members[0]
        scores = aggregated(np.stack([member[first.columns] for member in members]), self.settings["aggregate"])
        return pd.DataFrame(scores, first.index, [f"{self.name}:{one}" if self.name else one for one in first])

    def network(self, model: Any, remark: Callable[[str], None]) -> tuple["Network", list[str]]:
        from featureuse.models import in_memory
        from featureuse.models.network import Proposal, load, propose

        saved = isinstance(model, str | PathLike)
        own_scores = NetworkSpec(weights="", activation="softmax" if hasattr(model, "state_dict") else "none")
        proposal = propose(str(model), self.architecture) if saved else Proposal(own_scores)
        changes = {"preprocessing": proposal.spec.preprocessing.changed(*self.preprocessing), **self.settings}
        spec = checked(
            NetworkSpec,
            dict(proposal.spec) | changes | {"activation": self.activation or proposal.spec.activation},
            "The model's settings",
        )
        for file in code_files(spec) if self.trust else []:
            trusting.grant(Path(file))
        network = load(spec) if saved else in_memory.network_of(model, spec)
        if spec.architecture and not self.architecture:
            remark(f"The weights fit {spec.architecture}.")
        if not (proposal.knows_size or self.preprocessing[0]):
            remark("Resizing to 224 x 224. If the model was trained on another size, give it with --size.")
        if network.gives_probabilities and self.activation is None:
            network.spec.activation = "none"
            remark("The model gives probabilities itself, so no softmax is added.")
        classes = self.classes or list(proposal.classes) or estimators.classes_of(model, network.outputs)
        return network, class_names(classes, network.outputs)
