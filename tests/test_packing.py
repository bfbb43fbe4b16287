"""A pack holds exactly what its study uses."""

import zipfile

import numpy as np
import pandas as pd
import pydicom
import pytest

import featureuse
from featureuse.storage.folder import StudyFolder
from featureuse.study.changes.locating import locate
from pages import Page

pytestmark = pytest.mark.filterwarnings("ignore::featureuse.AuditWarning")
SECRET = b"Roe^Jane"
ROWS = 60


def write_dicom(file, pixels):
    image = pydicom.Dataset()
    image.SOPClassUID, image.PatientName = pydicom.uid.ComputedRadiographyImageStorage, SECRET.decode()
    image.set_pixel_data(pixels.astype(np.uint8), "MONOCHROME2", 8)
    image.save_as(file, enforce_file_format=True)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    columns = {"dx": ["ill", "well"] * (ROWS // 2), "ill": rng.random(ROWS), "age": rng.normal(size=ROWS)}
    return pd.DataFrame({"id": [f"d{row}" for row in range(ROWS)], **columns})


@pytest.fixture
def ward(tmp_path, table):
    """Its folder holds much that the study does not use. Half of the images lie behind a link."""
    (folder := tmp_path / "ward").mkdir()
    (tmp_path / "archive").mkdir()
    (folder / "linked").symlink_to(tmp_path / "archive")
    for row, name in enumerate([*table["id"], "another patient"]):
        write_dicom(folder / ("linked" if row % 2 else "") / f"{name}.dcm", np.eye(16) * 100 + row)
    write_dicom(folder / "loop.dcm", np.ones((2, 16, 16)))
    for name in ("referral.pdf", "patient-key.csv", "face.heic"):
        (folder / name).write_bytes(SECRET)
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(table.assign(name=SECRET.decode()), id="id", label="dx", images=folder)
    study.add_data(table, id="id")  # in its place
    study.add_model(name="net", columns=["ill"])
    study.add_feature("age")
    study.run()
    return study


def unpacked(study, folder, images):
    listed = study.pack(folder / "sent.zip", images=images)
    with zipfile.ZipFile(folder / "sent.zip") as archive:
        archive.extractall(folder / "there")
    top = folder / "there" / "sent"
    held = {file.relative_to(top).as_posix() for file in top.rglob("*") if file.is_file()}
    afresh = {name for name in held if name in ("study.toml", "report.html") or name.startswith("results/")}
    assert held - afresh == set(listed["name"])
    return top


def test_without_images_nothing_of_their_folder_goes_in(ward, tmp_path):
    top = unpacked(ward, tmp_path, images=False)
    assert [file.name for file in (top / "files").rglob("*.*")] == ["data.parquet"]
    assert [file for file in top.rglob("*.*") if SECRET in file.read_bytes()] == []


def test_with_images_all_of_the_studys_go_in_and_no_others(ward, tmp_path, table):
    top = unpacked(ward, tmp_path, images=True)
    assert {file.name for file in (top / "files" / "packed").rglob("*.*")} == set(table["id"] + ".dcm")
    (there := featureuse.Study(top)).run()
    assert there.result.verdicts.equals(ward.result.verdicts)


def test_its_results_are_current_or_absent(ward, tmp_path):
    ward.configure(filters=["age=-1.."])
    assert not (unpacked(ward, tmp_path / "before", images=False) / "results").exists()
    ward.run()
    saved = pd.read_csv(unpacked(ward, tmp_path / "after", images=False) / "results" / "verdicts.csv")
    assert saved["n"].item() == ward.result.verdicts["n"].item() < ROWS


@pytest.mark.parametrize("kind", ["dicom", "arrays"])
def test_a_data_set_that_is_its_images_can_be_located_again(tmp_path, table, kind):
    (root := tmp_path / "set").mkdir()
    pixels = np.random.default_rng(0).integers(255, size=(ROWS, 16, 16), dtype=np.uint8)
    if kind == "arrays":
        np.savez(root / "set.npz", images=pixels, labels=np.arange(ROWS) % 2)
    for name, image in zip(table["id"], pixels, strict=True) if kind == "dicom" else []:
        write_dicom(root / f"{name}.dcm", image)
    (root / "notes.pdf").write_bytes(SECRET)
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(root)
    there = StudyFolder(unpacked(study, tmp_path, images=False))
    assert not list(there.folder.glob("files/**/*.*"))
    locate(there, there.missing()[0], root)
    assert there.missing() == [] and there.path(there.settings().data.images) == root


def test_the_page_lists_what_goes_in_before_packing(ward):
    page = Page(ward.path, "start").click("Manage")
    assert "Tables (1 file" in page.text.replace("\\", "") and "Images (" not in page.text.replace("\\", "")
