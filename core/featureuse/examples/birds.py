"""The bird example: do networks tell two sparrows apart by the yellow lores, as a field guide does?

The lores lie between eye and beak. Both features are defined as a user would define them, by colour and keypoints.
"""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from featureuse._base.arrays import Pixels
from featureuse._base.files import write_bytes
from featureuse._base.progress import Progress
from featureuse.data.export import csv_bytes
from featureuse.examples.networks import Lessons, train_models
from featureuse.storage import settings
from featureuse.storage.folder import StudyFolder

CLASSES = ["white-throated", "white-crowned"]
BIRDS, IMAGE_SIZE, CANVAS = 500, 160, 320
LORES = ((0.62, 0.2), (0.25, 0.2))  # the mean and the spread of their size, in each species
THROATS = ((0.62, 0.2), (0.3, 0.2))
HIDDEN_EYES = 0.05
# Whether the lores tell the species apart in each model's training images.
INFORMATIVE_LORES = {"field-guide": True, "throat-only": False}


def build(folder: Path, progress: Progress, seed: int = 0) -> StudyFolder:
    _write_data(folder / "files", progress)
    lessons = {name: Lessons(partial(_training_image, informative)) for name, informative in INFORMATIVE_LORES.items()}
    models = train_models(folder, CLASSES, lessons, progress, seed)
    data = settings.Data(
        tables=[settings.TableFile(path="files/birds.csv", id="image_id")],
        label=["species"],
        images="files/images",
        modality="other",
    )
    yellow = {
        "hue": [40, 70],
        "saturation": [50, 100],
        "value": [50, 100],
        "where": "between",
        "keypoints": ["eye", "beak"],
    }
    white = {
        "hue": [0, 360],
        "saturation": [0, 15],
        "value": [80, 100],
        "where": "around",
        "keypoints": ["throat"],
        "radius": 0.15,
    }
    features = [
        settings.Feature(name="yellow lores", scorer="color", role="wanted", options=yellow),
        settings.Feature(name="white throat", scorer="color", role="wanted", options=white),
        settings.Feature(name="noise", scorer="noise", role="control"),
    ]
    return StudyFolder.create(
        folder, settings.Settings(name="Example: sparrows", data=data, models=models, features=features)
    )


def _training_image(informative_lores: bool, rng: np.random.Generator, label: int) -> Pixels:
    return _photograph(
        rng, rng.normal(*LORES[label if informative_lores else rng.integers(2)]), rng.normal(*THROATS[label])
    )[0]


def _write_data(files: Path, progress: Progress) -> None:
    rng = np.random.default_rng(0)
    (files / "images").mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(BIRDS):
        progress("Drawing birds", number, BIRDS)
        name, label = f"bird_{number:03d}", int(rng.integers(2))
        image, keypoints = _photograph(rng, rng.normal(*LORES[label]), rng.normal(*THROATS[label]))
        if rng.random() < HIDDEN_EYES:
            del keypoints["eye"]
        Image.fromarray(image).save(files / "images" / f"{name}.jpg", quality=95)
        places = {
            f"{part}_{axis}": round(value, 1)
            for part, at in keypoints.items()
            for axis, value in zip("xy", (at.real, at.imag), strict=True)
        }
        rows.append({"image_id": name, "species": CLASSES[label], **places})
    write_bytes(files / "birds.csv", csv_bytes(pd.DataFrame(rows)))


def _photograph(rng: np.random.Generator, lores: float, throat: float) -> tuple[Pixels, dict[str, complex]]:
    """A portrait, and its keypoints in pixels. Positions are complex, in head radii from the head's centre."""
    facing, turn = rng.choice([-1, 1]), np.exp(1j * rng.normal(0, 0.12))
    radius, centre = CANVAS * rng.uniform(0.27, 0.29), CANVAS * complex(*rng.normal((0.5, 0.45), 0.015))
    leaves = rng.normal((95, 135, 105), 14, (5, 5, 3)).clip(0, 255).astype(np.uint8)
    image = cv2.resize(leaves, (CANVAS, CANVAS), interpolation=cv2.INTER_CUBIC)

    def placed(points: np.ndarray) -> np.ndarray:
        return centre + radius * turn * (facing * points.real + 1j * points.imag)

    def fill(points: np.ndarray, color: tuple[float, ...]) -> None:
        corners = placed(points)
        cv2.fillPoly(image, [np.c_[corners.real, corners.imag].round().astype(np.int32)], color)

    def oval(at: complex, width: float, height: float, color: tuple[float, ...]) -> None:
        angles = np.linspace(0, 2 * np.pi, 48)
        fill(at + width * np.cos(angles) + 1j * height * np.sin(angles), color)

    parts = {"eye": 0.05 - 0.25j, "beak": 1.05 - 0.1j, "throat": 0.4 + 0.6j}
    grey = rng.uniform(120, 135)
    oval(-0.45 + 1.6j, 1.3, 1.2, (125, 90, 60))
    fill(np.array([0.85 - 0.35j, 1.5 - 0.02j, 0.9 + 0.2j]), (70, 60, 60))
    oval(0, 1, 1, (grey, grey, grey + 8))
    oval(-0.1 - 0.72j, 0.6, 0.2, (35, 30, 30))
    lores, throat = np.sqrt(np.clip([lores, throat], 0, 1))
    oval((parts["eye"] + parts["beak"]) / 2, 0.36 * lores, 0.3 * lores, (245, 215, 40))
    oval(parts["throat"], 0.42 * throat, 0.34 * throat, (240, 240, 235))
    oval(parts["eye"], 0.11, 0.11, (15, 12, 12))
    points = placed(np.array(list(parts.values()))) * IMAGE_SIZE / CANVAS
    return cv2.resize(image, (IMAGE_SIZE, IMAGE_SIZE), interpolation=cv2.INTER_AREA), dict(
        zip(parts, points, strict=True)
    )
