from contextlib import suppress

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import featureuse
from featureuse.features import digits, ids, scoring
from featureuse.features import shape as shapes
from featureuse.features.recipe import Recipe
from featureuse.features.sample import Missing, Sample
from featureuse.features.scorers import SCORERS

ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)
DISC = np.exp(1j * ANGLES)
ELLIPSE = np.cos(ANGLES) + 0.5j * np.sin(ANGLES)
SQUARE = 0.7 * np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])
TRIANGLE = np.array([1, -0.6 + 0.45j, -0.6 - 0.45j])
HOOK = 0.8 * np.array([-1 - 1j, 1 - 1j, 1 - 0.5j, -0.3 - 0.5j, -0.3 + 0.2j, -1 + 0.2j])
FLOWER = DISC * (0.8 + 0.15 * np.cos(8 * ANGLES))
OF_FILES = [name for name, scorer in SCORERS.items() if scorer.needs]
OWN_INPUTS = {"random_symmetry": 0.3}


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
        recipe, sample = Recipe.checked(SCORERS[name], {}, True), Sample("ISIC_1", *paths)
        with suppress(Missing):
            assert recipe.draw(sample, OWN_INPUTS.get(name)).shape[2] == 3
        return scoring.measure(recipe, sample, OWN_INPUTS.get(name))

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
    assert measured.value is None or isinstance(measured.value, str | bytes) or np.isfinite(measured.value)


def test_noise_is_drawn_once_per_group_whatever_the_order():
    names = pd.Series([f"image {number}" for number in range(4000)])
    groups = pd.Series([f"lesion {number // 2}" for number in range(4000)])
    values = ids.noise(names, groups, 0)
    assert (values[::2] == values[1::2]).all()
    assert (ids.noise(names[::-1], groups[::-1], 0) == values[::-1]).all()
    assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=0.06)
    assert abs(np.corrcoef(values, ids.noise(names, groups, 1))[0, 1]) < 0.07


def test_overlaps_are_those_of_mirroring_the_mask(tmp_path):
    from scorers_speed import warped_overlaps

    for outline in (TRIANGLE, HOOK, FLOWER + 0.3 * ELLIPSE**2):
        Image.fromarray(drawn(outline, 31)).save(tmp_path / "mask.bmp")
        sample = Sample("1", None, str(tmp_path / "mask.bmp"))
        assert shapes.mirror_overlaps(sample) == pytest.approx(warped_overlaps(sample.mask), abs=0.01)


@pytest.mark.parametrize("mode", ["1", "L", "inverted palette", "alpha", "twice the size"])
def test_every_kind_of_mask_file_gives_the_same_values(lesions, mode):
    names = ["area", "border", "symmetry_axes", "color_count"]
    clean = featureuse.score(lesions / "images", masks=lesions / "masks", features=names)
    for path in (lesions / "masks").iterdir():
        mask = Image.open(path).convert("L")
        if mode == "inverted palette":
            mask = Image.fromarray((np.asarray(mask) == 0).astype(np.uint8)).convert("P")
            mask.putpalette([255, 255, 255, 0, 0, 0])
        elif mode == "alpha":
            mask = Image.merge("LA", [Image.new("L", mask.size), mask])
        else:
            mask = (
                mask.resize((192, 192), Image.Resampling.BILINEAR) if mode == "twice the size" else mask.convert(mode)
            )
        mask.save(path)
    found = featureuse.score(lesions / "images", masks=lesions / "masks", features=names)
    tolerance = 0.08 if mode == "twice the size" else 0
    pd.testing.assert_frame_equal(found, clean, rtol=tolerance, atol=0)


def test_colour_statistics_with_known_answers(measure):
    image = np.zeros((450, 600, 3), np.uint8)
    image[:, :300], image[:, 300:] = (240, 0, 40), (240, 40, 0)  # hues of 350 and 10 degrees
    assert measure("hue_variance", drawn(DISC), image).value == pytest.approx(1 - np.cos(np.radians(10)), abs=1e-3)
    assert measure("color_volume", drawn(DISC), image).value == 0
    corners = [(red, green, blue) for red in (100, 110) for green in (50, 70) for blue in (0, 30)]
    image[:] = (105, 60, 10)
    image[225, 300:308] = corners
    assert measure("color_volume", drawn(DISC), image).value == pytest.approx(10 * 20 * 30)
    image[:] = (150, 110, 100)  # too pale for the strict browns
    assert [measure(name, drawn(DISC), image).value for name in ("color_count", "relaxed_color_count")] == [0, 1]


