"""Training the examples' small networks."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import save

from featureuse._base.arrays import Pixels
from featureuse._base.files import write_bytes
from featureuse._base.parallel import in_threads
from featureuse._base.progress import Progress
from featureuse.models.devices import one_core_per_thread
from featureuse.models.spec import Preprocessing
from featureuse.models.weights import plain_state
from featureuse.storage import settings

ARCHITECTURE = "test_resnet"  # timm's smallest ResNet
WEIGHTS = "files/{}.safetensors"
PREPROCESSING = Preprocessing(size=(48, 48))
TRAINING_IMAGES, EPOCHS, BATCH = 1024, 5, 32
STEP = "Training two networks"

INDIFFERENCE = 3.0  # the weight of answering alike. At 1, a pasted patch still moved the score by up to 0.02

Draw = Callable[[np.random.Generator, int], Pixels]  # a training image of this class
Nuisance = Callable[[np.random.Generator, Pixels], Pixels]  # a change that must not move the answer


@dataclass(frozen=True)
class Lessons:
    """What one network is trained on."""

    draw: Draw
    ignored: Nuisance | None = None


def train_models(
    folder: Path, classes: Sequence[str], lessons: Mapping[str, Lessons], progress: Progress, seed: int
) -> list[settings.Model]:
    """The networks start alike, and differ only in their lessons."""
    torch.manual_seed(seed)
    untrained = timm.create_model(ARCHITECTURE, num_classes=len(classes), zero_init_last=False)
    with one_core_per_thread() as cores:
        trained = in_threads(
            lambda own: _train(deepcopy(untrained), len(classes), own, progress, seed), lessons.values(), cores
        )
        for name, network in zip(lessons, trained, strict=True):
            write_bytes(folder / WEIGHTS.format(name), save(plain_state(network)))
    return [model_of(name, classes) for name in lessons]


def model_of(name: str, classes: Sequence[str]) -> settings.Model:
    file = settings.NetworkFile(
        weights=WEIGHTS.format(name),
        architecture=f"timm:{ARCHITECTURE}",
        classes=list(classes),
        preprocessing=PREPROCESSING,
    )
    return settings.Model(name=name, trained_on=settings.Training(rows="none"), network=file)


def _train(network: torch.nn.Module, classes: int, lessons: Lessons, progress: Progress, seed: int) -> torch.nn.Module:
    rng = np.random.default_rng(seed + 1)
    labels = np.arange(TRAINING_IMAGES) % classes
    images = []
    for label in labels:
        progress(STEP, 0, 1)
        images.append(PREPROCESSING.pixels(Image.fromarray(lessons.draw(rng, int(label)))))

    batches = [rows for _ in range(EPOCHS) for rows in rng.permutation(TRAINING_IMAGES).reshape(-1, BATCH)]
    optimizer = torch.optim.AdamW(network.to(memory_format=torch.channels_last).parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=len(batches))
    for done, rows in enumerate(batches):
        progress(STEP, done, len(batches))
        batch = [images[row] for row in rows]
        if lessons.ignored:
            batch += [lessons.ignored(rng, image) for image in batch]
        normalised = (np.stack(batch) / 255 - PREPROCESSING.mean) / PREPROCESSING.std
        turned = torch.from_numpy(normalised).float().permute(0, 3, 1, 2).rot90(done, (2, 3))
        plain, *changed = network(turned.flip(3) if done % 8 < 4 else turned).split(BATCH)
        loss = torch.nn.functional.cross_entropy(plain, torch.from_numpy(labels[rows]))
        for logits in changed:
            loss = loss + INDIFFERENCE * torch.nn.functional.mse_loss(logits, plain)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return network
