"""The scan finds what was planted, and nothing where there is nothing."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageEnhance
from sklearn.metrics import roc_auc_score

import featureuse
from featureuse.explain import candidates, likeness
from featureuse.storage.folder import StudyFolder
from featureuse.study.changes.configuring import set_groups
from featureuse.study.changes.features import mark_examples
from featureuse.training.splits import by_group

pytestmark = pytest.mark.filterwarnings("ignore::featureuse.AuditWarning")


def test_a_faint_split_is_found_among_stronger_directions():
    rng = np.random.default_rng(0)
    having, look = rng.random(600) < 0.25, rng.normal(size=(600, 10))
    embeddings = (
        look @ rng.normal(size=(10, 200)) + rng.normal(size=(600, 200)) + np.outer(having, rng.normal(size=200))
    )
    score = (having + 0.5 * look[:, 0] + rng.normal(size=600))[:, None]
    found = candidates.propose(embeddings, [np.arange(100), np.arange(100, 200)], score - score.mean(), 0)
    values, constant = found.values(embeddings), np.ones((600, 1))
    chosen = candidates.choose(values, found.sharpness, score, constant)
    assert [roc_auc_score(having, values[:, index]) > 0.95 for index in chosen] == [True] + [False] * (len(chosen) - 1)
    beside = candidates.choose(values, found.sharpness, score, np.c_[constant, having])
    assert all(roc_auc_score(having, values[:, index]) < 0.8 for index in beside)


def test_counter_examples_differ_in_that_one_thing():
    rng = np.random.default_rng(0)
    look, values = np.tile(rng.normal(size=(50, 30)), (2, 1)), np.repeat([1.0, 0.0], 50)
    embeddings = look + np.outer(values, 5 * rng.normal(size=30))
    others = likeness.counter_examples(embeddings, values, np.arange(100) % 2, np.arange(10), np.arange(50, 100))
    assert others.tolist() == list(range(50, 60))


def test_from_scores_alone_to_a_feature(opened, backbone, cli, tmp_path):
    table = opened.samples[["image_id", "lesion_id", "diagnosis", "patch_share", "shortcut:nevus"]]
    table[:-20].assign(noise=np.random.default_rng(0).normal(size=len(table) - 20)).to_csv(
        tmp_path / "t.csv", index=False
    )
    command = [
        "scan",
        opened.path / "files" / "images",
        tmp_path / "t.csv",
        "--label",
        "diagnosis",
        "--group",
        "lesion_id",
    ]
    code, _, error = cli(
        *command, "--prediction", "shortcut:nevus", "--out", tmp_path / "c.csv", "--values-out", tmp_path / "v.csv"
    )
    assert code == 0, error
    first, values = pd.read_csv(tmp_path / "c.csv").iloc[0], pd.read_csv(tmp_path / "v.csv").set_index("id")
    assert (first["prediction"], first["local"], first["artefact"]) == ("shortcut:nevus", True, True)
    assert first["goes_with"].startswith("Patch share")
    assert roc_auc_score(table["patch_share"] > 0, values["candidate_1"][table["image_id"]]) > 0.95

    proposed, folder = opened.analyse("scan", model="shortcut", known=[]).features[0], StudyFolder(opened.path)
    name = opened.add_feature(proposed)
    mark_examples(folder, name, {proposed.options["positives"][0]: None})
    assert opened.add_feature(proposed) == name
    opened.run()
    strengths = opened.result.verdicts.query("feature == @name").set_index("prediction")["strength"]
    assert strengths["shortcut:nevus"] > 0.4 > 2 * strengths["fair:nevus"]
    known = opened.analyse("scan", model="shortcut", known=["patch_share"])
    assert all(
        roc_auc_score(table["patch_share"] > 0, known.values[one]) < 0.9 for one in known.candidates["candidate"]
    )

    opened.add_model(pd.read_csv(tmp_path / "t.csv"), name="blind", id="image_id", columns=["noise"])
    assert "found nothing" in repr(opened.analyse("scan", model="blind"))


def test_the_scores_of_the_test_half_play_no_part_in_the_search_and_alone_decide(opened, backbone, seed, monkeypatch):
    table, choose, searches = opened.samples, candidates.choose, []
    lesions, labels = (table[column].factorize()[0] for column in ("lesion_id", "diagnosis"))
    in_test_half = by_group(lesions, labels, (0.5, 0.5), seed) == 1
    noise = np.random.default_rng(0).random(len(table))

    def record(values, *others):
        chosen = choose(values, *others)
        searches.append((values, chosen))
        return chosen

    def scan(name, scores):
        opened.add_model(table[["image_id"]].assign(nevus=scores), name=name, id="image_id", columns=["nevus"])
        return opened.analyse("scan", model=name)

    monkeypatch.setattr(candidates, "choose", record)
    whole = scan("whole", table["shortcut:nevus"])
    spoilt = scan("spoilt", table["shortcut:nevus"].mask(in_test_half, noise))
    assert whole.tested_on == in_test_half.sum()
    of_whole, of_spoilt = searches
    np.testing.assert_equal(of_whole, of_spoilt)
    assert len(whole.candidates) > len(spoilt.candidates) == 0


def test_a_patch_clusters_feature_does_not_flag_the_fair_model(opened, backbone):
    names = [opened.add_feature(one) for one in opened.analyse("spray", model="shortcut", target="nevus").features]
    opened.run()
    strengths = opened.result.verdicts.pivot(index="feature", columns="prediction", values="strength").loc[names]
    patches = strengths[strengths["shortcut:nevus"] > 0.5]
    assert patches["fair:nevus"].median() < 0.17


def test_near_copies_become_groups_and_show_a_leak(opened, backbone, monkeypatch):
    monkeypatch.setattr(likeness, "FEWEST", 200)
    images, path = opened.path / "files" / "images", opened.path / "files" / "metadata.csv"
    table = pd.read_csv(path)
    table.assign(split=np.where(table.index < 5, "train", "test")).to_csv(path, index=False)
    for first, second in zip(table["image_id"][:5], table["image_id"][-5:], strict=True):
        ImageEnhance.Brightness(Image.open(images / f"{first}.jpg")).enhance(1.05).save(images / f"{second}.jpg")
    opened.configure(group=None)
    opened.add_model(opened.path / "files" / "fair.safetensors", size=48, trained_on={"split": "train"})
    found = opened.analyse("near_copies")
    assert found.trained_on_a_copy["fair"] >= 5
    set_groups(StudyFolder(opened.path), found.groups)
    opened.run()
    groups = opened.samples["lookalike_group"]
    assert (groups[:5].to_numpy() == groups[-5:].to_numpy()).all()
    assert groups.nunique() > len(groups) / 2


def test_a_rare_artefact_is_chosen_ahead_of_its_blends_with_the_look():
    rng = np.random.default_rng(0)
    having, look = np.arange(800) % 20 == 0, rng.normal(size=(800, 10))
    embeddings = look @ rng.normal(size=(10, 200)) + rng.normal(size=(800, 200))
    score = (1.2 * having + 0.6 * look[:, 0] + 0.8 * rng.normal(size=800))[:, None]
    embeddings += 1.5 * np.outer(having, rng.normal(size=200))
    found = candidates.propose(embeddings, [np.arange(200)], score - score.mean(), 0)
    values = found.values(embeddings)
    assert (
        roc_auc_score(having, values[:, candidates.choose(values, found.sharpness, score, np.ones((800, 1)))[0]]) > 0.99
    )


def test_a_scan_says_what_it_could_not_see(opened, backbone):
    images = sorted((opened.path / "files" / "images").iterdir())
    opened.add_model(opened.samples[["image_id"]].assign(nevus=opened.samples["age"]), name="closed", columns=["nevus"])
    for name in ("fair", "shortcut"):
        opened.remove(name)
    for image in images[:30]:
        image.write_text(f"<html>{image.name}", encoding="utf-8")
    found = opened.analyse("scan")
    assert f"30 of {len(images)} images are missing or cannot be read" in " ".join(found.warnings)
    assert 0.2 < found.detectable < 0.5 and f"strength of about {found.detectable:.2f}" in " ".join(repr(found).split())

    opened.configure(filters=["diagnosis=nevus"])
    scanned = opened.analyse("scan").values["id"]
    assert scanned.isin(opened.samples["image_id"]).all() and len(scanned) < 0.7 * len(images)

    path = opened.path / "files" / "metadata.csv"
    pd.read_csv(path).assign(lesion_id=lambda table: "P" + (table.index % 30).astype(str)).to_csv(path, index=False)
    with pytest.raises(featureuse.InputError, match="that half cannot be tested"):
        opened.analyse("scan")
