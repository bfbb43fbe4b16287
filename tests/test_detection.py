"""Automatic lesion masks, patch masks and skin tone, on drawn images with known answers."""

import cv2
import numpy as np
import pytest

from featureuse.examples.lesion_images import invent, photograph
from featureuse.features.detection.lesion import segment
from featureuse.features.detection.patches import detect
from featureuse.features.detection.skin import clear_skin, ita

pytestmark = pytest.mark.filterwarnings("error")

SHAPE = 450, 600
LIGHT, DARK, BROWN = (225, 185, 160), (105, 66, 45), (130, 80, 50)
PATCH_COLORS = [(40, 110, 220), (30, 170, 110), (245, 205, 40), (240, 130, 30), (225, 30, 40), (150, 200, 215)]


def circle(x, y, radius):
    return cv2.circle(np.zeros(SHAPE, np.uint8), (x, y), radius, 1, cv2.FILLED)


def strands():
    mask = np.zeros(SHAPE, np.uint8)
    for x in range(0, 600, 70):
        cv2.line(mask, (x, 0), (x + 150, 450), 1, 4)
    return mask


NOTHING, LESION, PATCH = np.zeros(SHAPE, np.uint8), circle(290, 230, 100), circle(590, 200, 110)
CORNERS, HAIR, GLARE = 1 - circle(300, 225, 300), strands(), circle(120, 250, 8)


def picture(*layers, skin=LIGHT):
    image = np.full((*SHAPE, 3), skin, np.float32)
    for mask, color in layers:
        image[mask > 0] = color
    return (image + np.random.default_rng(0).normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8)


def cluttered(*layers):
    return picture(*layers, (HAIR, (50, 35, 30)), (CORNERS, 8), (PATCH, PATCH_COLORS[0]), (GLARE, 255))


def iou(first, second):
    return ((first > 0) & (second > 0)).sum() / ((first > 0) | (second > 0)).sum()


def test_generated_lesions_and_their_patches_are_found():
    rng = np.random.default_rng(0)
    ious = []
    for number in range(40):
        image, mask, patch_share = photograph(rng, invent(rng, number % 2 == 0), number % 4 < 2, 160)
        ious.append(iou(segment(image), mask))
        assert detect(image).mean() == pytest.approx(patch_share, rel=0.15)
    assert min(ious) > 0.75
    assert np.median(ious) > 0.85


def test_clutter_is_not_lesion():
    assert iou(segment(cluttered((LESION, BROWN))), LESION) > 0.85
    assert not segment(cluttered()).any()
    assert not segment(picture()).any()


@pytest.mark.parametrize(
    ("mask", "color", "skin"),
    [
        (LESION, (212, 168, 135), LIGHT),
        (LESION, (55, 32, 25), DARK),
        (circle(300, 225, 30), BROWN, LIGHT),
        (circle(480, 225, 150), BROWN, LIGHT),
        (circle(300, 225, 240), (30, 25, 25), LIGHT),
    ],
    ids=["faint", "on dark skin", "small", "cut off", "large and black"],
)
def test_lesions_of_every_kind(mask, color, skin):
    assert iou(segment(picture((mask, color), skin=skin)), mask) > 0.8


def test_the_central_lesion_is_chosen_and_its_pale_middle_filled():
    image = picture((LESION, BROWN), (circle(290, 230, 40), LIGHT), (circle(520, 90, 50), BROWN))
    assert iou(segment(image), LESION) > 0.85


@pytest.mark.parametrize("scale", [0.2, 0.7, 4])
def test_resolution_and_turning_hardly_matter(scale):
    image = cluttered((LESION, BROWN))
    other = np.rot90(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    for find in (segment, detect):
        assert iou(cv2.resize(np.rot90(find(other), -1), SHAPE[::-1]), find(image)) > 0.92
    assert ita(other, segment(other)) == pytest.approx(ita(image, LESION), abs=1.5)


def test_the_outline_is_smooth():
    (outline,), _ = cv2.findContours(segment(picture((LESION, BROWN))), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    assert 4 * np.pi * cv2.contourArea(outline) / cv2.arcLength(outline, True) ** 2 > 0.87  # 0.9 for a drawn circle


@pytest.mark.parametrize("color", PATCH_COLORS)
@pytest.mark.parametrize("skin", [LIGHT, DARK])
def test_patches_of_every_colour(color, skin):
    for patch in (PATCH, circle(490, 110, 70)):
        assert iou(detect(picture((LESION, (60, 35, 25)), (patch, color), skin=skin)), patch) > 0.9


def test_an_inset_cut_open_by_the_frame_belongs_to_its_patch():
    assert iou(detect(picture((PATCH, PATCH_COLORS[0]), (circle(590, 200, 50), 250))), PATCH) > 0.9


@pytest.mark.parametrize(
    "layer",
    [
        (LESION, (80, 105, 140)),
        (LESION, (200, 20, 40)),
        (PATCH, (110, 50, 170)),
        (PATCH, BROWN),
        (CORNERS, (5, 10, 30)),
    ],
    ids=["blue nevus", "angioma", "violet ink", "lesion at the edge", "dark corners"],
)
def test_look_alikes_are_not_patches(layer):
    assert not detect(picture(layer)).any()


def test_clear_skin_leaves_out_all_that_is_not_skin():
    skin = clear_skin(cluttered((LESION, BROWN)), LESION)
    assert skin.mean() > 0.25
    for hidden in (LESION, PATCH, CORNERS, HAIR, GLARE):
        assert skin[hidden > 0].mean() < 0.01


@pytest.mark.parametrize(("lightness", "yellow", "angle"), [(70, 20, 45), (50, 18, 0), (35, 15, -45), (75, -8, 78.7)])
def test_ita_of_known_colours(lightness, yellow, angle):
    skin = 255 * cv2.cvtColor(np.float32([[[lightness, 12, yellow]]]), cv2.COLOR_Lab2RGB)[0, 0] + 0.5
    image = picture((LESION, 30), (HAIR, 15), (CORNERS, 5), (PATCH, PATCH_COLORS[2]), skin=skin)
    assert ita(image, LESION) == pytest.approx(angle, abs=1.5)


def test_a_soft_vignette_hardly_darkens_the_skin():
    y, x = np.indices(SHAPE)
    light = np.interp(np.hypot(x - 300, y - 225), [190, 375], [1, 0.3])[..., None]
    image = picture((LESION, BROWN))
    assert ita((image * light).astype(np.uint8), LESION) == pytest.approx(ita(image, LESION), abs=3)


def test_no_ita_without_skin():
    assert ita(picture(), 1 - NOTHING) is None
    assert ita(picture(skin=0), NOTHING) is None
    assert ita(picture(skin=255), NOTHING) is None


@pytest.mark.parametrize("shape", [(1, 1), (2, 4), (8, 8), (8, 3000), (3000, 8), (151, 149)])
def test_any_image_gives_an_answer(shape):
    noise = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    for image in (noise, noise[::-1, :, ::-1], *(np.full_like(noise, color) for color in (0, 255, PATCH_COLORS[0]))):
        image.flags.writeable = False
        lesion = segment(image)
        for mask in (lesion, detect(image), clear_skin(image, lesion), clear_skin(image, LESION)):
            assert (mask.shape, mask.dtype) == (shape, np.uint8)
            assert mask.max() <= 1
        angle = ita(image, lesion)
        assert angle is None or -90 < angle < 90
