"""Training a study's network, whole or its head, on rows that are split by group."""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image
from safetensors.torch import save

from featureuse._base.arrays import Floats, Ints, Pixels
from featureuse._base.errors import InputError
from featureuse._base.files import file_hash, value_hash, write_bytes
from featureuse.analyses.confirming.editor import Editor
from featureuse.analyses.fixing.training import TrainingOptions
from featureuse.analyses.task import Task
from featureuse.data.images import read_image
from featureuse.explain.edits import painted_out
from featureuse.features.sample import Missing, Sample
from featureuse.models import devices, layers
from featureuse.models.network import Network, as_batch
from featureuse.models.weights import plain_state
from featureuse.training import pairs, splits, trainer
from featureuse.training.debias import SCHEDULES, Bias
from featureuse.training.trainer import Penalty, Schedule, Tensor

MIN_IMAGES = 10  # in each part of the split, and to train on pairs
ALSO = 0.4  # the chance of each further edit in an image. Not tuned
TIED = 10  # a label is tied to a feature if this many of its images have it for each that does not


@dataclass(eq=False)
class Retrainer:
    task: Task
    options: TrainingOptions
    network: Network
    key: str  # of the network's embeddings
    codes: Ints
    parts: Ints
    bias: Bias | None = None
    output: int | None = None  # of several findings, the one that `codes` is about
    usual: Schedule | None = None  # by default, that of the part
    curves: dict[str, trainer.Curve] = field(default_factory=dict)

    @cached_property
    def _embedded(self) -> tuple[Ints, Tensor]:
        """The readable training and validation rows, and their embeddings."""
        counts = np.bincount(self.parts[self.parts >= 0], minlength=3)
        if counts.min() < MIN_IMAGES:
            raise InputError(
                f"Training, validation and test have {', '.join(map(str, counts))} images, and need {MIN_IMAGES} each. "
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
    def schedule(self) -> Schedule:
        usual = self.usual or SCHEDULES[self.options.part]
        return replace(usual, epochs=self.options.epochs or usual.epochs, rate=self.options.rate or usual.rate)

    @cached_property
    def _layer(self) -> str:
        return layers.classifier(self.network)

    def original_outputs(self) -> Floats:
        return self.network.body.get_submodule(self._layer)(self._embeddings(splits.VALIDATION)).numpy()

    def train(
        self, name: str, schedule: Schedule, penalty: Penalty | None = None, part: str | None = None
    ) -> tuple[dict[str, Tensor], Floats]:
        """The tensors that changed, and the raw outputs for the validation rows."""
        rows, embeddings = self.rows(splits.TRAINING), self._embeddings(splits.TRAINING)
        examples = trainer.TrainingSet(lambda batch: embeddings[batch], self.codes[rows], output=self.output)
        if self.bias:
            examples = replace(examples, bias=self.bias.values[rows], levels=self.bias.levels[rows])
        train = partial(self._trainer(name), schedule=schedule, penalty=penalty)
        if (part or self.options.part) == "head":
            linear = self.network.body.get_submodule(self._layer)
            assert isinstance(linear, torch.nn.Linear)
            self._note(name, train(head := trainer.Head(linear, embeddings), examples))
            changed = {f"{self._layer}.{key}": value.detach() for key, value in head.merged().items()}
            return changed, head(self._embeddings(splits.VALIDATION)).detach().numpy()
        # It stays in evaluation mode: balanced batches would shift the normalisation's statistics away from real data.
        network = self._copy().to(devices.pick(self.task.machine.device)).requires_grad_()
        self._note(name, train(network, replace(examples, inputs=lambda batch: as_batch(self._images(rows[batch])))))
        return self._finished(network)

    def _without(self, editor: Editor, rows: Ints, painted: dict[int, Pixels]) -> Ints:
        """The rows that lack what is pasted. Where a label hardly has any, it is painted out of that label's."""
        having, lacking = (side[rows] for side in editor.sides)
        counts = pd.crosstab(self.codes[rows], lacking).reindex(columns=[False, True], fill_value=0)
        tied = counts.index[(counts[True] < MIN_IMAGES) & (counts[False] > TIED * counts[True].clip(lower=1))]
        for row in rows[having & np.isin(self.codes[rows], tied)]:
            self.task.progress("Painting it out", len(painted), int(having.sum()))
            with suppress(Missing):
                sample = self._sample(row, painted)
                painted[row] = painted_out(sample.image, editor.place(row, sample))
        if len(rows := rows[lacking | np.isin(rows, list(painted))]) < MIN_IMAGES:
            raise InputError(f"Only {len(rows)} training images lack '{editor.feature}'. Add more.")
        return rows

    def _sample(self, row: int, painted: dict[int, Pixels]) -> Sample:
        sample = self.task.small_sample(row)
        return sample.edited(painted[row]) if row in painted else sample

    def train_on_pairs(self, name: str, editors: Sequence[Editor]) -> tuple[dict[str, Tensor], Floats]:
        """All but the last layer. Like `train`, it returns the tensors and the outputs for the validation rows."""
        rows, device = self.rows(splits.TRAINING), devices.pick(self.task.machine.device)
        painted: dict[int, Pixels] = {}
        editors = sorted(editors, key=lambda editor: editor.rows is None)  # a camera sees what lies on the skin
        for editor in (editor for editor in editors if editor.rows is not None):
            rows = self._without(editor, rows, painted)

        def seen(pixels: Pixels) -> Pixels:
            return self.network.preprocessing.pixels(Image.fromarray(pixels))

        def edit(index: int, rng: np.random.Generator) -> Pixels:
            sample, surely = self._sample(row := rows[index], painted), rng.integers(len(editors))
            for place, editor in enumerate(editors):
                if place == surely or rng.random() < ALSO:
                    with suppress(Missing):
                        sample = sample.edited(editor.at_random(row, sample, rng))
            return seen(sample.image)

        def image(index: int) -> Pixels:
            return seen(self._sample(rows[index], painted).image)

        original, network = self._copy().to(device), self._copy().to(device).requires_grad_()
        taught = bool(painted) and self.output is None
        network.body.get_submodule(self._layer).requires_grad_(taught)
        # Where the original teaches, balancing the classes would only repeat the few images of the rare ones.
        self.usual = replace(self.schedule, balanced=taught)
        losses = pairs.Pairs(original, self._layer, image, edit, self.codes[rows] if taught else None)
        examples = trainer.TrainingSet(
            lambda batch: as_batch(self._images(rows[batch])), self.codes[rows], losses=losses
        )
        self._note(name, self._trainer(name)(network, examples, schedule=self.schedule))
        return self._finished(network)

    def _trainer(self, name: str) -> Callable[..., trainer.Curve]:
        return partial(
            trainer.train,
            seed=self.task.seed,
            checkpoint=self.task.work / f"{value_hash(name)}.safetensors",
            on_step=partial(self.task.progress, f"Training: {name}"),
            on_epoch=partial(self._note, name),
        )

    def _images(self, rows: Ints) -> Pixels:
        return np.asarray(self._pixels[np.searchsorted(self._embedded[0], rows)])

    def _finished(self, network: Network) -> tuple[dict[str, Tensor], Floats]:
        batches = np.array_split(rows := self.rows(splits.VALIDATION), -(-len(rows) // self.schedule.batch))
        with torch.no_grad():
            outputs = torch.cat([network(as_batch(self._images(batch))) for batch in batches])
        return plain_state(network.body), outputs.numpy()

    def _note(self, name: str, curve: trainer.Curve) -> None:
        self.curves[name] = curve
        write_bytes(self.task.work / "curves.json", self._curve_table().to_json().encode())

    def _curve_table(self) -> pd.DataFrame:
        return pd.DataFrame({"Method": name, **point} for name, curve in self.curves.items() for point in curve)

    def keep(self, tensors: dict[str, Tensor]) -> str:
        """Under a name that its content decides, so that a later training never replaces it."""
        write_bytes(
            temporary := self.task.work / "weights",
            save({name: tensor.contiguous() for name, tensor in tensors.items()}),
        )
        file = self.task.state.study.folder / "files" / "models" / f"{file_hash(temporary)[:12]}.safetensors"
        file.parent.mkdir(parents=True, exist_ok=True)
        return self.task.state.study.stored(temporary.replace(file))

    @cached_property
    def seen(self) -> str:
        """The file of the ids that are not to be tested on."""
        return self.task.keep_ids(self.parts != splits.TEST)

    def record(self) -> dict[str, Any]:
        """The fields that every `TrainingResult` has."""
        parts = np.array(["training", "validation", "test", "unused"])[self.parts]
        return {
            "split": pd.DataFrame({"id": self.task.files["id"], "part": parts}),
            "training_curves": self._curve_table(),
            "schedule": str(self.schedule),
        }
