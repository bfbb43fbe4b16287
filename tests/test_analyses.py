"""Analyses of the example study, whose shortcut is known."""

import io

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import roc_auc_score

import featureuse
from analysing import analyse, offers, tables
from featureuse._base.progress import silent
from featureuse.figures.blocks import Chart
from featureuse.study import changes, models, saliency
from featureuse.study.analyses.records import records
from featureuse.study.run import run
from featureuse.study.settings import Feature, Model, ScoreColumns, TableFile
from featureuse.study.snapshot import snapshot


def test_a_concept_isolates_the_patch_and_removing_it_helps(study):
    record = analyse(study, "drsa", "shortcut", target="nevus", concepts=3)
    data = snapshot(study).dataset.frame.set_index("image_id")
    relevance = tables(record)["concept-relevance"].set_index("id")
    aucs = [roc_auc_score(data.loc[relevance.index, "patch_share"] > 0, relevance[name]) for name in relevance]
    assert max(aucs) > 0.9
    models.add_derived(study, Model(**offers(record, "model")[np.argmax(aucs)]))
    changes.put_feature(study, Feature(name="own", scorer="formula", options={"formula": "`shortcut:nevus` > 0.5"}))
    results = run(study, silent)
    new = study.settings().models[-1].name
    misled = results.samples().query("patch_share > 0 and diagnosis == 'melanoma'")
    assert (misled[f"{new}:melanoma"] > 0.5).mean() > (misled["shortcut:melanoma"] > 0.5).mean() + 0.1
    assert "Accuracy went from" in results.state.before_and_after(results.state.model(new))
    assert (
        results.audit.verdicts.query("model == @new and feature == 'own'")["note"].str.contains("by construction").all()
    )


def test_a_result_is_kept_until_its_inputs_change(study):
    first = analyse(study, "neighbours", "fair", image="IMG_0000")
    found = tables(first)["neighbours"]
    scores = first.state.table.set_index("image_id")["fair:nevus"]
    gaps = (scores - scores["IMG_0000"]).abs()
    assert gaps[found["id"]].mean() < gaps.mean() / 2
    changes.put_feature(study, Feature(name="brightness", scorer="brightness"))
    assert records(snapshot(study))[0].blocks
    image = study.folder / "files" / "images" / f"{found['id'][0]}.jpg"
    Image.new("RGB", (160, 160)).save(image)
    assert records(snapshot(study))[0].blocks is None
    run(study, silent)
    assert image.stem not in tables(records(snapshot(study))[0])["neighbours"]["id"].tolist()


def test_an_analysis_that_fails_says_why_and_stops_no_verdict(study, cli):
    assert "Did you mean 'nevus'" in analyse(study, "maximise", "fair", target="nevi").failure
    code, _, error = cli("run", study.folder)
    assert (code, "Activation maximisation" in error) == (2, True)


def test_pasting_a_patch_moves_the_shortcut_model_alone(study):
    shortcut, fair = (
        tables(analyse(study, "intervention", name, target="nevus", images=60))["change-by-strength"].iloc[-1]
        for name in ("shortcut", "fair")
    )
    assert shortcut["low"] > 0.15 > 2 * abs(fair["change"])


def test_a_closed_model_is_intervened_on_by_export_and_import(study):
    scores = TableFile(path="results/samples.csv", id="image_id")
    (study.folder / "scores.csv").write_bytes(study.path(scores.path).read_bytes())
    scores.path = "scores.csv"
    models.put_model(
        study, Model(name="closed", scores=ScoreColumns(columns={"nevus": "shortcut:nevus"}, table=scores))
    )
    options = {"target": "nevus", "edit": "hide_lesion", "images": 12}
    exported = study.path(offers(analyse(study, "intervention", "closed", **options), "download")[0]["path"])
    assert len(pd.read_csv(exported / "manifest.csv")) == 24
    weights = study.folder / "files" / "shortcut.safetensors"
    featureuse.predict(weights, exported, size=48, classes=["melanoma", "nevus"])[::-1].to_csv(
        study.folder / "back.csv", index=False
    )
    closed = tables(analyse(study, "intervention", "closed", scores="back.csv", **options))["each-image"]
    pd.testing.assert_frame_equal(
        closed, tables(analyse(study, "intervention", "shortcut", **options))["each-image"], atol=1e-5
    )


def test_pairs_of_unchanged_images_change_nothing(study):
    record = analyse(study, "intervention", "fair", target="nevus", edit="pairs", folder="files/images", images=10)
    assert tables(record)["change-by-strength"]["change"].abs().max() < 1e-6


def test_tcav_and_the_saliency_check(study):
    runs = tables(analyse(study, "tcav", "shortcut", target="nevus", feature="patch_share"))["tcav"]
    assert runs.groupby("Concept")["TCAV score"].mean()["patch_share above 0"] > 0.8
    assert "finds no direction" in analyse(study, "tcav", "fair", target="nevus", feature="noise").blocks[0].text
    check = tables(analyse(study, "saliency_check", "fair", target="melanoma", methods=["lrp"]))["saliency-check"].iloc[
        0
    ]
    assert check["Relevance inside the mask"] > 1.5 * check["The mask's share of the image"]


def test_maps_are_kept_and_the_command_draws_the_same(study, cli, tmp_path, monkeypatch):
    state = snapshot(study)
    heat, _ = saliency.saliency_map(state, state.model("fair"), "nevus", 0, "lrp")
    monkeypatch.setattr(saliency, "loaded", None)
    assert (saliency.saliency_map(state, state.model("fair"), "nevus", 0, "lrp")[0] == heat).all()
    files = study.folder / "files"
    command = ["explain", files / "images" / "IMG_0000.jpg", "--model", files / "fair.safetensors", "--size", 48]
    command += ["--classes", "melanoma,nevus", "--method", "lrp", "--target"]
    for suffix in ("npy", "png"):
        assert cli(*command, "nevus", "--out", tmp_path / f"map.{suffix}")[0] == 0
    np.testing.assert_allclose(np.load(tmp_path / "map.npy"), heat, atol=1e-6)
    assert Image.open(io.BytesIO((tmp_path / "map.png").read_bytes())).size == (160, 160)
    assert cli(*command, "cat", "--out", tmp_path / "map.png")[0] == 2


def test_a_saved_chart_cannot_fetch_anything():
    figure = {
        "data": [{"type": "image", "source": "http://localhost:1"}],
        "layout": {"images": [{"source": "http://localhost:1"}]},
    }
    assert Chart(title="", figure=figure).figure == {"data": [], "layout": {}}
