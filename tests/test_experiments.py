"""The published experiments come out as the docs say."""

import numpy as np
import pytest
import torchvision
from sklearn.datasets import load_digits

from analysing import analyse, tables
from featureuse.study.analyses.records import records
from featureuse.study.folder import Study
from featureuse.study.settings import Settings
from featureuse.study.snapshot import snapshot


@pytest.fixture
def empty(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise RuntimeError("Error downloading")

    monkeypatch.setattr(torchvision.datasets, "MNIST", offline)
    return Study.create(tmp_path / "study", Settings())


def used(table):
    return [
        (row["Classifier"].partition(",")[0], row["Feature"])
        for _, row in table.iterrows()
        if row["Our verdict"] == "used"
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("two-features", [("reads i1", "i1"), ("reads i2", "i2")]),
        ("football", [("reads weight", "weight"), ("reads sprint time", "sprint time")]),
        ("patterns", [("network", "horizontal stripe")]),
    ],
)
def test_conditioning_leaves_the_feature_that_is_read(cli, tmp_path, name, expected):
    assert cli("example", name, "--out", tmp_path / "study")[0] == 0
    table = tables(records(snapshot(Study.open(tmp_path / "study")))[0])["published"]
    assert used(table) == expected
    assert set(table["Plain test"]) == {"used"}


def test_estimators(empty):
    found = used(tables(analyse(empty, "experiment", None, name="estimators"))["published"])
    assert {("F1", "spread"), ("F2", "spread"), ("F3", "mean")} <= set(found)
    assert not {("F1", "mean"), ("F4", "mean"), ("F4", "spread")} & set(found)


def test_regularisation_turns_the_sign_in_the_box(empty):
    runs = tables(analyse(empty, "experiment", None, name="box", seeds=2))["resemblance"]
    assert ((runs["ℜ"] > 0) == (runs["L2 weight"] > 0)).all()


def test_eta_ignores_scale_and_embedding_and_the_fallback_is_named(empty):
    record = analyse(empty, "experiment", None, name="tau-zero")
    forms = tables(record)["forms"]
    assert forms["Median η"].max() < 1.15 * forms["Median η"].min()
    assert forms["Median ε"].max() > 8 * forms["Median ε"].min()
    assert "scikit-learn" in record.blocks[0].text


def test_digits_come_from_a_folder(empty):
    digits = load_digits()
    np.savez(empty.folder / "digits.npz", images=digits.images / 16, labels=digits.target)
    record = analyse(empty, "experiment", None, name="three-vs-seven", folder=".", seeds=1)
    assert "1,797 digits" in record.blocks[0].text
    assert tables(record)["resemblance"]["F_O accuracy"].min() > 0.9
