import cv2
import numpy as np
import pytest
from PIL import Image

from featureuse.features.clinical import asymmetry, border, colors
from featureuse.features.clinical.total import abcd_score
from featureuse.features.sample import Missing, Sample

SKIN = (215, 175, 155)
PAINT = {
    "white": (235, 225, 222),
    "red": (195, 75, 90),
    "light brown": (185, 130, 90),
    "dark brown": (110, 62, 38),
    "blue-grey": (90, 100, 125),
    "black": (28, 22, 22),
}
LIGHT, DARK = PAINT["light brown"], PAINT["dark brown"]
SCORERS = [asymmetry.asymmetry, border.border_segments, colors.clinical_color_count, abcd_score]
DRAWINGS = [asymmetry.draw, border.draw, colors.draw]


def plane(degrees=0, width=400, centre=0.5):
    """Each pixel as a complex number, in which the lesion has a radius of about 1."""
    y, x = np.indices((width * 3 // 4, width))
    return (x - centre * width + 1j * (y - width * 3 / 8)) / (width / 4) * np.exp(1j * np.radians(degrees))


def oval(z):
    return np.hypot(z.real / 1.15, z.imag / 0.85)


def painted(mask, *patches, base=DARK):
    image = np.where(mask[..., None], base, SKIN).astype(float)
    for region, paint in patches:
        image[region & mask] = paint
    return image, mask


def plain(z):
    return painted(oval(z) < 1)


def triangle(z):
    return painted((z.real > -0.8) & (np.abs(z.imag) < 0.35 * (1.3 - z.real)))


def hook(z):
    return painted((np.abs(z.real) < 1) & (np.abs(z.imag) < 0.7) & ((z.real < -0.3) | (z.imag < -0.2)))


def half_light(z):
    return painted(oval(z) < 1, (z.real > 0, LIGHT))


def scattered_colors(z):
    patches = (np.abs(z - 0.5 - 0.4j) < 0.45, PAINT["black"]), (np.abs(z + 0.7 - 0.2j) < 0.35, PAINT["blue-grey"])
    return painted(oval(z) < 1, *patches, base=LIGHT)


def half_dotted(z):
    """Both halves have the same mean colour."""
    image, mask = painted(oval(z) < 1, base=(150, 100, 70))
    dots = np.sign(np.sin(22 * z.real) * np.sin(22 * z.imag)) * (mask & (z.real > 0))
    return image + 30 * dots[..., None], mask


def fading(z, sharp_eighths=0):
    is_sharp = np.angle(z) % (2 * np.pi) < sharp_eighths * np.pi / 4
    pigment = np.where(is_sharp, oval(z) < 1, ((1.3 - oval(z)) / 0.7).clip(0, 1))
    return SKIN + pigment[..., None] * np.subtract(DARK, SKIN), oval(z) < 1


@pytest.fixture
def sample(tmp_path):
    def make(image, mask):
        Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(tmp_path / "image.bmp")
        Image.fromarray(mask.astype(np.uint8) * 255).save(tmp_path / "mask.bmp")
        return Sample("lesion", str(tmp_path / "image.bmp"), str(tmp_path / "mask.bmp"))

    return make


VIEWS = pytest.mark.parametrize(("degrees", "width"), [(0, 400), (23, 200), (125, 400), (250, 1200)])


@VIEWS
@pytest.mark.parametrize(
    ("lesion", "expected"),
    [(plain, 0), (fading, 0), (triangle, 1), (half_light, 1), (half_dotted, 1), (hook, 2), (scattered_colors, 2)],
)
def test_asymmetry_of_outline_colour_and_texture(sample, lesion, expected, degrees, width):
    assert asymmetry.asymmetry(sample(*lesion(plane(degrees, width)))) == expected


@pytest.mark.parametrize("degrees", [0, 40, 90])
@pytest.mark.parametrize(("lesion", "expected"), [(plain, 0), (fading, 0), (half_light, 1)])
def test_the_frame_does_not_make_a_lesion_asymmetric(sample, lesion, expected, degrees):
    assert asymmetry.asymmetry(sample(*lesion(plane(degrees, centre=0.14)))) == expected


@VIEWS
@pytest.mark.parametrize("eighths", [0, 2, 5, 8])
def test_abrupt_segments_are_counted(sample, eighths, degrees, width):
    assert border.border_segments(sample(*fading(plane(degrees, width), eighths))) == eighths


def test_the_frame_is_not_an_abrupt_border(sample):
    assert border.border_segments(sample(*fading(plane(centre=0.05)))) == 0


@VIEWS
@pytest.mark.parametrize("count", range(1, 7))
def test_colours_are_counted(sample, count, degrees, width):
    z = plane(degrees, width)
    sector = (np.angle(z) % (2 * np.pi) * count / (2 * np.pi)).astype(int)
    patches = [(sector == index, paint) for index, paint in enumerate(list(PAINT.values())[:count])]
    assert colors.colors(sample(*painted(oval(z) < 1, *patches))) == list(PAINT)[:count]


@pytest.mark.parametrize("lamp", [(1, 1, 1), (0.6, 0.6, 0.6), (1.05, 0.85, 1.1), (0.8, 0.9, 1.1)])
@pytest.mark.parametrize("name", PAINT)
def test_colours_are_named_relative_to_the_skin(sample, name, lamp):
    image, mask = painted(oval(plane()) < 1, base=PAINT[name])
    assert colors.colors(sample(image * lamp, mask)) == [name]


def test_a_speck_is_not_a_colour(sample):
    z = plane()
    assert colors.colors(sample(*painted(oval(z) < 1, (np.abs(z) < 0.1, PAINT["black"])))) == ["dark brown"]


def test_an_even_brown_is_one_colour_however_dark(sample):
    z = plane()
    for shade in np.linspace(0, 1, 9):
        image, mask = painted(oval(z) < 1, base=DARK + shade * np.subtract(LIGHT, DARK))
        assert len(colors.colors(sample(image + 8 * (z.real * mask)[..., None], mask))) == 1


def test_hair_and_dark_corners_change_nothing(sample):
    z = plane()
    image, mask = painted(oval(z) < 1, base=LIGHT)
    clean = [scorer(sample(image, mask)) for scorer in SCORERS]
    for shift in range(0, 100, 20):
        cv2.line(image, (180 + shift, 0), (150 + 2 * shift, 299), (30, 25, 20), 3)
    image[np.abs(z + 0.3) > 1.7] = 5
    assert [scorer(sample(image, mask)) for scorer in SCORERS] == clean


def test_dark_corners_under_the_mask_are_not_black_pigment(sample):
    z = plane()
    image = np.where(np.abs(z)[..., None] > 2.1, 5, LIGHT)
    assert "black" not in colors.colors(sample(image, np.ones(z.shape, bool)))


@pytest.mark.parametrize(("image_width", "mask_width"), [(200, 800), (1600, 200)])
def test_total_with_a_mask_of_another_size(sample, image_width, mask_width):
    image, mask = scattered_colors(plane(width=image_width))[0], scattered_colors(plane(width=mask_width))[1]
    assert abcd_score(sample(image, mask)) == pytest.approx(1.3 * 2 + 0.1 * 8 + 0.5 * 3)


def test_a_lesion_that_fills_the_frame_has_colours_and_asymmetry_but_no_border(sample):
    lesion = sample(scattered_colors(plane() / 3)[0], np.ones((300, 400), bool))
    assert asymmetry.asymmetry(lesion) > 0
    assert colors.clinical_color_count(lesion) > 1
    with pytest.raises(Missing, match="fills the frame"):
        border.border_segments(lesion)


@pytest.mark.parametrize("draw", DRAWINGS)
def test_drawings_mark_the_lesion_on_a_copy(sample, draw):
    z = plane()
    lesion = sample(*scattered_colors(z))
    drawing = draw(lesion)
    assert (drawing.shape, drawing.dtype) == (lesion.image.shape, np.uint8)
    changed = (drawing != lesion.image).any(axis=2)
    assert changed.any()
    assert oval(z)[changed].max() < 1.3


ROWS, COLUMNS = np.indices((150, 200))
ODD_MASKS = {
    "empty": ROWS < 0,
    "full": ROWS >= 0,
    "row": ROWS == 70,
    "column at the edge": COLUMNS == 0,
    "diagonal": ROWS == COLUMNS,
    "band": np.abs(ROWS - 70) < 4,
    "corner": (ROWS < 5) & (COLUMNS < 5),
    "far corner": (ROWS > 144) & (COLUMNS > 194),
    "two corners": np.abs(ROWS + COLUMNS - 174) > 150,
    "specks": (ROWS % 9 == 0) & (COLUMNS % 9 == 0),
    "noise": np.random.default_rng(0).random(ROWS.shape) < 0.5,
    "one row of pixels": np.ones((1, 40), bool),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ODD_MASKS)
@pytest.mark.parametrize(("size", "level"), [((150, 200), 150), ((150, 200), 0), ((1, 1), 255), ((7, 900), 90)])
def test_odd_input_gives_a_value_or_a_reason(sample, name, size, level):
    lesion = sample(np.full((*size, 3), level), ODD_MASKS[name])
    for function in SCORERS + DRAWINGS:
        try:
            assert np.isfinite(function(lesion)).all()
        except Missing as reason:
            assert str(reason).endswith(".")
