"""A pretrained network's description of each image: computed once, for scans and for features by example."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from featureuse._base.arrays import Bools, Floats, Ints
from featureuse._base.cluster import Machine
from featureuse._base.files import value_hash
from featureuse._base.progress import Progress
from featureuse.storage.cache import Store
from featureuse.study.columns import Computed, cached

EMBEDDING_VERSION = 1
PARTS, VIEWS = ("embedding", "details", "measurements"), "views"
BACKBONE = "resnet18.a1_in1k"


@dataclass(frozen=True, eq=False)
class Embeddings:
    """In three parts. Release 4dd9fc7 kept the brief description, and 0271ae3 its details too."""

    study_folder: Path
    keys: pd.Series  # each row's image hash
    backbone: str = BACKBONE
    parts: int = len(PARTS)

    @property
    def _stores(self) -> list[Store]:
        recipes = [value_hash(part, EMBEDDING_VERSION, self.backbone) for part in PARTS[: self.parts]]
        return [Store(self.study_folder, recipe) for recipe in recipes]

    @property
    def views(self) -> list[Ints]:
        """Each one's places in the description. They are saved with it, so that reading them needs no network."""
        view_of = np.frombuffer(self._stores[-1].look_up(pd.Series([VIEWS]))[0]["bytes"][0], np.uint8)
        return [np.flatnonzero(view_of == view) for view in np.unique(view_of)]

    def state(self, wanted: Bools) -> Computed:
        """Without values: what is still to compute, and which images cannot be read."""
        _, problems, pending = cached(store := self._stores[-1], self.keys, wanted)
        return Computed(pd.DataFrame(index=self.keys.index), problems, pending, store, self.keys)

    def of(self, rows: Ints) -> tuple[Ints, Floats]:
        """Those of the rows that have one, and their descriptions in half precision."""
        parts = [store.look_up(self.keys.iloc[rows])[0].reindex(columns=["bytes"])["bytes"] for store in self._stores]
        packed = pd.concat(parts, axis=1).dropna()
        values = np.frombuffer(b"".join(packed.to_numpy().ravel()), np.float16)
        return packed.index.to_numpy(), values.reshape(len(packed), -1 if len(packed) else 0)

    def compute(self, images: pd.Series, wanted: Bools, progress: Progress, machine: Machine) -> None:
        if not len(rows := np.flatnonzero(self.state(wanted).pending & self.keys.notna().to_numpy())):
            return
        progress("Loading the pretrained network", 0, 1)
        from featureuse.models.backbone import backbone, pooled
        from featureuse.models.predict import predict

        network, keys = backbone(self.backbone), self.keys.iloc[rows].to_list()
        with ExitStack() as stack:
            # They are saved in their order, so a row that has the last part has all.
            stores = replace(self, parts=len(PARTS))._stores
            writers = [stack.enter_context(store.adding()) for store in stores[::-1]][::-1]
            writers[-1].add(VIEWS, problem="", bytes=pooled(network).view_of(network.outputs).tobytes())
            for batch in predict([network], images.iloc[rows].to_list(), machine=machine):
                for row, values, problem in zip(batch.rows, batch.outputs[0], batch.problems, strict=True):
                    parts = np.split(values.astype("f2"), [pooled(network).brief, pooled(network).detailed])
                    for writer, part in zip(writers, parts, strict=True):
                        writer.add(keys[row], problem=problem, bytes=None if problem else part.tobytes())
                progress("Describing the images", batch.rows.stop, len(rows))
