import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from featureuse.features import ids
from featureuse.features.scorers import SCORERS
from featureuse.features.scoring import Task, score

ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)
DISC = np.exp(1j * ANGLES)
ELLIPSE = np.cos(ANGLES) + 0.5j * np.sin(ANGLES)
SQUARE = 0.7 * np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])
TRIANGLE = np.array([1, -0.6 + 0.45j, -0.6 - 0.45j])
HOOK = 0.8 * np.array([-1 - 1j, 1 - 1j, 1 - 0.5j, -0.3 - 0.5j, -0.3 + 0.2j, -1 + 0.2j])
FLOWER = DISC * (0.8 + 0.15 * np.cos(8 * ANGLES))
OF_FILES = [name for name, scorer in SCORERS.items() if scorer.needs]


def drawn(outline, degrees=0, radius=150, size=(450, 600)):
    points = np.conj(outline * np.exp(1j * np.radians(degrees))) * radius + complex(size[1] / 2, size[0] / 2)
    corners = (np.c_[points.real, points.imag] * 16).round().astype(np.int32)
    return cv2.fillPoly(np.zeros(size, np.uint8), [corners], 255, shift=4)


@pytest.fixture
def measure(tmp_path):
    def run(name, mask, image=None):
        image = np.full((450, 600, 3), (200, 140, 90), np.uint8) if image is None else image
        Image.fromarray(image).save(tmp_path / "image.bmp")
        if mask is not None:
            Image.fromarray(mask).save(tmp_path / "mask.bmp")
        paths = str(tmp_path / "image.bmp"), None if mask is None else str(tmp_path / "mask.bmp")
        return next(score([Task("ISIC_1", *paths, (SCORERS[name],))]))[name]

    return run


@pytest.mark.parametrize("degrees", [0, 23, 125])
@pytest.mark.parametrize("radius", [50, 170])
def test_shapes_with_known_answers_at_any_rotation_and_scale(measure, degrees, radius):
    def value(name, outline):
        return measure(name, drawn(outline, degrees, radius)).value

    assert [value("symmetry_axes", shape) for shape in (DISC, ELLIPSE, TRIANGLE, HOOK)] == [2, 2, 1, 0]
    for shape in (DISC, ELLIPSE, SQUARE, FLOWER):
        area = abs(np.sum(np.conj(shape) * np.roll(shape, 1)).imag) / 2
        assert value("border", shape) == pytest.approx(
            4 * np.pi * area / np.abs(shape - np.roll(shape, 1)).sum() ** 2, abs=0.04
        )
    assert (value("orientation", ELLIPSE) - degrees + 90) % 180 == pytest.approx(90, abs=0.5)


def test_colours_count_only_inside_the_lesion(measure):
    image = np.full((450, 600, 3), (0, 0, 0), np.uint8)
    image[50:400, 100:500] = (200, 140, 90)  # light brown
    image[225, 300] = (230, 20, 40)  # red, on the far side of 0 degrees
    image[200, 300] = (110, 120, 200)  # blue-grey
    assert measure("color_count", drawn(DISC), image).value == 3
    assert measure("color_count", drawn(DISC, radius=50, size=(150, 200)), image).value == 3


@pytest.mark.parametrize("name", OF_FILES)
@pytest.mark.parametrize(
    "mask",
    [
        None,
        drawn(DISC) * 0,
        drawn(DISC) | 255,
        255 - drawn(DISC),
        drawn(DISC / 3 - 1) | drawn(DISC / 2 + 0.8),
        drawn(np.array([-1, 1])),
    ],
    ids=["missing", "empty", "full", "inverted", "two parts", "a line"],
)
def test_any_mask_gives_a_value_or_a_reason(measure, name, mask):
    measured = measure(name, mask)
    assert (measured.value is None) == bool(measured.problem)
    assert measured.value is None or isinstance(measured.value, str) or np.isfinite(measured.value)


def test_noise_is_drawn_once_per_group_whatever_the_order():
    names = pd.Series([f"image {number}" for number in range(4000)])
    groups = pd.Series([f"lesion {number // 2}" for number in range(4000)])
    values = ids.noise(names, groups, 0)
    assert (values[::2] == values[1::2]).all()
    assert (ids.noise(names[::-1], groups[::-1], 0) == values[::-1]).all()
    assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=0.06)
    assert abs(np.corrcoef(values, ids.noise(names, groups, 1))[0, 1]) < 0.07
