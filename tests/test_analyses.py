"""Analyses of the example study, whose shortcut is known."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import featureuse
from constructed import IMAGE_SIZE
from featureuse import InputError
from featureuse.analyses.result import Result, drawn
from featureuse.runner import format_1
from featureuse.runner.records import put_analysis
from featureuse.storage.settings import Analysis
from featureuse.study import saliency
from featureuse.study.snapshot import snapshot


def test_a_concept_isolates_the_patch_and_removing_it_helps(opened):
    found = opened.analyse("drsa", model="shortcut", target="nevus", concepts=3)
    relevance, patched = (
        found.concept_relevance.set_index("id"),
        opened.samples.set_index("image_id")["patch_share"] > 0,
    )
    aucs = [roc_auc_score(patched[relevance.index], relevance[name]) for name in relevance]
    assert max(aucs) > 0.9

    new = opened.add_model(found.models[np.argmax(aucs)])
    assert opened.add_model(found.models[np.argmax(aucs)]) == new
    opened.add_feature("own", scorer="formula", formula="`shortcut:nevus` > 0.5")
    opened.run()
    misled = opened.samples.query("patch_share > 0 and diagnosis == 'melanoma'")
    assert (misled[f"{new}:melanoma"] > 0.5).mean() > (misled["shortcut:melanoma"] > 0.5).mean() + 0.1
    verdicts = opened.result.verdicts.query("model == @new and feature == 'own'")
    assert verdicts["note"].str.contains("by construction").all()


def test_a_result_is_kept_until_its_inputs_change(opened):
    found = opened.analyse("neighbours", model="fair", image="IMG_0000").neighbours
    scores = opened.samples.set_index("image_id")["fair:nevus"]
    gaps = (scores - scores["IMG_0000"]).abs()
    assert gaps[found["id"]].mean() < gaps.mean() / 2

    opened.add_feature("brightness")
    assert list(opened.analyses) == ["Nearest examples: fair"]
    image = opened.path / "files" / "images" / f"{found['id'][0]}.jpg"
    Image.new("RGB", (160, 160)).save(image)
    assert not opened.analyses
    opened.run()
    assert image.stem not in opened.analyses["Nearest examples: fair"].neighbours["id"].tolist()


@pytest.mark.small_example
def test_an_analysis_that_fails_says_why_and_stops_no_verdict(study, opened, cli):
    with pytest.raises(InputError, match="Did you mean 'nevus'"):
        opened.analyse("maximise", model="fair", target="nevi")
    assert not study.settings().analyses
    put_analysis(study, Analysis(kind="maximise", model="fair", options={"target": "nevi"}))
    code, out, error = cli("run", study.folder)
    assert (code, "Activation maximisation" in error, "cells are used" in out) == (2, True, True)


def test_pasting_a_patch_moves_the_shortcut_model_alone(opened):
    shortcut, fair = (
        opened.analyse("intervention", model=name, target="nevus", images=60).change_by_strength.iloc[-1]
        for name in ("shortcut", "fair")
    )
    assert shortcut["low"] > 0.15 > 2 * abs(fair["change"])


@pytest.mark.small_example
def test_a_closed_model_is_intervened_on_by_export_and_import(opened, tmp_path):
    opened.add_model(opened.samples, name="closed", id="image_id", columns=["shortcut:nevus"])
    options = {"target": "nevus", "edit": "hide_lesion", "images": 12}
    exported = opened.analyse("intervention", model="closed", **options).folder / "edited"
    assert len(pd.read_csv(exported / "manifest.csv")) == 36  # each image, its edit and a harmless edit

    weights = opened.path / "files" / "shortcut.safetensors"
    scores = featureuse.predict(weights, exported, size=48, classes=["melanoma", "nevus"])
    scores[::-1].to_csv(tmp_path / "back.csv", index=False)
    closed = opened.analyse("intervention", model="closed", scores=tmp_path / "back.csv", **options).each_image
    pd.testing.assert_frame_equal(
        closed, opened.analyse("intervention", model="shortcut", **options).each_image, atol=1e-5
    )


@pytest.mark.small_example
def test_the_users_own_edited_images_are_scored(opened, tmp_path):
    images, weights = opened.path / "files" / "images", opened.path / "files" / "fair.safetensors"
    (edited := tmp_path / "edited").mkdir()
    for number in range(10):  # each gets its neighbour's picture, whose score is known
        Image.open(images / f"IMG_{number + 1:04d}.jpg").save(edited / f"IMG_{number:04d}.png")
    found = opened.analyse("intervention", model="fair", target="nevus", edit="pairs", folder=edited)
    after = found.each_image.query("strength == 1 and not harmless").sort_values("id")["score"]
    expected = featureuse.predict(weights, edited, size=48, classes=["melanoma", "nevus"])["nevus"]
    np.testing.assert_allclose(after, expected, atol=1e-5)
    assert np.abs(after.to_numpy() - opened.samples["fair:nevus"][:10].to_numpy()).max() > 0.1


def test_tcav_and_the_saliency_check(opened):
    assert opened.analyse("tcav", model="shortcut", target="nevus", feature="patch_share").score > 0.8
    assert "finds no direction" in opened.analyse("tcav", model="fair", target="nevus", feature="noise").warnings[0]
    check = opened.analyse("saliency_check", model="fair", target="melanoma", methods=["lrp"]).saliency_check.iloc[0]
    assert check["Relevance inside the mask"] > 1.5 * check["The mask's share of the image"]


@pytest.mark.small_example
def test_maps_are_kept_and_the_command_draws_the_same(study, cli, tmp_path, monkeypatch):
    state = snapshot(study)
    heat, _ = saliency.saliency_map(state, state.settings.model("fair"), "nevus", 0, "lrp")
    monkeypatch.setattr(saliency, "loaded", None)
    assert (saliency.saliency_map(state, state.settings.model("fair"), "nevus", 0, "lrp")[0] == heat).all()
    files = study.folder / "files"
    command = ["explain", files / "images" / "IMG_0000.jpg", "--model", files / "fair.safetensors", "--size", 48]
    command += ["--classes", "melanoma,nevus", "--method", "lrp", "--target"]
    for suffix in ("npy", "png"):
        assert cli(*command, "nevus", "--out", tmp_path / f"map.{suffix}")[0] == 0
    np.testing.assert_allclose(np.load(tmp_path / "map.npy"), heat, atol=1e-6)
    assert Image.open(io.BytesIO((tmp_path / "map.png").read_bytes())).size == (IMAGE_SIZE, IMAGE_SIZE)
    assert cli(*command, "cat", "--out", tmp_path / "map.png")[0] == 2


def test_a_saved_chart_cannot_fetch_anything():
    figure = {
        "data": [{"type": "image", "source": "http://localhost:1"}],
        "layout": {"images": [{"source": "http://localhost:1"}]},
    }
    saved = [{"kind": "chart", "title": "", "figure": figure}]
    [chart] = drawn(format_1.migrated(Result, saved, None))
    assert (chart.figure.data, chart.figure.layout.images) == ((), ())
