"""What the code of an analysis works with."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.cluster import Machine
from featureuse._base.errors import InputError, unknown
from featureuse._base.files import value_hash, write_bytes
from featureuse._base.progress import Progress
from featureuse.analyses.result import Result, Shown
from featureuse.data.images import Source, Unreadable, read_image
from featureuse.data.scores import Score
from featureuse.features.sample import Sample
from featureuse.figures.pictures import as_seen
from featureuse.models.spec import aggregated
from featureuse.storage.cache import Store
from featureuse.storage.settings import Model
from featureuse.study.columns import network_key
from featureuse.study.models import load_network
from featureuse.study.snapshot import Snapshot
from featureuse.study.training_rows import held_out

if TYPE_CHECKING:
    import torch

    from featureuse.models.network import Network


SMALL_SIDE = 448  # pixels: twice the usual input of a network
MOST_HELD = 1200  # small images, which with their masks take up to 1.5 GB
SO_FAR = "so-far.json"


@dataclass(eq=False)
class Task:
    state: Snapshot
    chosen: Model | None
    progress: Progress
    machine: Machine
    folder: Path  # for its results
    work: Path  # for what lets it resume
    saved_results: Callable[[Snapshot], list[Result[Any]]]  # the current ones, of this study or another
    _networks: dict[str, "Network"] = field(default_factory=dict)
    _small: dict[int, Sample] = field(default_factory=dict)

    @property
    def model(self) -> Model:
        if self.chosen is None:
            raise InputError("This analysis needs a model. Name one.")
        return self.chosen

    @property
    def seed(self) -> int:
        return self.state.settings.seed

    @property
    def files(self) -> pd.DataFrame:
        return self.state.dataset.files

    @cached_property
    def network(self) -> "Network":
        return self.network_of(self.model)

    def network_of(self, model: Model) -> "Network":
        """This task's own, on its device."""
        from featureuse.models.devices import pick

        if model.name not in self._networks:
            self._networks[model.name] = load_network(self.state.study, model).to(pick(self.machine.device))
        return self._networks[model.name]

    @property
    def batch_size(self) -> int:
        from featureuse.models.network import batch_size

        return batch_size(self.network)

    def output(self, name: str) -> int:
        if name not in self.model.classes:
            raise unknown(f"class of '{self.model.name}' named", name, self.model.classes)
        return self.model.classes.index(name)

    def labels_of(self, name: str) -> list[str]:
        """Those that one of the model's classes stands for."""
        return self.state.scores[self.model.name].stands_for.get(Score(self.model.name, name).column, [])

    def of_class(self, name: str) -> Bools:
        """The rows whose label the class stands for; all of them where it stands for none."""
        meant = self.labels_of(name)
        return self.state.dataset.label_text.isin(meant).to_numpy() | (not meant)

    def rows(self, count: int, among: Bools | None = None, fewest: int = 1) -> Ints:
        """A random sample of the rows that have a readable image and that the model was not trained on."""
        self.state.dataset.require("image", self.model.name)
        usable = held_out(self.state.dataset, self.model) & self.files["image"].notna().to_numpy()
        if not isinstance(part := self.state.models[self.model.name], InputError):
            usable[part.problems.index] = False
        candidates = np.flatnonzero(usable if among is None else usable & among)
        if len(candidates) < fewest:
            raise InputError(
                f"This needs at least {fewest} images that '{self.model.name}' has not seen, and has {len(candidates)}."
            )
        return np.random.default_rng(self.seed).permutation(candidates)[:count]

    def pixels(self, rows: Sequence[int] | Ints) -> "torch.Tensor":
        from featureuse.models.network import as_batch

        paths = self.files["image"].iloc[rows]
        return as_batch(np.stack([self.network.preprocessing.pixels(read_image(path)) for path in paths]))

    def batches(self, rows: Ints, step: str) -> Iterator[tuple[Ints, "torch.Tensor"]]:
        size = self.batch_size
        for start in range(0, len(rows), size):
            self.progress(step, start, len(rows))
            yield rows[start : start + size], self.pixels(rows[start : start + size])

    def keep_ids(self, rows: Bools) -> str:
        """The file of these rows' ids, which a new model is not to be tested on."""
        ids = self.files["id"][rows].to_list()
        write_bytes(
            self.state.study.path(file := f"files/models/rows-{value_hash(ids)[:12]}.json"), json.dumps(ids).encode()
        )
        return file

    def sample(self, row: int) -> Sample:
        """Without a mask, a lesion is outlined automatically; in other images, nothing is."""
        name, image, mask = self.files.loc[row, ["id", "image", "mask"]]
        mask = mask if isinstance(mask, str) else None
        modality = self.state.dataset.modality
        return Sample(name, image, mask, find_lesion=mask is None and (modality is None or modality.finds_outlines))

    @property
    def small_side(self) -> int:
        return max([SMALL_SIDE, *(2 * max(file.preprocessing.input_size) for file in self.state.settings.networks)])

    def small_sample(self, row: int) -> Sample:
        """No larger than the models need, so that many can be held and edited. Raises `Unreadable`."""
        if row not in self._small:
            side = self.small_side
            (image := read_image(self.files["image"][row], side)).thumbnail((side, side))
            if len(self._small) >= MOST_HELD:
                self._small.popitem()
            self._small[row] = self.sample(row).edited(np.asarray(image))
        return self._small[row]

    def publish(self, result: Result[Any]) -> None:
        """For the dashboard to show while the work goes on."""
        write_bytes(self.work / SO_FAR, f'{{"key": "", "result": {result.model_dump_json()}}}'.encode())

    def picture(self, row: int) -> Image.Image:
        try:
            return as_seen(self.files["image"][row], (self.model.network or self.network).preprocessing)
        except Unreadable:
            return Image.new("RGB", (8, 8), "grey")

    def shown(self, rows: Sequence[int] | Ints) -> list[Shown]:
        labels = self.state.dataset.label_text.fillna("")
        return [Shown(id=self.files["id"][row], label=labels[row], picture=self.picture(row)) for row in rows]

    def scores(self, model: Model, images: Sequence[Source]) -> pd.DataFrame:
        """A column per class, as the study would compute it."""
        from featureuse.models.predict import predict

        if model.ensemble:
            members = [
                self.scores(self.state.settings.model(name), images)[model.classes] for name in model.ensemble.members
            ]
            return pd.DataFrame(aggregated(np.stack(members), model.ensemble.aggregate), columns=model.classes)
        network = self.network_of(model)
        batches = predict([network], images, machine=Machine(self.machine.device), seed=self.seed)
        return pd.DataFrame(
            network.spec.scores(np.vstack([batch.outputs[0] for batch in batches])), columns=model.classes
        )

    def embeddings(self, rows: Ints) -> Floats:
        """What the model's classifier gets, NaN for an unreadable image. They are cached."""
        from featureuse.models.layers import embedder

        return self.outputs(embedder(load_network(self.state.study, self.model)), self.embedding_key, rows)

    @property
    def embedding_key(self) -> str:
        return value_hash("features", network_key(self.state.study, self.model, 0))

    def outputs(self, network: "Network", key: str, rows: Ints) -> Floats:
        from featureuse.models.predict import predict

        store, keys = Store(self.state.study.folder, key), self.state.hashed["image"].iloc[rows]
        lacking = keys[~store.look_up(keys)[1]]
        with store.adding() as writer:
            for batch in predict([network], self.files["image"][lacking.index].to_list(), machine=self.machine):
                for image_key, values in zip(lacking.iloc[batch.rows], batch.outputs[0], strict=True):
                    writer.add(image_key, bytes=values.astype("f4").tobytes())
                self.progress("Describing the images", batch.rows.stop, len(lacking))
        return np.frombuffer(b"".join(store.look_up(keys)[0]["bytes"]), "f4").reshape(len(rows), -1).copy()
