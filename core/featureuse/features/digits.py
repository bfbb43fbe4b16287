"""The digit that a small MNIST network sees in a mask: a control as complex as a real feature.

The weights come from scripts/train_digit_network.py. NumPy runs them, so that scoring never imports torch.
"""

from functools import cache
from importlib.resources import files

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load

from featureuse._base.arrays import Pixels
from featureuse.features.sample import Sample

WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
SIDE = 28
POOLED_AFTER = 1


@cache
def _layers() -> list[tuple[np.ndarray, np.ndarray]]:
    """Kernels as (height, width, in, out), and biases."""
    saved = {
        name: value.astype(np.float32)
        for name, value in load((files(__package__) / "digits.safetensors").read_bytes()).items()
    }
    return [(saved[f"{index}.weight"], saved[f"{index}.bias"]) for index in range(len(saved) // 2)]


def digit(image: Pixels) -> int:
    """`image` is (28, 28), white on black."""
    values = image[..., None] * np.float32(1 / 255)
    for index, (kernel, bias) in enumerate(_layers()):
        size, side = len(kernel), len(values)
        padded = np.zeros((side + size - 1, side + size - 1, values.shape[2]), np.float32)
        padded[size // 2 : size // 2 + side, size // 2 : size // 2 + side] = np.maximum(values, 0)
        windows = sliding_window_view(padded, (size, size), (0, 1)).transpose(0, 1, 3, 4, 2).reshape(side * side, -1)
        values = (windows @ kernel.reshape(-1, len(bias)) + bias).reshape(side, side, -1)
        if index == POOLED_AFTER:
            values = values.reshape(side // 2, 2, side // 2, 2, -1).max(axis=(1, 3))
    return int(values.mean(axis=(0, 1)).argmax())


def shrunk_mask(sample: Sample) -> Pixels:
    # Two steps, because averaging over whole blocks of pixels is many times faster than over fractions.
    blocks = cv2.resize(sample.mask, (8 * SIDE, 8 * SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.resize(blocks * 255, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def mnist_class(sample: Sample) -> str:
    return WORDS[digit(shrunk_mask(sample))]
