"""The published experiments come out as the docs say."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torchvision
from PIL import Image
from sklearn.datasets import load_digits

import featureuse
from featureuse.experiments import small_images


@pytest.fixture
def empty(tmp_path, monkeypatch, seed):
    def offline(*_, **__):
        raise RuntimeError("Error downloading")

    monkeypatch.setattr(torchvision.datasets, "MNIST", offline)
    study = featureuse.Study(tmp_path / "study", create=True)
    study.configure(seed=seed)
    return study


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
    ],
)
def test_conditioning_leaves_the_feature_that_is_read(cli, tmp_path, name, expected):
    assert cli("example", name, "--out", tmp_path / "study")[0] == 0
    table = featureuse.Study(tmp_path / "study").analyses.popitem()[1].published
    assert used(table) == expected
    assert set(table["Plain test"]) == {"used"}


@pytest.mark.slow
def test_each_seeds_filter_is_judged_by_its_own_verdicts(empty):
    found = empty.analyse("experiment", name="patterns", seeds=2)
    nearest = found.each_seed.loc[found.each_seed["Cosine to the horizontal stripe"].idxmax()]
    assert ", ".join(feature for _, feature in used(found.published)) == nearest["Used"]
    assert f"{(found.each_seed['Used'] == 'horizontal stripe').sum()} of 2 networks" in repr(found)


@pytest.mark.slow
def test_estimators(empty, monkeypatch):
    monkeypatch.setattr(small_images, "ESTIMATOR_STEPS", 300)
    found = used(empty.analyse("experiment", name="estimators").published)
    assert {("F1", "spread"), ("F2", "spread"), ("F3", "mean")} <= set(found)
    assert not {("F1", "mean"), ("F4", "mean"), ("F4", "spread")} & set(found)


@pytest.mark.slow
def test_regularisation_turns_the_sign_in_the_box(empty):
    runs = empty.analyse("experiment", name="box", seeds=2).resemblance
    assert ((runs["ℜ"] > 0) == (runs["L2 weight"] > 0)).all()


@pytest.mark.slow
def test_eta_ignores_scale_and_embedding_and_the_fallback_is_named(empty):
    found = empty.analyse("experiment", name="tau-zero")
    forms = found.forms
    assert forms["Median η"].max() < 1.15 * forms["Median η"].min()
    assert forms["Median ε"].max() > 8 * forms["Median ε"].min()
    assert "scikit-learn" in found.warnings[0]


@pytest.mark.slow
def test_digits_come_from_a_folder(empty):
    digits = load_digits()
    np.savez(empty.path / "digits.npz", images=digits.images / 16, labels=digits.target)
    found = empty.analyse("experiment", name="three-vs-seven", folder=empty.path, seeds=1)
    assert found.digits == 1797
    assert found.resemblance["F_O accuracy"].min() > 0.9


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

    study = featureuse.Study(tmp_path / "study")
    study.add_model(tmp_path / "scores.csv", name="net")
    study.run()
    assert study.result.verdicts["prediction"].unique().tolist() == [f"net:{name}" for name in names]
    counts = study.analyse("classes").classes_using.set_index("title")[["used", "tested"]]
    assert counts.loc[["Its own object: area", "Its own object: x"]].to_numpy().tolist() == [[2, 3], [0, 3]]
