"""Training a study's network, whole or its head, on rows that are split by group."""

import copy
import json
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
import torch
from safetensors.torch import save

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.errors import InputError
from featureuse._base.files import file_hash, value_hash, write_bytes
from featureuse.data.filters import Filter
from featureuse.data.images import read_image
from featureuse.figures import blocks, charts
from featureuse.figures.blocks import Block
from featureuse.models import devices, layers
from featureuse.models.network import Network, as_batch
from featureuse.study.analyses.options import Retraining
from featureuse.study.analyses.task import Task
from featureuse.training import splits, trainer
from featureuse.training.debias import RECIPES, Bias
from featureuse.training.trainer import Penalty, Recipe, Tensor

FEWEST = 10


def split(task: Task, options: Retraining, codes: Ints, unseen: Bools) -> Ints:
    """Each row's part, or -1. Validation and test rows are `unseen` by the original model."""
    usable, groups = (codes >= 0) & task.files["image"].notna().to_numpy(), task.state.groups.to_numpy()
    parts, shares = np.full(len(codes), -1), (options.validation_share, options.test_share)
    if options.column is None:
        usable &= unseen
        parts[usable] = splits.by_group(groups[usable], codes[usable], (1 - sum(shares), *shares), task.seed)
        return parts
    sides, dataset = (options.training, options.validation, options.test), task.state.dataset
    if not (options.training and options.test) or len({value for side in sides for value in side}) < sum(
        map(len, sides)
    ):
        raise InputError(
            f"Choose the values of '{options.column}' for training and for testing, and none for two parts."
        )
    for part, values in enumerate(sides):
        if values:
            parts[Filter(column=dataset.joined.resolve(options.column), values=values).rows(dataset.frame) & usable] = (
                part
            )
    if not options.validation:  # a model has learnt its own training rows by heart, so they cannot validate
        source = splits.TRAINING if (unseen & (parts == splits.TRAINING)).any() else splits.TEST
        own, share = unseen & (parts == source), shares[0] / (1 if source == splits.TRAINING else sum(shares))
        parts[own] = np.where(
            splits.by_group(groups[own], codes[own], (1 - share, share), task.seed), splits.VALIDATION, source
        )
    return splits.without_leaks(np.where((parts > splits.TRAINING) & ~unseen, -1, parts), groups)


