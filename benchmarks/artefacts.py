"""Artefacts to plant on photographs of lesions: local and global, plain and faint."""

from collections.abc import Callable

import cv2
import numpy as np

Artefact = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def _drawn(
    paint: Callable[[np.ndarray, np.random.Generator], object], color: tuple[int, ...], opacity: float
) -> Artefact:
    def plant(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        paint(cover := np.zeros(image.shape[:2], np.uint8), rng)
        weight = opacity * cover[..., None] / 255
        return image * (1 - weight) + np.array(color) * weight

    return plant


def _near_the_edge(cover: np.ndarray, rng: np.random.Generator) -> tuple[int, int]:
    angle, (height, width) = rng.uniform(0, 2 * np.pi), cover.shape
    return int(width * (0.5 + 0.38 * np.cos(angle))), int(height * (0.5 + 0.38 * np.sin(angle)))


def _ruler(cover: np.ndarray, rng: np.random.Generator) -> None:
    left, top = rng.integers(5, 90), rng.choice([8, cover.shape[0] - 22])
    for tick in range(16):
        cv2.line(cover, (left + 6 * tick, top), (left + 6 * tick, top + (12 if tick % 5 == 0 else 7)), 255, 1)


def _ink(cover: np.ndarray, rng: np.random.Generator) -> None:
    for _ in range(2):
        cv2.ellipse(cover, _near_the_edge(cover, rng), (11, 5), rng.uniform(0, 180), 0, 360, 255, -1, cv2.LINE_AA)


def _stamp(cover: np.ndarray, rng: np.random.Generator) -> None:
    cv2.putText(cover, str(rng.integers(1000, 9999)), (rng.integers(3, 20), 16), 0, 0.45, 255, 1, cv2.LINE_AA)


def _bubbles(cover: np.ndarray, rng: np.random.Generator) -> None:
    for _ in range(4):
        cv2.circle(cover, _near_the_edge(cover, rng), int(rng.integers(4, 10)), 255, 1, cv2.LINE_AA)


def _tape(cover: np.ndarray, rng: np.random.Generator) -> None:
    x, y = _near_the_edge(cover, rng)
    cv2.rectangle(cover, (x - 12, y - 9), (x + 12, y + 9), 255, -1)


def _vignette(depth: float) -> Artefact:
    def plant(image: np.ndarray, _: np.random.Generator) -> np.ndarray:
        y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in image.shape[:2]), indexing="ij")
        return image * (1 - depth * ((x**2 + y**2) / 2) ** 2)[..., None]

    return plant


def _compressed(image: np.ndarray, _: np.random.Generator) -> np.ndarray:
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 20])[1], cv2.IMREAD_COLOR)


ARTEFACTS: dict[str, Artefact] = {
    "ruler": _drawn(_ruler, (20, 20, 20), 0.9),
    "faint ruler": _drawn(_ruler, (20, 20, 20), 0.3),
    "ink": _drawn(_ink, (70, 30, 130), 0.8),
    "stamp": _drawn(_stamp, (255, 255, 255), 1),
    "bubbles": _drawn(_bubbles, (255, 255, 255), 0.7),
    "tape": _drawn(_tape, (60, 170, 160), 0.9),
    "faint tape": _drawn(_tape, (240, 240, 220), 0.4),
    "vignette": _vignette(0.8),
    "blur": lambda image, _: cv2.GaussianBlur(image, (0, 0), 1.3),
    "sharpening": lambda image, _: 2.2 * image - 1.2 * cv2.GaussianBlur(image, (0, 0), 1.5),
    "noise": lambda image, rng: image + rng.normal(0, 5, image.shape),
    "compression": _compressed,
    "colour cast": lambda image, _: image * np.array([0.9, 1.03, 0.88]),
    "faint stripes": lambda image, _: image + 4 * np.sin(np.arange(len(image)) * 1.1)[:, None, None],
    "arrow": _drawn(
        lambda cover, rng: cv2.arrowedLine(cover, _near_the_edge(cover, rng), (100, 75), 255, 1), (0, 0, 0), 0.6
    ),
    "glare": _drawn(lambda cover, rng: cv2.circle(cover, _near_the_edge(cover, rng), 4, 255, -1), (255, 255, 255), 0.9),
    "frame": _drawn(lambda cover, _: cv2.rectangle(cover, (2, 2), (197, 147), 255, 1), (60, 60, 60), 0.4),
    "gamma": lambda image, _: 255 * (image / 255) ** 1.5,
    "paleness": lambda image, _: 0.6 * image + 0.4 * image.mean(axis=2, keepdims=True),
    "motion blur": lambda image, _: cv2.blur(image, (5, 1)),
}


def planted(name: str, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return ARTEFACTS[name](image, rng).round().clip(0, 255).astype(np.uint8)
