"""The published experiments come out as the docs say."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torchvision
from PIL import Image
from sklearn.datasets import load_digits

from analysing import analyse, tables
from featureuse._base.progress import silent
from featureuse.data.tables import read_table
from featureuse.study import contrasts, models
from featureuse.study.analyses.records import records
from featureuse.study.folder import Study
from featureuse.study.run import run
from featureuse.study.settings import Model, ScoreColumns, Settings, TableFile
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


def network(example, classes):
    return "--model", example / "files" / "shortcut.safetensors", "--size", "48", "--classes", classes


def test_ham10000_in_one_step(cli, example, tmp_path):
    root, metadata = tmp_path / "data", pd.read_csv(example / "files" / "metadata.csv").head(80)
    for kind, own, name in (("images", "images", "{}.jpg"), ("masks", "HAM10000_segmentations", "{}*")):
        (root / own).mkdir(parents=True)
        for image in metadata["image_id"]:
            shutil.copy(next((example / "files" / kind).glob(name.format(image))), root / own)
    metadata.rename(columns={"diagnosis": "dx"}).to_csv(root / "HAM10000_metadata.csv", index=False)
    options = "--data", root, "--out", tmp_path / "study", *network(example, "melanoma,nevus")
    assert "not the folder of COCO" in cli("example", "coco", *options)[2]
    assert cli("example", "ham10000", *options)[0] == 0
    verdicts = pd.read_csv(tmp_path / "study" / "results" / "verdicts.csv").set_index(["prediction", "feature"])
    assert verdicts.loc["shortcut:nevus", "verdict"][["patch_area", "noise"]].tolist() == ["used", "no evidence"]


def test_cub_measures_the_marks_of_a_chosen_pair(cli, example, tmp_path):
    root, species = tmp_path / "data", ["001.Crow", "002.Blue_Jay", "003.Wren"]
    lists = {"classes.txt": [f"{number} {name}" for number, name in enumerate(species, 1)]}
    lists["parts/parts.txt"] = ["1 left eye", "2 beak", "3 throat"]
    for number in range(1, 10):
        name, pixels = f"{species[number % 3]}/{number}.png", np.zeros((40, 40, 3), np.uint8)
        pixels[:20] = (255, 220, 0) if number % 3 else 0
        (root / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / "images" / name)
        lists.setdefault("images.txt", []).append(f"{number} {name}")
        lists.setdefault("image_class_labels.txt", []).append(f"{number} {number % 3 + 1}")
        places = ["1 10 8 1", "2 20 8 1", "3 20 32 1"]
        lists.setdefault("parts/part_locs.txt", []).extend(f"{number} {place}" for place in places)
    (root / "parts").mkdir()
    for name, lines in lists.items():
        (root / name).write_text("\n".join(lines), encoding="utf-8")
    options = "--data", root, "--out", tmp_path / "study", *network(example, "Crow,Wren"), "--only", "crow", "--only"
    assert "'Blue_Jay'" in cli("example", "cub", *options, "blue jy")[2]
    assert cli("example", "cub", *options, "blue jay")[0] == 0
    samples = pd.read_csv(tmp_path / "study" / "results" / "samples.csv").groupby("species")
    assert (samples["yellow lores, area"].mean()[["Crow", "Blue_Jay"]] > 0).tolist() == [False, True]
    verdicts = pd.read_csv(tmp_path / "study" / "results" / "verdicts.csv")
    assert (set(verdicts["prediction"]), verdicts["n"].max()) == ({"shortcut:Crow"}, 6)


def test_coco_counts_the_classes_that_use_their_own_object(cli, tmp_path):
    rng, names, root = np.random.default_rng(0), ["dog", "ball", "cup"], tmp_path / "data"
    sides = rng.integers(2, 14, (200, 3)) * (rng.random((200, 3)) < [0.6, 0.6, 1])
    ids = [f"{number:03d}.png" for number in range(len(sides))]
    (root / "val").mkdir(parents=True)
    for name in ids:
        Image.fromarray(rng.integers(256, size=(32, 32), dtype=np.uint8)).save(root / "val" / name)
    annotations = []
    for (image, category), side in np.ndenumerate(sides):
        x, y = (rng.integers(7, 25, 2) - side / 2).tolist()
        corners = np.array([x, y, x + side, y, x + side, y + side, x, y + side]).tolist()
        annotations += [{"image_id": image, "category_id": category, "segmentation": [corners]}] * bool(side)
    coco = {
        "images": [{"id": number, "file_name": name, "width": 32, "height": 32} for number, name in enumerate(ids)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "annotations": annotations,
    }
    (root / "instances_val.json").write_text(json.dumps(coco), encoding="utf-8")
    scores = pd.DataFrame(sides * [1, 1, 0] + rng.normal(size=sides.shape), columns=names).assign(id=ids)
    scores.to_csv(tmp_path / "scores.csv", index=False)
    assert cli("example", "coco", "--data", root, "--out", tmp_path / "study")[0] == 0

    study = Study.open(tmp_path / "study")
    # The cup is in every image, so the others never occur alone.
    assert models.propose_scores(snapshot(study).dataset, read_table(tmp_path / "scores.csv")) == ("id", names)
    table = TableFile(path=str(tmp_path / "scores.csv"), id="id")
    models.put_model(study, Model(name="net", scores=ScoreColumns(columns={one: one for one in names}, table=table)))
    results = run(study, silent)
    assert not results.state.models["net"].notes
    counts = contrasts.classes_using(results)[0].frame.set_index("Feature")["net"]
    assert counts[["Its own object: area", "Its own object: x"]].tolist() == ["2 of 3", "0 of 3"]
