"""Checks on HAM10000 and two real checkpoints, where they are at hand."""

import io
import shutil

import pandas as pd
import pytest

import featureuse
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Model, ScoreColumns, Settings, TableFile
from featureuse.study.changes.data import add_data
from featureuse.study.snapshot import snapshot

CLASSES = "akiec,bcc,bkl,df,mel,nv,vasc"


@pytest.mark.parametrize(
    ("name", "file"), [("fair", "resnet18-fair.safetensors"), ("shortcut", "resnet18-shortcut.ckpt")]
)
def test_predict_matches_the_reference_scores(cli, real_data, tmp_path, name, file):
    for image in sorted((real_data / "ham10000-patched" / "images").iterdir())[::100]:
        shutil.copyfile(image, tmp_path / image.name)
    options = ["--arch", "resnet18", "--size", "160", "--classes", CLASSES, "--name", name]
    _, out, _ = cli("predict", tmp_path, "--model", real_data / "models" / file, *options)
    scores = pd.read_csv(io.StringIO(out), index_col="id")
    reference = pd.read_csv(real_data / "models" / "reference-scores.csv", index_col="image_id")
    assert scores.shape == (30, 7)
    assert (scores - reference.loc[scores.index, scores.columns]).abs().to_numpy().max() < 0.002


def test_the_shortcut_checkpoint_uses_the_patch(real_data):
    files = "ham10000-patched/metadata.csv", "models/reference-scores.csv"
    table = pd.merge(*(pd.read_csv(real_data / file) for file in files))
    verdicts = featureuse.audit(
        table, label="dx", predictions=["shortcut:nv", "fair:nv"], features=["patch_share"], group="lesion_id"
    ).verdicts
    assert verdicts["verdict"].tolist() == ["used", "no evidence"]
    assert verdicts["correlation"].tolist() == pytest.approx([0.70, -0.01], abs=0.01)


def test_a_published_score_table_with_its_own_diagnoses(cli, real_data):
    tables = real_data / "ham10000" / "HAM10000_metadata.csv", real_data / "predictions" / "ham10000-barata.csv"
    options = ["--prediction", "mel", "--feature", "age", "--group", "lesion_id"]
    code, _, error = cli("audit", *tables, "--label", "dx", *options)
    assert code == 2
    assert "197 rows" in error
    code, out, _ = cli("audit", *tables, "--label", "ham10000-barata:dx", *options)
    assert (code, pd.read_csv(io.StringIO(out))["missing"].item()) == (0, 57)


def test_a_challenge_entry_without_a_header_and_with_paths_as_ids(real_data, tmp_path):
    folder, study = real_data / "predictions" / "isic2017-titans", StudyFolder.create(tmp_path / "study", Settings())
    add_data(study, folder / "ground_truth.csv")
    scores = TableFile(path=study.stored(next(folder.glob("*titans*.txt"))), id="column_1", header=False)
    with study.editing() as settings:
        settings.data.label = ["task_1"]
        settings.models = [Model(name="titans", scores=ScoreColumns(columns={"1": "column_2"}, table=scores))]
    assert snapshot(study).performance["titans"].auc == pytest.approx(0.8735, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "images", "labels"),
    [("ham10000", 10_015, 7), ("mnist", 10_000, 10), ("CUB_200_2011", 100, 2), ("coco", 50, 30)],
)
def test_published_data_sets_are_recognised(real_data, tmp_path, name, images, labels):
    study = StudyFolder.create(tmp_path / "study", Settings())
    add_data(study, real_data / name)
    dataset = snapshot(study).dataset
    present = dataset.files["image"].notna()
    assert present.sum() >= images
    assert dataset.label_text[present].nunique() >= labels


def test_the_aucs_on_chest_radiographs_are_the_published_ones(real_data, tmp_path):
    folder, study = real_data / "nih-cxr", featureuse.Study(tmp_path / "study", create=True)
    study.add_data(folder)
    study.add_model(folder / "preds.csv", trained_on="none")
    found = study.performance.set_index("Score")
    published = pd.read_csv(folder / "aucs.csv", index_col="label")["auc"]
    assert found["AUC"].to_dict() == pytest.approx(published.to_dict(), abs=1e-6)
    assert found.loc["Effusion", "Positives"] == 2756
    state = snapshot(StudyFolder(study.path))
    assert (state.dataset.modality.name, state.settings.data.group) == ("radiograph", "Patient ID")


def test_real_dicom_files(real_data):
    table = featureuse.score(real_data / "dicom", features=["brightness"])
    # By the standard's formula, from the stored values of each file.
    assert table.set_index("id")["brightness"].to_dict() == pytest.approx(
        {"693_UNCR": 0.157, "RG3_J2KR": 0.696}, abs=0.002
    )
    assert "several frames" in table.attrs["notes"][0]
