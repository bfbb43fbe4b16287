"""DICOM, images of more than 8 bits, and what a study makes of a folder of them."""

import io
import os
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image

import featureuse
from featureuse import InputError
from featureuse.data import folders, gdcm_process
from featureuse.data.grey import in_grey_range
from featureuse.data.images import read_image
from featureuse.storage.folder import StudyFolder
from featureuse.study.snapshot import snapshot
from pages import Page

RAMP = np.linspace(0, 1, 64).reshape(8, 8)


def save_dicom(path, pixels, photometric="MONOCHROME2", bits=12, *, preamble=True, **fields):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(np.asarray(pixels), photometric, bits)
    dataset.update(fields)
    if not preamble:
        del dataset.file_meta
    dataset.save_as(path, enforce_file_format=preamble, implicit_vr=not preamble)


def greys(folder):
    """Each image's grey levels, as every reader gets them."""
    files = folders.without_masks(folders.find_images(folder))
    return {
        name: np.asarray(read_image(path))[..., 0].tolist()
        for name, path in zip(files["id"], files["path"], strict=True)
    }


def state_of(study):
    return snapshot(StudyFolder(study.path))


def lookup_table():
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [3, 100, 8])
    table.add_new("LUTData", "US", [10, 20, 250])
    return table


CT = {"RescaleSlope": 1, "RescaleIntercept": -1024, "WindowCenter": [40.5, 0], "WindowWidth": [401, 9]}


@pytest.mark.parametrize(
    ("stored", "options", "shown"),
    [
        (np.uint16([0, 819, 4095]), {}, [0, 51, 255]),
        (np.uint16([0, 819, 4095]), {"preamble": False}, [0, 51, 255]),
        (np.uint16([0, 819, 4095]), {"bits": 16}, [0, 51, 255]),
        (np.uint16([0, 819, 4095]), {"photometric": "MONOCHROME1"}, [255, 204, 0]),
        (np.uint16([0, 819, 4095]), {"photometric": "MONOCHROME1", "PresentationLUTShape": "INVERSE"}, [255, 204, 0]),
        (np.uint16([0, 819, 4095]), {"WindowCenter": None, "WindowWidth": None, "RescaleSlope": None}, [0, 51, 255]),
        (np.int16([-2000, 944, 2000]), {"bits": 16, **CT}, [0, 51, 255]),
        (np.int16([-2000, 944, 2000]), {"bits": 16, "photometric": "MONOCHROME1", **CT}, [255, 204, 0]),
        (np.uint16([0, 101, 4095]), {"VOILUTSequence": [lookup_table()]}, [10, 20, 250]),
        (np.uint8([[9, 0, 0], [99, 0, 0]]), {"photometric": "RGB", "bits": 8}, [9, 99]),
    ],
)
@pytest.mark.parametrize("name", ["1.2.840.7", "1.2.840.7.DCM"])
def test_dicom_is_shown_as_its_header_says(tmp_path, name, stored, options, shown):
    save_dicom(tmp_path / name, stored[None], **options)
    assert greys(tmp_path) == {"1.2.840.7": [shown]}


def test_skipped_files_are_counted_with_the_reason(tmp_path, cli):
    save_dicom(tmp_path / "good", np.uint16(RAMP * 4095))
    save_dicom(tmp_path / "film.dcm", np.zeros((2, 8, 8), np.uint16))
    save_dicom(tmp_path / "cut.dcm", np.uint16(RAMP * 4095))
    (tmp_path / "cut.dcm").write_bytes((tmp_path / "cut.dcm").read_bytes()[:-50])
    for name in ("a.nii.gz", "b.heic", "labels.csv"):
        (tmp_path / name).write_text("x", encoding="utf-8")
    Image.new("RGB", (8, 8)).save(tmp_path / "good_superpixels.png")
    _, out, error = cli("score", tmp_path, "--feature", "brightness")
    scored = pd.read_csv(io.StringIO(out), index_col="id")["brightness"].to_dict()
    assert scored == pytest.approx({"cut": np.nan, "good": 0.5}, abs=0.01, nan_ok=True)
    for said in ("2 files ('a.nii.gz', 'b.heic')", "several frames", "superpixels", "'cut.dcm' cannot be read"):
        assert said in error


