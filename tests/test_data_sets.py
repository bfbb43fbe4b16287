"""Data sets as they are published, and columns as users edit them."""

import gzip
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from featureuse import InputError
from featureuse._base.progress import silent
from featureuse.data.edits import ColumnEdit
from featureuse.data.images import read_image
from featureuse.data.scores import LabelIndex
from featureuse.runner.run import run
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Settings
from featureuse.study.changes.configuring import configure
from featureuse.study.changes.data import add_data, edit_column
from featureuse.study.snapshot import snapshot

PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 10), dtype=np.uint8)
DIGITS = np.array([3, 7, 3, 7, 7, 3], np.uint8)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def fill(root, texts, images):
    for name in [*texts, *images]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (root / name).write_text(text, encoding="utf-8")
    for name, pixels in zip(images, PIXELS, strict=False):
        Image.fromarray(pixels).save(root / name)


def opened(root, add=add_data):
    study = StudyFolder.create(root.parent / "study", Settings())
    add(study, root)
    return snapshot(study).dataset


def rows(dataset, root):
    """Each image's file and label."""
    files = dataset.files["image"].str.removeprefix(f"{root}/")
    return dict(zip(files, dataset.label_text, strict=True))


def test_a_folder_per_class_within_a_folder_per_split(root):
    images = {"train/cat/1.png": "cat", "train/dog/1.png": "dog", "val/cat/1.png": "cat", "val/dog/a.b.png": "dog"}
    fill(root, {}, images)
    dataset = opened(root)
    assert rows(dataset, root) == images
    assert dataset.frame["split"].tolist() == ["train", "train", "val", "val"]


def test_a_table_of_paths_finds_its_images(root):
    fill(root, {"labels.csv": "path,label\npics\\a\\1.png,x\npics\\b\\1.png,y\n"}, ["pics/a/1.png", "pics/b/1.png"])
    study = StudyFolder.create(root.parent / "study", Settings())
    add_data(study, root / "labels.csv")
    assert rows(snapshot(study).dataset, root) == {"pics/a/1.png": "x", "pics/b/1.png": "y"}


def test_ham10000_with_its_images_in_two_folders(root):
    table = "lesion_id,image_id,dx\nH1,ISIC_1,mel\nH1,ISIC_2,mel\nH2,ISIC_3,nv\n"
    images = {"part_1/ISIC_1.jpg": "mel", "part_1/ISIC_2.jpg": "mel", "part_2/ISIC_3.jpg": "nv"}
    fill(root, {"HAM10000_metadata": table}, [*images, "HAM10000_segmentations/ISIC_1_segmentation.png"])
    dataset = opened(root)
    assert rows(dataset, root) == images
    assert (dataset.data.group, dataset.files["mask"].notna().tolist()) == ("lesion_id", [True, False, False])


@pytest.mark.parametrize(
    ("tables", "labels", "group"),
    [
        (
            {
                "ISIC-2017_Training_Part3_GroundTruth.csv": "image_id,melanoma,keratosis\nI_1,0.0,0.0\nI_2,1.0,0.0",
                "ISIC-2017_Training_Data/ISIC-2017_Training_Data_metadata.csv": "image_id,age\nI_2,40\nI_1,unknown",
            },
            ["nevus", "melanoma"],
            None,
        ),
        (
            {
                "ISIC_2019_Training_GroundTruth.csv": "image,MEL,NV,UNK\nI_1,0.0,1.0,0.0\nI_2,1.0,0.0,0.0",
                "ISIC_2019_Training_Metadata.csv": "image,age,lesion_id\nI_2,40,a\nI_1,,",
            },
            ["NV", "MEL"],
            "lesion_id",
        ),
        (
            {"ISIC_2020_Training_GroundTruth.csv": "image,patient_id,age,diagnosis\nI_1,p,,unknown\nI_2,p,40,mel"},
            ["unknown", "mel"],
            "patient_id",
        ),
    ],
    ids=["2017", "2019", "2020"],
)
def test_isic(root, tables, labels, group):
    fill(root, tables, ["input/I_1.jpg", "input/I_2.jpg"])
    dataset = opened(root)
    assert rows(dataset, root) == dict(zip(["input/I_1.jpg", "input/I_2.jpg"], labels, strict=True))
    assert (dataset.frame["age"].fillna(-1).tolist(), dataset.data.group) == ([-1, 40], group)


def test_cub_has_parts_and_attributes_only_where_they_were_visible(root):
    texts = {
        "images.txt": "1 001.Crow/a.jpg\n2 002.Jay/b.jpg\n",
        "classes.txt": "1 001.Crow\n2 002.Jay\n",
        "image_class_labels.txt": "1 1\n2 2\n",
        "parts/parts.txt": "1 left eye\n",
        "parts/part_locs.txt": "1 1 4.0 5.0 1\n2 1 0.0 0.0 0\n",
        "attributes/attributes.txt": "1 has_bill::blue\n",
        "attributes/image_attribute_labels.txt": "1 1 0 1 2.5\n2 1 1 4 0 1.5\n",
    }
    fill(root, texts, ["images/001.Crow/a.jpg", "images/002.Jay/b.jpg"])
    dataset = opened(root)
    assert list(rows(dataset, root).values()) == ["Crow", "Jay"]
    assert dataset.frame[["left_eye_y", "has_bill_blue"]].fillna(-1).to_numpy().tolist() == [[5, -1], [-1, 1]]


