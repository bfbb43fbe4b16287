"""Handwritten digits: MNIST where it can be had, and otherwise scikit-learn's."""

import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from featureuse._base.errors import InputError
from featureuse._base.home import home
from featureuse.adversarial.procedure import Images
from featureuse.data import arrays
from featureuse.experiments.setup import Setup

MOST, TRAINING_SHARE, PATIENCE = 10_000, 0.7, 10


@dataclass(frozen=True)
class Digits:
    train: Images
    test: Images
    source: dict[str, Any]  # the fields of a result that say which digits these are


def load(setup: Setup) -> Digits:
    setup.progress("Loading the digits", 0, 1)
    if found := _of_folder(setup.digits) if setup.digits else _downloaded():
        pixels, classes = found
        source: dict[str, Any] = {"digits": len(classes), "warnings": []}
    else:
        from sklearn.datasets import load_digits

        small = load_digits()
        pixels, classes = small.images / 16, small.target
        fallback = "MNIST could not be downloaded, so this uses scikit-learn's 8 x 8 digits."
        source = {"warnings": [f"{fallback} The published figures do not apply to them."]}
    order = np.random.default_rng(0).permutation(len(classes))
    parts = np.split(order, [round(TRAINING_SHARE * len(order))])
    train, test = (
        Images(torch.tensor(pixels[rows, None], dtype=torch.float32), classes[rows].astype(int)) for rows in parts
    )
    return Digits(train, test, source)


def _of_folder(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    folder = next((one for one in (folder / "MNIST" / "raw", folder / "raw") if one.is_dir()), folder)
    table, stacks = arrays.label_table(folder), list(arrays.image_stacks(folder).values())
    if "label" not in table or set(table["label"]) != set(range(10)) or any(one.values.ndim != 3 for one in stacks):
        raise InputError(
            f"'{folder}' does not hold grey images with the labels 0 to 9. Choose the folder of MNIST's IDX files."
        )
    pixels = np.concatenate([one.values for one in stacks])[:MOST]
    return pixels / arrays.full_scale(pixels, "The digits"), table["label"].to_numpy()[:MOST]


def _downloaded() -> tuple[np.ndarray, np.ndarray] | None:
    import torchvision

    usual = socket.getdefaulttimeout()
    socket.setdefaulttimeout(PATIENCE)  # torchvision sets none
    try:
        digits = torchvision.datasets.MNIST(home() / ".downloads", train=False, download=True)
    except (RuntimeError, OSError):
        return None
    finally:
        socket.setdefaulttimeout(usual)
    return digits.data.numpy() / 255, digits.targets.numpy()
