"""Jobs do as they are told, and what is stored can be trusted."""

import dataclasses
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import featureuse
from constructed import fragile_model
from featureuse import InputError
from featureuse._base.errors import Cancelled
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import silent
from featureuse.analyses.fixing.checkpoints import epochs_of
from featureuse.runner import run as running
from featureuse.runner.kinds import KINDS
from featureuse.runner.records import CANCELLED, put_analysis, records, subject_of
from featureuse.runner.run import run
from featureuse.storage.settings import Analysis
from featureuse.study.changes.models import remove_model
from featureuse.study.snapshot import snapshot
from pages import Page

pytestmark = [pytest.mark.filterwarnings("ignore::featureuse.AuditWarning"), pytest.mark.small_example]
FIRST, SECOND = (Analysis(kind="tau0", model=model, options={"pairs": 10}) for model in ("fair", "shortcut"))


@pytest.fixture
def queued(study, monkeypatch):
    monkeypatch.setattr(running, "LOOK_SECONDS", -1)
    for analysis in (FIRST, SECOND):
        put_analysis(study, analysis)
    return study


def states(study):
    return [record.failure or bool(record.result) for record in records(snapshot(study))]


def test_a_cancelled_analysis_waits_for_retry(queued):
    def cancel(step, *_):
        if step.startswith("Finding"):
            raise Cancelled

    with pytest.raises(Cancelled):
        run(queued, cancel)
    run(queued, silent, retry=False)
    assert states(queued) == [CANCELLED, True]
    page = Page(queued.folder, "analyses")
    assert all(word in page.text for word in ("τ⁰: fair", "Cancelled", "Finished"))
    assert page.widget("button", "Retry")
    run(queued, silent)
    assert states(queued) == [True, True]


@pytest.mark.parametrize("how", ["cancel", "discard", "remove the model"])
def test_one_analysis_is_stopped_and_the_next_goes_on(queued, how):
    first = records(snapshot(queued))[0]
    stop = {
        "cancel": lambda: first.hold(CANCELLED),
        "discard": lambda: put_analysis(queued, FIRST, remove=True),
        "remove the model": lambda: remove_model(queued, "fair"),
    }[how]
    run(queued, lambda step, *_: step.startswith("Finding") and stop())
    assert not first.folder.exists()
    assert states(queued)[-1] is True


def test_a_fault_in_one_analysis_stops_no_other_and_does_not_return(queued, monkeypatch):
    kind, tried = KINDS["tau0"], []

    def faulty(task, options):
        tried.append(task.model.name)
        return kind.run(task, options) if task.model.name == "shortcut" else 1 / 0

    monkeypatch.setitem(KINDS._methods, "tau0", dataclasses.replace(kind, run=faulty))
    for _ in range(2):
        run(queued, silent, retry=False)
    assert tried == ["fair", "shortcut"]
    assert "ZeroDivisionError" in states(queued)[0]


def test_each_finding_keeps_its_own_attack():
    first, second = (Analysis(kind="attack", model="net", options={"finding": name}) for name in ("Mass", "Edema"))
    assert subject_of(first) != subject_of(second)


@pytest.mark.parametrize(
    "epochs",
    [
        {"resnet18_ep2_acc0.61.ckpt": 2, "resnet18_ep10_acc0.7.ckpt": 10, "last.ckpt": 11, "best.ckpt": None},
        {"epoch=0-step=500.ckpt": 0, "epoch=1-step=1000.ckpt": 1},
        {"resnet18_3_0.61.pt": 3, "resnet18_12_0.75.pt": 12},
        {"resnet18_lr1e-4_epoch10.pt": 10, "resnet18_lr1e-4_epoch2.pt": 2},
        {"resnet18_1.pt": 1, "resnet18_2.pt": 2, "resnet18_best.pt": None},
        {"densenet121-e1.pt": 1, "densenet121-e2.pt": 2},
    ],
)
def test_epochs_are_read_from_names(epochs):
    found = {file.name: epoch for file, epoch in epochs_of(list(map(Path, epochs))).items()}
    assert {name: found.get(name) for name in epochs} == epochs