def test_header_fields_become_columns_and_names_stay_out(tmp_path):
    (images := tmp_path / "images").mkdir()
    private = {"PatientName": "Roe^Jane", "PatientBirthDate": "19570304", "StudyDate": "20200303"}
    rng = np.random.default_rng(0)
    for number in range(60):
        fields = {"PatientID": f"00{number // 2}", "ViewPosition": "AP" if number % 3 else "PA", "Modality": "DX"}
        save_dicom(images / f"{number}", rng.integers(4096, size=(8, 8), dtype=np.uint16), KVP=90, **fields, **private)
    study = featureuse.Study(tmp_path / "study", create=True)
    table = pd.DataFrame({"id": range(60), "label": ["a", "b"] * 30, "a": rng.random(60), "kvp": 1})
    study.add_data(table, label="label", images=images)
    study.add_model(columns=["a"])
    study.add_feature("view_position")
    study.report(tables=study.path / "tables.zip")
    first = study.samples.iloc[0]
    assert first[["patient_id", "patient_age", "view_position", "kvp", "dicom_kvp"]].tolist() == [
        "000",
        62,
        "PA",
        1,
        90,
    ]
    assert (state_of(study).settings.data.group, state_of(study).dataset.modality.name) == ("patient_id", "radiograph")
    for file in (file for file in study.path.rglob("*") if file.is_file()):
        assert b"Roe^" not in file.read_bytes() and b"19570304" not in file.read_bytes()


@pytest.mark.parametrize(
    ("suffix", "kind", "black", "white", "channels"),
    [
        (".png", "uint16", 0, 4095, 1),
        (".png", "uint16", 0, 4095, 3),
        (".png", "uint16", 0, 65535, 1),
        (".tif", "uint16", 0, 1023, 3),
        (".tif", "int16", -1000, 20, 1),
        (".tif", "float32", 0, 1, 1),
        (".tif", "float32", -2, 3, 1),
    ],
)
def test_a_data_set_has_one_grey_range(tmp_path, suffix, kind, black, white, channels):
    for name, shares in {"bright": [0, 1], "dark": [0, 0.2]}.items():
        values = (black + (white - black) * np.array([shares])).astype(kind)
        cv2.imwrite(str(tmp_path / f"{name}{suffix}"), np.dstack([values] * channels))
    cv2.imwrite(str(tmp_path / "dark_mask.png"), np.uint16([[0, 65535]]))
    assert greys(tmp_path) == {"bright": [[0, 255]], "dark": [[0, 51]]}


def test_a_model_sees_one_range_in_a_folder_and_in_a_list_of_files(tmp_path):
    import torch

    for name, value in {"bright": 4095, "dark": 819}.items():
        Image.fromarray(np.full((8, 8), value, np.uint16)).save(tmp_path / f"{name}.png")
    mean = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
    plain = {"size": 8, "mean": (0, 0, 0), "std": (1, 1, 1), "activation": "none", "classes": list("rgb")}
    for images in (tmp_path, sorted(tmp_path.glob("*.png"))):
        assert featureuse.predict(mean, images, **plain)["r"].tolist() == pytest.approx([1, 0.2])


def test_a_folder_of_dicom_files_is_a_data_set(tmp_path):
    (images := tmp_path / "images").mkdir()
    for name in "ab":
        save_dicom(images / name, np.uint16(RAMP * 4095), PatientID=name, PatientAge="018M")
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(images)
    assert state_of(study).dataset.frame[["id", "patient_age"]].to_numpy().tolist() == [["a", 1.5], ["b", 1.5]]
    assert "Recognised as: DICOM files" in Page(study.path, "data").text


def test_twelve_bits_in_an_array(tmp_path):
    np.save(tmp_path / "images.npy", np.uint16([[[0, 4095]], [[0, 819]]]))
    assert greys(tmp_path) == {"0": [[0, 255]], "1": [[0, 51]]}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:2 rows are alone")