def test_coco_has_a_finding_per_category(root):
    box = {"bbox": [0, 0, 4, 4], "segmentation": [[0, 0, 4, 0, 4, 4]], "iscrowd": 0}
    coco = {
        "images": [{"id": number, "file_name": f"00{number}.jpg", "width": 10, "height": 8} for number in (1, 2, 3)],
        "categories": [{"id": 5, "name": "dog"}, {"id": 9, "name": "ball"}],
        "annotations": [{"image_id": image, "category_id": kind, **box} for image, kind in ((1, 5), (1, 9), (2, 5))],
    }
    fill(root, {"annotations/instances_val.json": json.dumps(coco)}, ["val/001.jpg", "val/002.jpg", "val/003.jpg"])
    dataset = opened(root)
    assert dataset.frame[dataset.data.label].to_dict("list") == {"dog": [1, 1, 0], "ball": [1, 0, 0]}
    assert dataset.files["image"].notna().all()


def idx(root):
    for name, values in (("t10k-images-idx3-ubyte.gz", PIXELS), ("t10k-labels-idx1-ubyte.gz", DIGITS)):
        head = bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes()
        (root / name).write_bytes(gzip.compress(head + values.tobytes()))


@pytest.mark.parametrize(
    "save",
    [
        idx,
        lambda root: (np.save(root / "X.npy", PIXELS[:, None] / 255), np.save(root / "y.npy", DIGITS)),
        lambda root: np.savez(
            root / "d.npz", a_images=PIXELS[:3], a_labels=DIGITS[:3], b_images=PIXELS[3:], b_labels=DIGITS[3:]
        ),
    ],
    ids=["idx", "npy", "npz"],
)
def test_arrays(root, save):
    save(root)
    dataset = opened(root)
    assert dataset.label_text.tolist() == list(map(str, DIGITS))
    assert (np.stack([np.asarray(read_image(one))[..., 0] for one in dataset.files["image"]]) == PIXELS).all()


@pytest.mark.parametrize(
    ("values", "message"), [(PIXELS / 64 - 2, "before any normalisation"), (np.array([{}]), "plain numbers")]
)
def test_arrays_that_would_be_misread_are_refused(root, values, message):
    np.save(root / "images.npy", values)
    with pytest.raises(InputError, match=message):
        opened(root)


@pytest.mark.small_example
def test_identical_images_are_reported_and_share_a_group(study):
    images = study.folder / "files" / "images"
    before = run(study, silent).audit.verdicts["groups"].max()
    last = max(images.iterdir())
    shutil.copyfile(images / "IMG_0000.jpg", last)
    audit = run(study, silent).audit
    assert audit.verdicts["groups"].max() == before - 1
    assert f"'{last.stem}' and 'IMG_0000'" in audit.warnings[-1]
    assert pd.read_csv(study.folder / "results" / "identical-images.csv")["id"].tolist() == [last.stem]


def test_edits_apply_in_order():
    ages = pd.Series(["0", "35", ">90", "40", None], name="age")
    edited = ColumnEdit(missing=["0"], merge={">90": "91"}, bins=[60, 40]).applied(ages)
    assert edited.dropna().to_dict() == {1: "under 40", 2: "60 or more", 3: "40 to under 60"}
    with pytest.raises(InputError, match="lacks 'high'"):
        ColumnEdit(order=["low"]).applied(pd.Series(["low", "high"]))


@pytest.mark.small_example
def test_an_edited_column_is_tested_as_edited(study):
    ages = snapshot(study).dataset.frame["age"]
    edit_column(study, "age", ColumnEdit(missing=[str(int(ages[0]))], bins=[50], kind="category", title="Years"))
    cell = run(study, silent).audit.verdicts.query("feature == 'age'").iloc[0]
    assert (cell["title"], cell["kind"], cell["missing"]) == ("Years", "category", (ages == ages[0]).sum())
    with pytest.raises(InputError, match="should hold numbers"):
        edit_column(study, "sex", ColumnEdit(kind="numeric"))
    assert list(study.settings().data.columns) == ["age"]


@pytest.mark.small_example
def test_an_uploaded_folder_stays_in_the_study(study):
    folder = study.keep_folder({"images/a/1.png": b"1", "images/../../2.png": b"2"})
    assert folder == study.folder / "files" / "images-2"
    assert sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.png")) == ["2.png", "a/1.png"]


def test_isic_2024_is_benign_or_malignant_and_grouped_by_patient(root):
    texts = {
        "ISIC_2024_Training_GroundTruth.csv": "isic_id,malignant\nISIC_1,0.0\nISIC_2,1.0\n",
        "ISIC_2024_Training_Supplement.csv": "isic_id,lesion_id,iddx_1\nISIC_1,,Benign\nISIC_2,IL_1,Malignant\n",
        "ISIC_2024_Training_Input/metadata.csv": "isic_id,patient_id\nISIC_1,IP_1\nISIC_2,IP_1\n",
    }
    images = {"ISIC_2024_Training_Input/ISIC_1.jpg": "benign", "ISIC_2024_Training_Input/ISIC_2.jpg": "malignant"}
    fill(root, texts, images)
    dataset = opened(root)
    assert (rows(dataset, root), dataset.data.group) == (images, "patient_id")


def test_decomposed_accents_match_composed_ones(root):
    table = "id,label\ncaf\u00e9,n\u00e6vus b\u00e9nin\nthe\u0301,n\u00e6vus be\u0301nin\n"
    fill(root, {"labels.csv": table}, ["cafe\u0301.png", "th\u00e9.png"])
    study = opened(root).study
    configure(study, label="label")
    dataset = snapshot(study).dataset
    assert dataset.files["image"].notna().all()
    assert dataset.labels.names == ("n\u00e6vus b\u00e9nin",)
    assert LabelIndex(dataset.labels.names).meant("p_n\u00e6vus be\u0301nin") == ["n\u00e6vus b\u00e9nin"]
