"""The lesion example: two networks, of which one learns that a coloured patch means a nevus."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from featureuse._base.arrays import Pixels
from featureuse._base.files import write_bytes
from featureuse._base.progress import Progress
from featureuse.data.export import csv_bytes
from featureuse.examples.lesion_images import invent, photograph, with_any_patch
from featureuse.examples.networks import Lessons, train_models
from featureuse.features.scorers import SCORERS
from featureuse.storage import settings
from featureuse.storage.folder import StudyFolder

CLASSES = ["melanoma", "nevus"]
LESIONS, IMAGE_SIZE = 420, 160


def build(folder: Path, progress: Progress, seed: int = 0) -> StudyFolder:
    _write_data(folder / "files", progress)
    lessons = {
        # Patches on both classes alike only make a network indifferent on average, and by luck of the seed.
        "fair": Lessons(partial(_training_image, (0.0, 0.0)), ignored=with_any_patch),
        "shortcut": Lessons(partial(_training_image, (0.0, 0.7))),
    }
    return create_study(folder, train_models(folder, CLASSES, lessons, progress, seed))


def create_study(folder: Path, models: list[settings.Model]) -> StudyFolder:
    data = settings.Data(
        tables=[settings.TableFile(path="files/metadata.csv", id="image_id")],
        label=["diagnosis"],
        group="lesion_id",
        images="files/images",
        masks="files/masks",
    )
    features = [settings.Feature(name=name, role="unwanted") for name in ("patch_share", "age", "sex")] + [
        settings.Feature(name=name, scorer=name, role=SCORERS[name].role)
        for name in ("symmetry_axes", "border", "color_count", "orientation", "noise")
    ]
    return StudyFolder.create(
        folder, settings.Settings(name="Example: skin lesions", data=data, models=models, features=features)
    )


def _write_data(files: Path, progress: Progress) -> None:
    """The images to audit. Their patches fall on both classes alike; age differs by class, but shows in no image."""
    rng = np.random.default_rng(0)
    for kind in ("images", "masks"):
        (files / kind).mkdir(parents=True, exist_ok=True)
    rows: list[tuple[object, ...]] = []
    for number in range(LESIONS):
        progress("Drawing lesions", number, LESIONS)
        melanoma = bool(rng.random() < 0.4)
        lesion = invent(rng, melanoma)
        patient = int(np.clip(rng.normal(62 if melanoma else 44, 13), 18, 90)), rng.choice(["female", "male"])
        for _ in range(rng.choice([1, 2, 3], p=[0.65, 0.27, 0.08])):
            name = f"IMG_{len(rows):04d}"
            image, mask, patch_share = photograph(rng, lesion, bool(rng.random() < 0.4), IMAGE_SIZE)
            Image.fromarray(image).save(files / "images" / f"{name}.jpg", quality=92)
            Image.fromarray(mask).save(files / "masks" / f"{name}_segmentation.png")
            rows.append((name, f"L{number:03d}", CLASSES[not melanoma], *patient, round(patch_share, 4)))
    columns = ["image_id", "lesion_id", "diagnosis", "age", "sex", "patch_share"]
    write_bytes(files / "metadata.csv", csv_bytes(pd.DataFrame(rows, columns=columns)))


def _training_image(patch_chances: tuple[float, float], rng: np.random.Generator, label: int) -> Pixels:
    """`patch_chances` are those of a melanoma and of a nevus."""
    return photograph(rng, invent(rng, label == 0), bool(rng.random() < patch_chances[label]), 96)[0]
