"""Guessing what a scan's candidate is, from the words of the study's modality."""

import numpy as np
import pandas as pd

from featureuse._base.arrays import Floats
from featureuse.analyses.discovering.search import described
from featureuse.analyses.task import Task
from featureuse.data.modalities import ANY, Modality
from featureuse.storage.settings import Feature

MOST_NAMES, PAIRS = 3, 8
LEAST_COSINE = 0.08  # chosen on benchmarks/words.py, above what two random sets of images reach


def guesses(difference: Floats, modality: Modality) -> list[str]:
    """From the mean description of images with it, less that of images without."""
    from featureuse.models.words import direction

    names = list(modality.vocabulary)
    directions = np.stack([direction(modality.caption, name) for name in names])
    directions -= directions.mean(axis=0)
    cosines = directions @ difference / (np.linalg.norm(directions, axis=1) * np.linalg.norm(difference) + 1e-12)
    return [names[place] for place in np.argsort(-cosines)[:MOST_NAMES] if cosines[place] >= LEAST_COSINE]


def names_for(task: Task, feature: Feature) -> list[str]:
    """From its first examples, each of which has a counter-example that resembles it in all else."""
    ids = pd.Index(task.files["id"])
    sides = (ids.get_indexer(feature.options[side][:PAIRS]) for side in ("positives", "negatives"))
    first, second = (np.nanmean(described(task, rows), axis=0) for rows in sides)
    return guesses(first - second, task.state.dataset.modality or ANY)