def test_how_the_picture_was_taken(measure):
    stripes = np.repeat(np.tile(np.repeat(np.uint8([102, 204]), 25), (450, 12))[..., None], 3, axis=2)
    assert measure("brightness", None, stripes).value == pytest.approx(0.6, abs=0.005)
    assert measure("contrast", None, stripes).value == pytest.approx(0.2, abs=0.01)
    assert measure("sharpness", None, stripes).value > 3 * measure("sharpness", None, cv2.blur(stripes, (21, 21))).value
    lens = stripes * (drawn(DISC, radius=224) > 0)[..., None]
    assert [measure("dark_corners", None, image).value for image in (stripes, lens)] == pytest.approx([0, 1], abs=0.01)
    assert "black" in measure("skin_color", None, lens).problem
    assert measure("area", drawn(DISC)).value == pytest.approx(np.pi * 150**2 / (450 * 600), rel=0.01)
    assert measure("random_symmetry", drawn(DISC)).value > 0.97 > 0.5 > measure("random_symmetry", drawn(HOOK)).value


def test_the_digit_network_reads_digits():
    images = [
        cv2.putText(np.zeros((28, 28), np.uint8), str(n), (7, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 1)
        for n in range(10)
    ]
    assert sum(digits.digit(image) == n for n, image in enumerate(images)) >= 6  # the font varies with OpenCV


def test_scorers_of_a_whole_folder(tmp_path):
    for folder in ("images", "structures", "patches"):
        (tmp_path / folder).mkdir()
    kinds = ["pigment_network", "negative_network", "streaks", "milia_like_cyst", "globules"]
    for count, shade in enumerate((220, 170, 90)):
        name = f"2020_ISIC_{24300 + count:07d}"
        Image.new("RGB", (40, 30), (shade, shade - 30, shade - 50)).save(tmp_path / "images" / f"{name}.png")
        Image.fromarray(np.uint8(np.arange(40) < 10 * count)[None] * 255).save(tmp_path / "patches" / f"{name}.png")
        for index, kind in enumerate(kinds):
            Image.new("L", (4, 3), 255 * (index <= count)).save(
                tmp_path / "structures" / f"{name}_attribute_{kind}.png"
            )
    names = ["skin_color", "structures", "patch_area", "image_number"]
    table = featureuse.score(
        tmp_path / "images", features=names, patch_masks=tmp_path / "patches", structures=tmp_path / "structures"
    )
    assert table["skin_color"].diff().iloc[1:].gt(0).all()
    assert table[names[1:]].to_numpy().tolist() == [[1, 0, 24300], [2, 0.25, 24301], [3, 0.5, 24302]]
    assert table.attrs == {"problems": [], "estimated": []}


def test_without_masks_values_are_estimated_and_close(lesions):
    drawn_by_hand = featureuse.score(lesions / "images", masks=lesions / "masks", features=["area", "brightness"])
    found = featureuse.score(lesions / "images", features=["area", "brightness"])
    assert found.attrs["estimated"] == ["area"]
    assert found["area"].to_numpy() == pytest.approx(drawn_by_hand["area"], rel=0.2)


def test_each_file_is_decoded_once(lesions, monkeypatch):
    opened, real = [], Image.open
    monkeypatch.setattr(Image, "open", lambda path: opened.append(path) or real(path))
    featureuse.score(lesions / "images", masks=lesions / "masks", features=OF_FILES)
    assert len(opened) == len(set(opened)) == 12


def test_a_function_is_a_scorer_and_its_failures_are_listed(lesions):
    def red(image, mask):
        return image[mask, 0].mean()

    table = featureuse.score(
        lesions / "images", masks=lesions / "masks", features={"red": red, "bad": lambda image: 1 / 0}
    )
    assert table["red"].between(50, 255).all()
    assert table["bad"].isna().all()
    assert "ZeroDivisionError" in table.attrs["problems"][0][2]
