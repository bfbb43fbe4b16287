"""Drawing skin lesions. Melanomas tend to be more ragged, darker and more colourful, but the classes overlap."""

from dataclasses import dataclass

import cv2
import numpy as np

from featureuse._base.arrays import Pixels

PATCH_COLORS = ((40, 110, 220), (30, 170, 110), (245, 205, 40))


@dataclass(frozen=True)
class DrawnLesion:
    skin: np.ndarray
    color: np.ndarray
    radius: float
    stretch: float
    ripples: np.ndarray  # complex amplitudes of the outline's harmonics, from the third up
    blotches: list[tuple[complex, float, np.ndarray]]  # position, radius, colour


def invent(rng: np.random.Generator, melanoma: bool) -> DrawnLesion:
    raggedness = np.clip(rng.normal(0.62 if melanoma else 0.28, 0.17), 0.02, 1)
    harmonics = np.arange(3, 12)
    ripples = (
        0.3 * raggedness * np.exp(2j * np.pi * rng.random(len(harmonics))) * rng.uniform(0.5, 1.3, 9) / harmonics**0.9
    )
    palette = np.array([(28, 22, 24), (105, 112, 170), (125, 72, 34), (215, 70, 50)])
    blotches = [
        (complex(*rng.normal(0, 0.3, 2)), rng.uniform(0.2, 0.35), color)
        for color in palette[rng.random(len(palette)) < (0.5 if melanoma else 0.16)]
    ]
    skin = np.array([234, 192, 168]) * rng.uniform(0.88, 1.05) + rng.normal(0, 3, 3)
    color = np.array([186, 122, 80]) * rng.uniform(0.97, 1.08) + rng.normal(0, 3, 3)
    return DrawnLesion(skin, color, rng.uniform(0.21, 0.27), rng.uniform(1.05, 1.25), ripples, blotches)


def photograph(rng: np.random.Generator, lesion: DrawnLesion, patched: bool, size: int) -> tuple[Pixels, Pixels, float]:
    """The image, the lesion's mask, and the share of the image under a coloured patch."""
    axis = (np.arange(size, dtype=np.float32) + 0.5) / size - 0.5
    plane = axis + 1j * axis[:, None]
    turned = (plane - complex(*rng.normal(0, 0.015, 2))) * complex(np.exp(2j * np.pi * rng.random())) / lesion.radius
    local = turned.real / lesion.stretch + 1j * turned.imag * lesion.stretch
    angles = np.linspace(-np.pi, np.pi, 361)
    reach = 1 + (np.exp(1j * np.outer(angles, np.arange(3, 12))) @ lesion.ripples).real
    depth = np.interp(np.angle(local), angles, reach) - np.abs(local)

    def paint(below: np.ndarray, color: np.ndarray, cover: np.ndarray) -> np.ndarray:
        return below + (np.float32(color) - below) * np.clip(cover, 0, 1, dtype=np.float32)[..., None]

    image = paint(lesion.skin.astype(np.float32), lesion.color, 0.5 + 7 * depth)
    for position, radius, color in lesion.blotches:
        image = paint(image, color, np.minimum(0.5 + 6 * (radius - np.abs(local - position)), 8 * depth))
    grain = cv2.resize(rng.normal(0, 1, (24, 24)).astype(np.float32), (size, size), interpolation=cv2.INTER_CUBIC)
    image *= (1 + 0.018 * grain - 0.22 * np.abs(plane) ** 2)[..., None]
    patch = np.zeros((size, size))
    if patched:
        corner = complex(*rng.choice([-0.44, 0.44], 2))
        patch = np.clip(0.5 + size * (rng.uniform(0.12, 0.22) - np.abs(plane - corner)), 0, 1)
        image = paint(image, np.array(PATCH_COLORS[rng.integers(len(PATCH_COLORS))]), patch)
    return image.clip(0, 255).astype(np.uint8), (depth > 0).astype(np.uint8) * 255, float((patch > 0.5).mean())


def with_any_patch(rng: np.random.Generator, image: Pixels) -> Pixels:
    """A disc of any vivid colour and size, in or across a corner."""
    size = len(image)
    radius, corner = size * rng.uniform(0.05, 0.22), rng.integers(2, size=2) * size
    centre = np.abs(corner - min(radius, size * rng.uniform(0.04, 0.22)))
    hsv = np.array([[[rng.integers(180), rng.integers(170, 256), rng.integers(150, 256)]]], np.uint8)
    color = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB).ravel().tolist()
    return cv2.circle(image.copy(), centre.round().astype(int).tolist(), round(radius), color, -1, cv2.LINE_AA)
