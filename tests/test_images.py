import numpy as np
import pandas as pd
import pytest
from PIL import Image

from featureuse import InputError
from featureuse.data import folders
from featureuse.data.images import Unreadable, read_image, read_mask, thumbnail

MASK = np.zeros((20, 30), bool)
MASK[5:12, 8:25] = True


def inverted_palette():
    image = Image.fromarray((~MASK).astype(np.uint8), "P")
    image.putpalette([255, 255, 255, 0, 0, 0])
    return image


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(MASK),
        Image.fromarray(MASK.astype(np.uint8)),
        Image.fromarray(MASK * np.uint8(255)),
        Image.fromarray(MASK * np.uint16(65535)),
        Image.fromarray(MASK[..., None] * np.uint8([0, 0, 200])),
        Image.fromarray(MASK[..., None] * np.uint8([0, 0, 0, 255])),
        Image.fromarray(MASK * np.uint8(255)).convert("RGBA"),
        inverted_palette(),
    ],
    ids=["1-bit", "0/1", "grey", "16-bit", "blue", "alpha", "opaque", "inverted palette"],
)
def test_masks_in_every_form(tmp_path, image):
    image.save(tmp_path / "mask.png")
    assert (read_mask(tmp_path / "mask.png") == MASK).all()


def test_images_come_out_upright_and_in_eight_bits(tmp_path):
    Image.fromarray(np.full((4, 6), 128 * 257, np.uint16)).save(tmp_path / "deep.png")
    assert read_image(tmp_path / "deep.png").getpixel((0, 0)) == (128, 128, 128)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("CMYK", (6, 4), (0, 255, 255, 0)).save(tmp_path / "turned.jpg", exif=exif)
    turned = read_image(tmp_path / "turned.jpg")
    assert turned.size == (4, 6)
    assert turned.getpixel((0, 0)) == pytest.approx((255, 0, 0), abs=3)


def test_a_cut_off_image_is_named(lesions):
    path = lesions / "images" / "000.png"
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(Unreadable, match=r"000\.png"):
        read_image(path)


def test_masks_among_their_images_are_told_apart(lesions):
    for mask in (lesions / "masks").iterdir():
        mask.rename(lesions / "images" / mask.name)
    everything = folders.find_images(lesions / "images")
    images = folders.without_masks(everything)
    assert images["id"].tolist() == [f"{number:03d}" for number in range(6)]
    assert (folders.masks_of(images, everything, lesions)["id"] == images["id"] + "_segmentation").all()


def test_masks_that_match_nothing(lesions):
    images = pd.DataFrame({"id": ["other"], "path": ["other.png"]})
    with pytest.raises(InputError, match="No mask"):
        folders.masks_of(images, folders.find_images(lesions / "masks"), lesions)


def test_transparency_palettes_and_large_images(tmp_path):
    Image.new("RGBA", (4, 4), (0, 0, 255, 0)).save(tmp_path / "clear.png")
    assert read_image(tmp_path / "clear.png").getpixel((0, 0)) == (255, 255, 255)
    inverted_palette().save(tmp_path / "palette.png")
    assert (np.asarray(read_image(tmp_path / "palette.png"))[..., 0] == 255 * MASK).all()
    Image.new("L", (6720, 4480), 90).save(tmp_path / "large.jpg")
    assert read_image(tmp_path / "large.jpg").size == (6720, 4480)
    assert thumbnail(tmp_path / "large.jpg").getpixel((319, 0)) == (90, 90, 90)
    Image.new("1", (14000, 14000)).save(tmp_path / "vast.png")
    with pytest.raises(Unreadable, match="too many pixels"):
        read_image(tmp_path / "vast.png")
