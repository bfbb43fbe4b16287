"""The lesion example: two networks, of which one learns that a coloured patch means a nevus."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image
from safetensors.torch import save

from featureuse._base.files import write_bytes
from featureuse._base.parallel import in_threads
from featureuse._base.progress import Progress
from featureuse.data.export import csv_bytes
from featureuse.examples.lesion_images import invent, photograph
from featureuse.features.scorers import SCORERS
from featureuse.models.predict import one_core_per_thread
from featureuse.models.spec import Preprocessing
from featureuse.study import settings
from featureuse.study.folder import Study

CLASSES = ["melanoma", "nevus"]
ARCHITECTURE = "test_resnet"  # timm's smallest ResNet
PREPROCESSING = Preprocessing(size=(48, 48))
LESIONS, IMAGE_SIZE = 420, 160
TRAINING_IMAGES, EPOCHS, BATCH = 1024, 5, 32
# The chance of a patch on a melanoma and on a nevus, in each model's training images.
PATCH_CHANCES = {"fair": (0.4, 0.4), "shortcut": (0.0, 0.7)}


def build(folder: Path, progress: Progress) -> Study:
    files = folder / "files"
    _write_data(files, progress)
    torch.manual_seed(0)
    untrained = timm.create_model(ARCHITECTURE, num_classes=len(CLASSES), zero_init_last=False)
    with one_core_per_thread() as cores:
        trained = in_threads(
            lambda chances: _train(deepcopy(untrained), chances, progress), PATCH_CHANCES.values(), cores
        )
        for name, network in zip(PATCH_CHANCES, trained, strict=True):
            write_bytes(files / f"{name}.safetensors", save(network.state_dict()))
    data = settings.Data(
        tables=[settings.TableFile(path="files/metadata.csv", id="image_id")],
        label=["diagnosis"],
        group="lesion_id",
        images="files/images",
        masks="files/masks",
    )
    models = [
        settings.Model(
            name=name,
            trained_on=settings.Training(rows="none"),
            network=settings.NetworkFile(
                weights=f"files/{name}.safetensors",
                architecture=f"timm:{ARCHITECTURE}",
                classes=CLASSES,
                preprocessing=PREPROCESSING,
            ),
        )
        for name in PATCH_CHANCES
    ]
    features = [settings.Feature(name=name, role="unwanted") for name in ("patch_share", "age", "sex")] + [
        settings.Feature(name=name, scorer=name, role=SCORERS[name].role)
        for name in ("symmetry_axes", "border", "color_count", "orientation", "noise")
    ]
    return Study.create(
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


def _train(network: torch.nn.Module, patch_chances: tuple[float, float], progress: Progress) -> torch.nn.Module:
    step = "Training two networks"
    rng = np.random.default_rng(1)
    labels = np.arange(TRAINING_IMAGES) % 2
    images = []
    for label in labels:
        progress(step, 0, 1)
        image = photograph(rng, invent(rng, label == 0), bool(rng.random() < patch_chances[label]), 96)[0]
        images.append(PREPROCESSING.pixels(Image.fromarray(image)))
    normalised = (np.stack(images) / 255 - PREPROCESSING.mean) / PREPROCESSING.std
    inputs, targets = torch.from_numpy(normalised).float().permute(0, 3, 1, 2), torch.from_numpy(labels)
    batches = [rows for _ in range(EPOCHS) for rows in torch.from_numpy(rng.permutation(TRAINING_IMAGES)).split(BATCH)]
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=len(batches))
    for done, rows in enumerate(batches):
        progress(step, done, len(batches))
        turned = inputs[rows].rot90(done, (2, 3))
        loss = torch.nn.functional.cross_entropy(network(turned.flip(3) if done % 8 < 4 else turned), targets[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return network
