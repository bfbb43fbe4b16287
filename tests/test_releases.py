"""What a release saved, and what programs were written against, keeps working."""

import inspect
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import featureuse
from featureuse._base.progress import silent
from featureuse.analyses.result import drawn
from featureuse.cli.main import command_named
from featureuse.storage.folder import StudyFolder
from featureuse.study.compute import compute_columns

# Of 4dd9fc7.
KEYWORDS = {
    featureuse.audit: "table label predictions features group kinds adjust_for tests rule alpha correction seed",
    featureuse.score: "images features masks patch_masks structures scheduler seed",
    featureuse.predict: "model inputs classes name arch size crop mean std activation copies aggregate precision "
    "device scheduler trust seed",
}
MODEL = "model arch size crop mean std activation classes trust"
FLAGS = {
    "audit": "label prediction feature fail-if-used tolerance id group adjust-for kind test rule alpha correction seed "
    "where unconditional random-check no-header out tests-out",
    "score": "feature masks patch-masks structures scheduler seed out",
    "predict": f"{MODEL} name copies aggregate seed device precision scheduler out",
    "explain": f"{MODEL} method target out",
    "attack": f"{MODEL} method epsilon target finding limit seed out images-out",
    "debias": "model feature target part epochs rate device penalty weight split training validation test out",
    "dashboard": "port",
    "run": "device scheduler trust",
    "report": "out images tables",
    "example": f"{MODEL} out data only",
}


@pytest.mark.parametrize("function", KEYWORDS)
def test_released_keywords_remain(function):
    assert set(KEYWORDS[function].split()) <= set(inspect.signature(function).parameters)


@pytest.mark.parametrize("command", FLAGS)
def test_released_flags_remain(command):
    flags = {flag for option in command_named(command).params for flag in option.opts}
    assert {f"--{name}" for name in FLAGS[command].split()} <= flags


@pytest.mark.slow
def test_a_study_of_format_1_opens_whole(released):
    settings, verdicts = (released / "study.toml").read_bytes(), pd.read_csv(released / "results" / "verdicts.csv")
    saved = {file: file.read_bytes() for file in released.glob("results/analyses/*/result.json")}
    scores = pd.read_csv(released / "results" / "samples.csv")[verdicts["prediction"].unique()]
    study = featureuse.Study(released)
    study.run()

    assert (released / "study.toml").read_bytes() == settings
    now = study.result.verdicts
    assert (
        now[["prediction", "feature", "n"]].to_numpy().tolist()
        == verdicts[["prediction", "feature", "n"]].to_numpy().tolist()
    )
    assert study.samples[scores.columns].to_numpy() == pytest.approx(scores.to_numpy(), abs=1e-4, nan_ok=True)
    # Without its concepts, one model gives half the images one score. Rounding ranks those, on each processor anew.
    untied = ~now["model"].str.contains("without")
    correlations = (table["correlation"][untied].to_list() for table in (now, verdicts))
    assert next(correlations) == pytest.approx(next(correlations), abs=0.01, nan_ok=True)
    # Through the correction, its p-values also move the others' a little.
    clear = untied & ~verdicts["p_adjusted"].between(0.005, 0.02)
    assert clear.sum() > 70
    assert now["verdict"][clear].to_list() == verdicts["verdict"][clear].to_list()

    assert len(study.analyses) == len(saved) == 15
    for result in study.analyses.values():
        file = result.folder / "result.json"
        # These two go by the times of copied files, and by the last digits of measured features.
        if not file.parent.name.startswith(("checkpoints", "comparison")):
            assert file.read_bytes() == saved[file]
            blocks = json.loads(saved[file])["blocks"]
            assert len(drawn(result)) == len(blocks)
            assert all(block["text"] in repr(result) for block in blocks if block["kind"] == "finding")

    assert f"τ⁰ is {study.analyses['τ⁰: fair'].value:,.0f}" in repr(study.analyses["τ⁰: fair"])
    assert study.analyse("robustness").robustness["η"].notna().all()
    assert study.add_model(study.analyses["Debiasing: shortcut, Patch share"].models[0]) == "shortcut, penalty 16"
    assert "Paste a patch" in study.report(images=True).read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_study_of_0271ae3_opens_whole_and_is_then_counted_at_its_decision(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("studies") / "format-1-0271ae3.zip", folder := tmp_path / "study")
    settings, verdicts = (folder / "study.toml").read_bytes(), pd.read_csv(folder / "results" / "verdicts.csv")
    saved = {file.parent: pd.read_csv(file) for file in folder.glob("results/analyses/*/flips-by-label.csv")}
    compute_columns(StudyFolder.open(folder), silent)
    study = featureuse.Study(folder)
    assert len(study.analyses) == 3
    interventions = [found for found in study.analyses.values() if found.folder in saved]
    assert len(interventions) == 2
    for found in interventions:
        assert found.flips_by_label["flipped"].to_list() == pytest.approx(saved[found.folder]["flipped"].to_list())
        assert "An earlier release counted this" in repr(found)

    study.run()
    assert (folder / "study.toml").read_bytes() == settings
    assert study.result.verdicts["verdict"].to_list() == verdicts["verdict"].to_list()
    assert "Not for the clinic." in study.report().read_text(encoding="utf-8")
    study.configure(decision={"classes": ["melanoma"], "threshold": 0.25})
    assert sum("from a score of 0.25" in repr(found) for found in study.analyses.values()) == 2
