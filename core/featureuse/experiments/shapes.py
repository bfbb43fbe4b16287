"""Squares and crosses of 20 pixels in an image of 8 x 8."""

import cv2
import numpy as np
import torch

from featureuse._base.arrays import Floats, Ints

SQUARE, CROSS = np.zeros((2, 8, 8))
SQUARE[1:7, 1:7] = 1
SQUARE[2:6, 2:6] = 0
CROSS[3:5, 1:7] = CROSS[1:7, 3:5] = 1
SHAPES = np.stack([CROSS, SQUARE])
HUES, SATURATION = np.array([0.3, 0.9]), 1.0  # the source does not state the saturation


def colored(shapes: Ints, colors: Ints, rng: np.random.Generator) -> tuple[torch.Tensor, dict[str, Floats]]:
    """The images, and how the source measures shape and colour in them."""
    value = 0.8 * SHAPES[shapes] + rng.uniform(0, 0.2, (len(shapes), 8, 8))
    hue = HUES[colors, None, None] + rng.uniform(-0.1, 0.1, value.shape)
    hsv = np.stack([360 * hue, np.full_like(hue, SATURATION), value], axis=-1).astype(np.float32)
    rgb = cv2.cvtColor(hsv.reshape(-1, 8, 3), cv2.COLOR_HSV2RGB).reshape(hsv.shape)
    shape = value[:, CROSS > SQUARE].mean(axis=1) - value[:, SQUARE > CROSS].mean(axis=1)
    return torch.from_numpy(rgb).permute(0, 3, 1, 2), {"shape": shape, "colour": hue.mean(axis=(1, 2))}