def test_a_chosen_grey_range_recomputes_and_reaches_workers(tmp_path, monkeypatch, cli):
    monkeypatch.setattr("featureuse.features.scoring.PROCESSES_FROM", 1)
    (images := tmp_path / "images").mkdir()
    Image.fromarray(np.full((8, 8), 819 * 4, np.uint16)).save(images / "a.png")
    save_dicom(images / "b.dcm", np.full((8, 8), 819, np.uint16), WindowCenter=10, WindowWidth=5)
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(pd.DataFrame({"id": ["a", "b"], "y": ["x", "z"], "p": [0.1, 0.2]}), label="y", images=images)
    study.add_model(columns=["p"])
    study.add_feature("brightness")
    for grey, expected in ((None, [0.8, 1]), ((0, 16380), [0.2, 0.05]), (None, [0.8, 1])):
        study.configure(grey_range=grey)
        study.run()
        assert study.samples["brightness"].tolist() == pytest.approx(expected, abs=0.003)
    _, out, error = cli("score", images, "--feature", "brightness", "--grey-range", "0..16380")
    assert pd.read_csv(io.StringIO(out))["brightness"].tolist() == pytest.approx([0.2, 0.05], abs=0.003)
    assert "16380 as white" in error
    with pytest.raises(InputError, match="not a grey range"):
        study.configure(grey_range=(5, 5))
    page = Page(study.path, "data")
    assert "4095 as white" in page.text
    page.widget("number_input", "black").set_value(0.0)
    page.widget("number_input", "white").set_value(8190.0)
    assert "8190 as white" in page.click("Set the range").text


def test_masks_are_not_taken_for_images(lesions, cli):
    with pytest.raises(InputError, match="holds masks"):
        featureuse.score(lesions / "masks", features=["brightness"])
    (unnamed := lesions / "drawn").mkdir()
    for mask in (lesions / "masks").iterdir():
        mask.rename(unnamed / mask.name.replace("_segmentation", ""))
    assert "as masks do" in cli("score", unnamed, "--feature", "brightness")[2]
    assert "as masks do" not in cli("score", lesions / "images", "--feature", "brightness")[2]


def test_what_any_image_has(tmp_path):
    image = np.zeros((100, 200, 3), np.uint8)
    image[10:80, 50:] = np.random.default_rng(0).integers(256, size=(70, 150, 3))
    for name, options in {"a.bmp": {}, "b.jpg": {"quality": 90}, "c.jpg": {"quality": 20}}.items():
        Image.fromarray(image).save(tmp_path / name, **options)
    table = featureuse.score(tmp_path, features=["image_size", "aspect_ratio", "padding", "compression"])
    assert table.iloc[0, 1:].tolist() == pytest.approx([0.02, 2, 1 - 70 * 150 / 20_000, 1], abs=0.001)
    assert table["compression"].is_monotonic_increasing


def test_features_and_words_follow_the_kind_of_images(lesions):
    study = featureuse.Study(lesions / "study", create=True)
    table = pd.DataFrame({"id": [f"{number:03d}" for number in range(6)], "label": ["cat", "dog"] * 3})
    study.add_data(table, label="label", images=lesions / "images", masks=lesions / "masks")
    page = Page(study.path, "features").click("Other images")
    offered = " ".join(box.label for box in page.app.checkbox)
    assert "Region area" in offered and "Padding" in offered
    assert "ABCD" not in offered and "esion" not in offered
    with pytest.raises(InputError, match="made for dermoscopy"):
        study.add_feature("abcd_score")
    study.configure(modality="dermoscopy")
    assert study.add_feature("abcd_score") == "abcd_score"


def voi(descriptor, entries, dtype="<u2"):
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "SS" if min(descriptor) < 0 else "US", descriptor)
    table.add_new("LUTData", "OW", np.asarray(entries).astype(dtype).tobytes())
    return {"VOILUTSequence": [table]}