def test_a_truncated_checkpoint_is_left_out(opened, tmp_path):
    weights = (opened.path / "files" / "fair.safetensors").read_bytes()
    (tmp_path / "run").mkdir()
    for name, content in {"ep1.safetensors": weights, "ep2.safetensors": weights, "ep3.ckpt": b"PK\x03\x04cut"}.items():
        (tmp_path / "run" / name).write_bytes(content)
    found = opened.analyse("checkpoints", model="fair", target="nevus", folder=tmp_path / "run")
    assert set(found.verdicts_by_epoch["Epoch"]) == {1, 2}
    assert "ep3.ckpt" in found.warnings[0]


def test_saved_adversarial_images_fool_the_model(opened, tmp_path):
    model, classes = fragile_model(tmp_path), ["melanoma", "nevus"]
    opened.add_model(model, name="fragile", size=48, classes=classes, trust=True, trained_on="none")
    found = opened.analyse("attack", model="fragile", method="deepfool", images=10)
    each = found.each_image[found.each_image["success"]]
    saved = np.stack([np.asarray(Image.open(found.folder / "images" / name)) for name in each["file"]])
    scores = featureuse.predict(model, saved, size=48, classes=classes)
    assert len(each) >= 8 and each["largest_change"].median() < 0.5  # which rounding alone would undo
    assert (np.array(classes)[scores.iloc[:, -2:].to_numpy().argmax(axis=1)] != each["before"]).all()


def samples_of(folder):
    return pd.read_csv(folder / "results" / "samples.csv")


@pytest.mark.parametrize("step", ["Looking for new and changed files", "Running the models", "Measuring features"])
def test_an_outage_of_the_images_is_not_remembered(study, example, step, monkeypatch):
    # Small batches, one at a time, so that some images are still unread when a step first reports.
    monkeypatch.setattr("featureuse.models.predict.CPU_PIXELS", 50_000)
    measured = snapshot(study).features["color_count"].store.folder  # a step of its own only where the scores are known
    shutil.rmtree(measured if step == "Measuring features" else study.folder / "cache")
    images = study.folder / "files" / "images"
    with limited_cores(1), pytest.raises(InputError, match="cannot be reached"):
        run(study, lambda now, *_: now == step and images.exists() and images.rename(images.with_name("away")))
    images.with_name("away").rename(images)
    run(study, silent)
    pd.testing.assert_frame_equal(samples_of(study.folder), samples_of(example), atol=1e-5)


def test_deleted_images_are_counted_and_said(opened):
    deleted = sorted((opened.path / "files" / "images").iterdir())[::2]
    for file in deleted:
        file.unlink()
    opened.run()
    assert opened.result.verdicts["missing"].min() == len(deleted)
    assert any(f"no score for {len(deleted)} of" in message for message in opened.result.warnings)


def test_a_flipped_bit_in_the_cache_changes_nothing(study, example, tmp_path):
    for part in (study.folder / "cache").rglob("*.parquet"):
        content = bytearray(part.read_bytes())
        content[len(content) // 2] ^= 0x40
        part.write_bytes(content)
    moved = featureuse.Study(study.folder.rename(tmp_path / "moved"))
    moved.run()
    pd.testing.assert_frame_equal(samples_of(moved.path), samples_of(example), atol=1e-5)


def test_a_read_only_study_is_reported_elsewhere(opened, tmp_path, monkeypatch):
    temporary_file = tempfile.TemporaryFile

    def refusing(*arguments, dir=None, **options):  # permissions would not stop an administrator
        if dir == opened.path:
            raise PermissionError(13, "Read-only")
        return temporary_file(*arguments, dir=dir, **options)

    monkeypatch.setattr(tempfile, "TemporaryFile", refusing)
    before = {file: file.stat().st_mtime_ns for file in opened.path.rglob("*")}
    assert "patch share" in opened.report(tmp_path / "out.html").read_text(encoding="utf-8")
    assert {file: file.stat().st_mtime_ns for file in opened.path.rglob("*")} == before