@dataclass(eq=False)
class Retrainer:
    task: Task
    options: Retraining
    network: Network
    key: str  # of the network's embeddings
    codes: Ints
    parts: Ints
    bias: Bias | None = None
    curves: dict[str, trainer.Curve] = field(default_factory=dict)

    @cached_property
    def _embedded(self) -> tuple[Ints, Tensor]:
        """The readable training and validation rows, and their embeddings."""
        counts = np.bincount(self.parts[self.parts >= 0], minlength=3)
        if counts.min() < FEWEST:
            raise InputError(
                f"Training, validation and test have {', '.join(map(str, counts))} images, and need {FEWEST} each. "
                "Change the split."
            )
        rows = np.flatnonzero((self.parts == splits.TRAINING) | (self.parts == splits.VALIDATION))
        embeddings = self.task.outputs(layers.embedder(self._copy()), self.key, rows)
        readable = np.isfinite(embeddings).all(axis=1)
        return rows[readable], torch.from_numpy(embeddings[readable])

    def _copy(self) -> Network:
        return Network(copy.deepcopy(self.network.body), self.network.spec.model_copy(update={"weights": ""}))

    def rows(self, part: int) -> Ints:
        return self._embedded[0][self.parts[self._embedded[0]] == part]

    def _embeddings(self, part: int) -> Tensor:
        return self._embedded[1][self.parts[self._embedded[0]] == part]

    @cached_property
    def _pixels(self) -> np.ndarray:
        """By position among the readable rows. On disk, so that memory does not limit the number of images."""
        rows, preprocessing = self._embedded[0], self.network.preprocessing
        self.task.work.mkdir(parents=True, exist_ok=True)
        with (self.task.work / "pixels").open("wb") as file:
            for done, path in enumerate(self.task.files["image"][rows]):
                self.task.progress("Reading the images", done, len(rows))
                file.write(preprocessing.pixels(read_image(path)).tobytes())
        return np.memmap(self.task.work / "pixels", np.uint8, "r", shape=(len(rows), *preprocessing.input_size, 3))

    @property
    def recipe(self) -> Recipe:
        usual = RECIPES[self.options.part]
        return replace(usual, epochs=self.options.epochs or usual.epochs, rate=self.options.rate or usual.rate)

    @cached_property
    def _layer(self) -> str:
        return layers.classifier(self.network)

    def original_outputs(self) -> Floats:
        return self.network.body.get_submodule(self._layer)(self._embeddings(splits.VALIDATION)).numpy()

    def train(
        self, name: str, recipe: Recipe, penalty: Penalty | None = None, part: str | None = None
    ) -> tuple[dict[str, Tensor], Floats]:
        """The tensors that changed, and the raw outputs for the validation rows."""
        rows, embeddings = self.rows(splits.TRAINING), self._embeddings(splits.TRAINING)
        examples = trainer.Examples(lambda own: embeddings[own], self.codes[rows])
        if self.bias:
            examples = replace(examples, bias=self.bias.values[rows], levels=self.bias.levels[rows])
        train = partial(
            trainer.train,
            recipe=recipe,
            seed=self.task.seed,
            penalty=penalty,
            checkpoint=self.task.work / f"{value_hash(name)}.safetensors",
            on_step=partial(self.task.progress, f"Training: {name}"),
            on_epoch=partial(self._note, name),
        )
        if (part or self.options.part) == "head":
            linear = self.network.body.get_submodule(self._layer)
            assert isinstance(linear, torch.nn.Linear)
            self._note(name, train(head := trainer.Head(linear, embeddings), examples))
            changed = {f"{self._layer}.{own}": value.detach() for own, value in head.merged().items()}
            return changed, head(self._embeddings(splits.VALIDATION)).detach().numpy()
        # It stays in evaluation mode: balanced batches would shift the normalisation's statistics away from real data.
        device = devices.pick(self.task.machine.device)
        network = self._copy().to(device).requires_grad_()
        places = [np.searchsorted(self._embedded[0], self.rows(one)) for one in (splits.TRAINING, splits.VALIDATION)]
        self._note(name, train(network, replace(examples, inputs=lambda own: as_batch(self._pixels[places[0][own]]))))
        with torch.no_grad():
            batches = np.array_split(places[1], -(-len(places[1]) // recipe.batch))
            outputs = torch.cat([network(as_batch(self._pixels[own]).to(device)).cpu() for own in batches])
        return trainer.plain_state(network.body), outputs.numpy()

    def _note(self, name: str, curve: trainer.Curve) -> None:
        self.curves[name] = curve
        write_bytes(self.task.work / "curves.json", self._curve_table().to_json().encode())

    def _curve_table(self) -> pd.DataFrame:
        return pd.DataFrame({"Method": name, **point} for name, curve in self.curves.items() for point in curve)

    def keep(self, tensors: dict[str, Tensor]) -> str:
        """Under a name that its content decides, so that a later training never replaces it."""
        write_bytes(
            temporary := self.task.work / "weights", save({name: one.contiguous() for name, one in tensors.items()})
        )
        file = self.task.state.study.folder / "files" / "models" / f"{file_hash(temporary)[:12]}.safetensors"
        file.parent.mkdir(parents=True, exist_ok=True)
        return self.task.state.study.stored(temporary.replace(file))

    @cached_property
    def seen(self) -> str:
        """The file of the ids that are not to be tested on."""
        ids = self.task.files["id"][self.parts != splits.TEST].to_list()
        write_bytes(
            self.task.state.study.path(file := f"files/models/rows-{value_hash(ids)[:12]}.json"),
            json.dumps(ids).encode(),
        )
        return file

    def record(self) -> list[Block]:
        training, validation, test = np.bincount(self.parts[self.parts >= 0])
        names = np.array(["training", "validation", "test", "unused"])[self.parts]
        return [
            blocks.chart("Training curves", charts.curves(self._curve_table(), "Epoch", "Cross-entropy", "Method")),
            blocks.note(
                f"The {self.options.part} was trained on {training:,} images and validated on {validation:,}; "
                f"{test:,} are kept for "
                f"testing. No group is in two of these. {self.recipe}."
            ),
            blocks.table("split", pd.DataFrame({"id": self.task.files["id"], "part": names}), shown=False),
            blocks.table("training-curves", self._curve_table(), shown=False),
        ]