@pytest.mark.parametrize(
    "fields",
    [
        voi([4096, 0, 8], np.arange(4096) // 16),
        voi([4096, 0, 8], np.arange(4096) // 16, "u1"),
        voi([4096, 0, 16], np.arange(4096)),
        voi([4096, -1024, 12], np.arange(4096)) | {"RescaleSlope": 1, "RescaleIntercept": -1024, "preamble": False},
        {"VOILUTSequence": [pydicom.Dataset()], "WindowCenter": 2048, "WindowWidth": 4096},
    ],
    ids=["8 bits in 16", "packed", "declares 16 bits", "signed and implicit", "empty"],
)
def test_a_lookup_table_that_is_a_ramp_shows_a_ramp(tmp_path, fields):
    save_dicom(tmp_path / "a.dcm", np.uint16(RAMP * 4095), **fields)
    assert np.array(greys(tmp_path)["a"]) == pytest.approx(RAMP * 255, abs=1.1)


def test_padding_is_dark_and_sets_no_range(tmp_path):
    save_dicom(tmp_path / "plain.dcm", plain := np.uint16(RAMP * 4095), bits=16)
    before = greys(tmp_path)["plain"]
    padded = pydicom.dcmread(tmp_path / "plain.dcm")
    padded.PixelData = np.where(RAMP > 0, plain, np.uint16(65535)).tobytes()
    padded.add_new("PixelPaddingValue", "US", 65535)
    padded.save_as(tmp_path / "padded.dcm")
    after = greys(tmp_path)
    assert after["plain"] == before and after["padded"][1:] == before[1:] and after["padded"][0][0] == before[0][1]


def test_jpeg_lossless_opens():
    samples = Path(pydicom.__file__).parent / "data" / "test_files"
    lossless, plain = (np.asarray(read_image(samples / f"SC_rgb_{name}.dcm")) for name in ("jpeg_gdcm", "rle"))
    assert (lossless == plain).all()


def test_a_disc_has_no_classes_and_its_files_keep_their_uids(tmp_path):
    (disc := tmp_path / "disc").mkdir()
    for number in range(4):
        (folder := disc / f"PATIENT{number % 2}").mkdir(exist_ok=True)
        save_dicom(folder / f"1.2.840.{number}", np.uint16(RAMP * 4095), Laterality="L", PatientAge=f"0{number}0Y")
    (disc / "DICOMDIR").touch()
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(disc)
    dataset = state_of(study).dataset
    assert (dataset.data.tables[0].layout, dataset.data.label) == ("dicom", [])
    assert set(dataset.frame["laterality"]) == {"L"} and dataset.frame["patient_age"].isna().sum() == 1
    scores = featureuse.predict(lambda pixels: pixels.mean(axis=(1, 2)), sorted(folder.iterdir()), size=8)
    assert scores["id"].to_list() == ["1.2.840.1", "1.2.840.3"]


def test_a_grey_range_means_the_same_in_every_format(tmp_path):
    values = np.uint16([[0, 200, 1000, 4000]])
    for kind in ("png", "dicom", "colour dicom", "array", "8-bit dicom"):
        (folder := tmp_path / kind).mkdir()
        match kind:
            case "png":
                Image.fromarray(values).save(folder / "a.png")
            case "dicom":
                save_dicom(folder / "a", values, WindowCenter=9, WindowWidth=9)
            case "colour dicom":
                save_dicom(folder / "a", np.dstack([values] * 3), "RGB")
            case "array":
                np.save(folder / "a.npy", values[None])
            case _:
                save_dicom(folder / "a", np.uint8([[0, 51, 255, 255]]), bits=8)
        with in_grey_range((0, 1000)):
            assert list(greys(folder).values()) == [[[0, 51, 255, 255]]], kind


@pytest.mark.slow
def test_a_file_that_ends_its_decoder_is_only_unreadable(tmp_path):
    class Fatal:
        def __reduce__(self):
            return os.abort, ()

    save_dicom(tmp_path / "a", values := np.uint16([[0, 819, 4095]]))
    with pytest.raises(ValueError, match="damaged"):
        gdcm_process.pixel_array(Fatal())
    assert gdcm_process.pixel_array(pydicom.dcmread(tmp_path / "a")).tolist() == values.tolist()
