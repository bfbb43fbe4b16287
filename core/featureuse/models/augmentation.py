"""Random copies of an image, for test-time augmentation."""

import zlib

import cv2
import numpy as np
from PIL import Image

from featureuse._base.arrays import Pixels
from featureuse.models.spec import Preprocessing

AREA, ASPECT, SHEAR, JITTER, HUE = (0.4, 1.0), 4 / 3, np.radians(20), 0.3, 0.1


def copies(image: Image.Image, preprocessing: Preprocessing, count: int, seed: int) -> Pixels:
    """(count, H, W, 3): cropped, turned, sheared, flipped and recoloured. The image and the seed alone decide how."""
    height, width = preprocessing.input_size
    # Larger than the input by as much as the average crop takes, so that the copies are neither blurred nor aliased.
    source = np.asarray(image.resize((round(1.2 * width), round(1.2 * height)), Image.Resampling.BILINEAR))
    rng = np.random.default_rng([seed, zlib.crc32(source.tobytes())])
    return np.stack([_recolored(_warped(source, (width, height), rng), rng) for _ in range(count)])


def _warped(source: Pixels, size: tuple[int, int], rng: np.random.Generator) -> Pixels:
    stretch = ASPECT ** rng.uniform(-0.5, 0.5)
    share = np.minimum(np.sqrt(rng.uniform(*AREA)) * np.array([stretch, 1 / stretch]), 1)
    whole, angle = np.array(source.shape[1::-1]), rng.uniform(-np.pi / 2, np.pi / 2)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = (
        np.diag(share * whole / size)
        @ turn
        @ [[1, np.tan(rng.uniform(-SHEAR, SHEAR))], [0, 1]]
        * rng.choice([-1, 1], 2)
    )
    centre = whole * (0.5 + (1 - share) * rng.uniform(-0.5, 0.5, 2))
    to_source = np.c_[linear, centre - linear @ np.divide(size, 2)]
    return cv2.warpAffine(
        source, to_source, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REFLECT
    )


def _recolored(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    saturation, contrast, brightness = 1 + rng.uniform(-JITTER, JITTER, 3)
    hsv = cv2.cvtColor(pixels * np.float32(1 / 255), cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + 360 * rng.uniform(-HUE, HUE)) % 360
    hsv[..., 1] = np.minimum(hsv[..., 1] * saturation, 1)
    rgb = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
    return (255 * brightness * (rgb.mean() + contrast * (rgb - rgb.mean()))).clip(0, 255).round().astype(np.uint8)
