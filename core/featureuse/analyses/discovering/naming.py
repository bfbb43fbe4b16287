"""Guessing what a scan's candidate is, from the vocabulary of the study's modality. docs/method.md, "Cards"."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featureuse._base.arrays import Floats, Ints, Pixels
from featureuse._base.cluster import HERE, Machine
from featureuse.analyses.discovering.cards import Card
from featureuse.analyses.discovering.search import described
from featureuse.analyses.task import Task
from featureuse.data.images import Unreadable
from featureuse.data.modalities import ANY, Modality
from featureuse.explain.edits import EDITS, Edit
from featureuse.features.sample import Sample
from featureuse.features.splitting import scales
from featureuse.study.embeddings import BACKBONE

MOST_NAMES, PAIRS, EDITED = 3, 16, 8
# Both are above what two random sets of images reach. Chosen on the artefacts of benchmarks/artefacts.py.
LEAST_COSINE, LEAST_T = 0.3, 3.2
# Words know objects, and hardly how a picture was taken. That is shown by an edit, at this strength.
SHOWN_BY = {
    "blur": ("sharpness", -50),
    "sharpening": ("sharpness", 80),
    "noise": ("noise", 6),
    "compression artefacts": ("compression", 70),
    "dark corners": ("dark_corners", 50),
    "low contrast": ("contrast", -30),
    "dark exposure": ("brightness", -25),
    "bright exposure": ("brightness", 25),
    "a blue tint": ("colour_balance", -20),
    "a red tint": ("colour_balance", 20),
    "a frame": ("borders", 4),
    "hair": ("hair", 15),
    "a ruler": ("ruler", 20),
    "purple ink marks": ("ink", 4),
}


def embedded(images: Sequence[Pixels], machine: Machine = HERE) -> Floats:
    from featureuse.models.backbone import backbone
    from featureuse.models.predict import predict

    return np.vstack([batch.outputs[0] for batch in predict([backbone(BACKBONE)], list(images), machine=machine)])


@dataclass(frozen=True, eq=False)
class Demonstrations:
    """What each name's edit does to the scan's description of an image."""

    changes: pd.DataFrame  # a row per name, of unit length
    scale: Floats

    @classmethod
    def on(
        cls, samples: Sequence[Sample], modality: Modality, scale: Floats, machine: Machine = HERE
    ) -> "Demonstrations":
        plain, changes = embedded([sample.image for sample in samples], machine), {}
        for name in (name for name in modality.vocabulary if name in SHOWN_BY):
            edit, strength = EDITS[SHOWN_BY[name][0]], SHOWN_BY[name][1]
            assert isinstance(edit, Edit)
            change = (embedded([edit.load()(sample, strength) for sample in samples], machine) - plain).mean(axis=0)
            changes[name] = _unit(change * scale)
        return cls(pd.DataFrame(changes).T, scale)

    def guesses(self, having: Floats, lacking: Floats) -> list[str]:
        cosines = self.changes @ _unit((having.mean(axis=0) - lacking.mean(axis=0)) * self.scale)
        shown = _t_values(having * self.scale, lacking * self.scale, self.changes.to_numpy()) >= LEAST_T
        return cosines[shown & (cosines >= LEAST_COSINE)].nlargest(MOST_NAMES - 1).index.to_list()


def by_words(having: Floats, lacking: Floats, modality: Modality) -> list[str]:
    """From the descriptions that the network for words gives."""
    from featureuse.models.words import direction

    directions = np.stack([_unit(direction(modality.caption, name)) for name in modality.vocabulary])
    fits = pd.Series(directions @ (having.mean(axis=0) - lacking.mean(axis=0)), list(modality.vocabulary))
    return fits[_t_values(having, lacking, directions) >= LEAST_T].nlargest(MOST_NAMES).index.to_list()


def merged(*guesses: list[str]) -> list[str]:
    return list(dict.fromkeys(name for names in guesses for name in names))[:MOST_NAMES]


def _unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) + 1e-12)


def _t_values(having: Floats, lacking: Floats, directions: Floats) -> Floats:
    """Welch's, of the difference along each direction."""
    first, second = having @ directions.T, lacking @ directions.T
    variance = first.var(axis=0, ddof=1) / len(first) + second.var(axis=0, ddof=1) / len(second)
    return (first.mean(axis=0) - second.mean(axis=0)) / np.sqrt(variance + 1e-12)


def name_cards(
    task: Task, cards: Sequence[Card], rows: Ints, embeddings: Floats, views: Sequence[Ints], words: bool
) -> None:
    """From each one's examples, and the counter-examples that resemble them in all else. `rows` is sorted."""
    modality, ids, samples = task.state.dataset.modality or ANY, pd.Index(task.files["id"]), []
    for row in np.random.default_rng(task.seed).permutation(rows)[: EDITED if cards else 0]:
        with suppress(Unreadable):
            samples.append(task.small_sample(row))
    if not samples:
        return
    shown = Demonstrations.on(samples, modality, scales(embeddings, views), task.machine)
    for card in cards:
        sides = [ids.get_indexer(card.feature.options[side]) for side in ("positives", "negatives")]
        card.names = shown.guesses(*(embeddings[np.searchsorted(rows, side)] for side in sides))
        if words and card.local:
            having, lacking = (described(task, side[:PAIRS]) for side in sides)
            card.names = merged(card.names, by_words(having, lacking, modality))
