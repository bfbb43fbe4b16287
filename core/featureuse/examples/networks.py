"""Training the examples' small networks."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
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
from featureuse.study import settings

ARCHITECTURE = "test_resnet"  # timm's smallest ResNet
PREPROCESSING = Preprocessing(size=(48, 48))
TRAINING_IMAGES, EPOCHS, BATCH = 1024, 5, 32
STEP = "Training two networks"

Draw = Callable[[np.random.Generator, int], Pixels]  # a training image of this class


def train_models(
    folder: Path, classes: Sequence[str], draws: Mapping[str, Draw], progress: Progress
) -> list[settings.Model]:
    """The networks start alike, and differ only in their training images."""
    torch.manual_seed(0)
    untrained = timm.create_model(ARCHITECTURE, num_classes=len(classes), zero_init_last=False)
    models = []
    with one_core_per_thread() as cores:
        trained = in_threads(
            lambda draw: _train(deepcopy(untrained), len(classes), draw, progress), draws.values(), cores
        )
        for name, network in zip(draws, trained, strict=True):
            file = settings.NetworkFile(
                weights=f"files/{name}.safetensors",
                architecture=f"timm:{ARCHITECTURE}",
                classes=list(classes),
                preprocessing=PREPROCESSING,
            )
            write_bytes(folder / file.weights, save(network.state_dict()))
            models.append(settings.Model(name=name, trained_on=settings.Training(rows="none"), network=file))
    return models


def _train(network: torch.nn.Module, classes: int, draw: Draw, progress: Progress) -> torch.nn.Module:
    rng = np.random.default_rng(1)
    labels = np.arange(TRAINING_IMAGES) % classes
    images = []
    for label in labels:
        progress(STEP, 0, 1)
        images.append(PREPROCESSING.pixels(Image.fromarray(draw(rng, int(label)))))
    normalised = (np.stack(images) / 255 - PREPROCESSING.mean) / PREPROCESSING.std
    inputs, targets = torch.from_numpy(normalised).float().permute(0, 3, 1, 2), torch.from_numpy(labels)
    batches = [rows for _ in range(EPOCHS) for rows in torch.from_numpy(rng.permutation(TRAINING_IMAGES)).split(BATCH)]
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=len(batches))
    for done, rows in enumerate(batches):
        progress(STEP, done, len(batches))
        turned = inputs[rows].rot90(done, (2, 3))
        loss = torch.nn.functional.cross_entropy(network(turned.flip(3) if done % 8 < 4 else turned), targets[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return network
