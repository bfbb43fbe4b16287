"""Edits that stand for another camera, operator or export, and gauges of how far a user's own images vary in that."""

import zlib

import cv2
import numpy as np

from featureuse._base.arrays import Floats, Pixels
from featureuse.features.sample import Sample

HAIR, INK = (45, 30, 25), (70, 40, 130)  # dark brown, and a surgical marker's violet
MARKERS = ("L", "R", "PORTABLE", "AP ERECT", "SUPINE")
FINE = 4  # lines are drawn this much larger and then shrunk, since a hair can be thinner than a pixel


def eight_bits(values: np.ndarray) -> Pixels:
    return values.round().clip(0, 255).astype(np.uint8)


def _rng(sample: Sample) -> np.random.Generator:
    """An image gets the same marks at every strength, and for every model."""
    return np.random.default_rng(zlib.crc32(sample.id.encode()))


def colour_balance(sample: Sample, percent: float) -> Pixels:
    return eight_bits(sample.image * (1 + percent / 200 * np.array([1, 0, -1], np.float32)))


def warmth(sample: Sample) -> float:
    red, _, blue = cv2.mean(sample.image)[:3]
    return float(np.log((red + 1) / (blue + 1)))


def noise(sample: Sample, levels: float) -> Pixels:
    """Grey images stay grey."""
    channels = 1 if (sample.image[..., 0] == sample.image[..., 2]).all() else 3
    return eight_bits(
        sample.image + levels * _rng(sample).standard_normal((*sample.image.shape[:2], channels), np.float32)
    )


def grain(sample: Sample) -> float:
    grey = cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return float(np.abs(grey - cv2.blur(grey, (3, 3))).mean())


def compression(sample: Sample, loss: float) -> Pixels:
    content = cv2.imencode(".jpg", sample.image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, round(100 - loss)])[1]
    decoded = cv2.imdecode(content, cv2.IMREAD_COLOR)
    assert decoded is not None
    return np.ascontiguousarray(decoded[..., ::-1])


def resolution(sample: Sample, percent: float) -> Pixels:
    size = sample.image.shape[1::-1]
    smaller = [max(1, round(side * (1 + percent / 100))) for side in size]
    return cv2.resize(cv2.resize(sample.image, smaller, interpolation=cv2.INTER_AREA), size)


def _warped(image: Pixels, degrees: float = 0, scale: float = 1, shift: float = 0) -> Pixels:
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, scale)
    matrix[0, 2] += max(1, round(shift * width)) if shift else 0
    return cv2.warpAffine(image, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def zoom(sample: Sample, percent: float) -> Pixels:
    return _warped(sample.image, scale=1 + percent / 100)


def rotation(sample: Sample, degrees: float) -> Pixels:
    return _warped(sample.image, degrees)


def shift(sample: Sample, percent: float) -> Pixels:
    return _warped(sample.image, shift=percent / 100)


def mirror(sample: Sample, _: float) -> Pixels:
    return np.ascontiguousarray(sample.image[:, ::-1])


def _drawn(
    image: Pixels, lines: list[Floats], thickness: float, colour: tuple[int, int, int], opacity: float
) -> Pixels:
    """Each line's points, and the thickness, are in shares of the image."""
    height, width = image.shape[:2]
    cover, size = np.zeros((FINE * height, FINE * width), np.uint8), FINE * np.array([width, height])
    points = [(line * size).astype(np.int32) for line in lines]
    cv2.polylines(cover, points, False, 255, max(1, round(thickness * size.min())))
    weight = cv2.resize(cover, (width, height), interpolation=cv2.INTER_AREA)[..., None] * np.float32(opacity / 255)
    return eight_bits(image + weight * (np.array(colour, np.float32) - image))


def hair(sample: Sample, count: float) -> Pixels:
    along = np.linspace(0, 1, 24)[:, None]
    bezier = np.hstack([(1 - along) ** 2, 2 * along * (1 - along), along**2])
    return _drawn(sample.image, list(bezier @ _rng(sample).uniform(-0.1, 1.1, (int(count), 3, 2))), 0.005, HAIR, 0.85)


def ink(sample: Sample, count: float) -> Pixels:
    """Strokes on a ring around the middle, as they are drawn around a lesion."""
    angles = _rng(sample).uniform(0, 2 * np.pi, (int(count), 1)) + np.linspace(0, 0.25, 5)
    return _drawn(sample.image, list(0.5 + 0.43 * np.stack([np.cos(angles), np.sin(angles)], -1)), 0.05, INK, 0.7)


def ruler(sample: Sample, count: float) -> Pixels:
    rng, places = _rng(sample), 0.1 + 0.04 * np.arange(count)
    ticks = np.array([[[place, 0.04], [place, 0.08 if index % 5 else 0.12]] for index, place in enumerate(places)])
    ticks = np.abs(rng.integers(2) - ticks)[..., :: rng.choice([-1, 1])]  # along any of the four edges
    return _drawn(sample.image, list(ticks), 0.006, (20, 20, 20), 0.9)


def windowing(sample: Sample, percent: float) -> Pixels:
    """Moves the middle greys, and keeps black and white."""
    return cv2.LUT(sample.image, eight_bits(255 * np.linspace(0, 1, 256) ** (1 / (1 + percent / 100))))


def text(sample: Sample, count: float) -> Pixels:
    image, rng = sample.image.copy(), _rng(sample)
    (height, width), font = image.shape[:2], cv2.FONT_HERSHEY_SIMPLEX
    for corner, word in list(zip(rng.permutation(4), rng.permutation(MARKERS), strict=False))[: int(count)]:
        scale, thickness = height / 700, max(1, height // 300)
        length = cv2.getTextSize(word, font, scale, thickness)[0][0]
        place = (
            round(0.95 * width - length if corner % 2 else 0.05 * width),
            round(height * (0.95 if corner > 1 else 0.08)),
        )
        cv2.putText(image, word, place, font, scale, (255, 255, 255), thickness, cv2.LINE_AA)
    return image


def borders(sample: Sample, percent: float) -> Pixels:
    image, reach = sample.image.copy(), max(1, round(sample.image.shape[1] * percent / 100))
    image[:, :reach] = image[:, -reach:] = 0
    return image
