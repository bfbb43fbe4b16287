"""What a model relies on, what that costs patients, and the words for both."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import featureuse
from featureuse.usage import sentences
from pages import Page


def clinic(seed=0, rows=3000, penalty=2.0):
    """The model misses cancers of the skin type VI."""
    rng = np.random.default_rng(seed)
    dx, skin = rng.choice(["nv", "mel", "bcc"], rows), rng.choice(["I", "II", "III", "VI"], rows)
    malignant = expit(3 * (dx != "nv") - 1.5 + rng.normal(size=rows) - penalty * (skin == "VI"))
    columns = {"id": range(rows), "dx": dx, "skin_type": skin, "sex": rng.choice(["female", "male"], rows)}
    return pd.DataFrame(columns | {"nv": 1 - malignant, "mel": malignant / 2, "bcc": malignant / 2})


def harm(table, **options):
    result = featureuse.audit(table, label="dx", predictions=["mel", "bcc"], features="skin_type", group="id")
    return result.harm(["mel", "bcc"], **options).set_index("measure").loc["sensitivity"]


@pytest.fixture
def skin(tmp_path):
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(clinic(), label="dx")
    study.add_model(name="net", trained_on="none")
    study.add_feature("skin_type")
    study.add_feature("sex")
    return study


def test_the_gap_is_counted_at_the_operating_point():
    table = clinic()
    cases = table[table["dx"] != "nv"]
    threshold = np.quantile(2 * cases["mel"], 0.1, method="inverted_cdf")
    rates = (2 * cases["mel"] >= threshold).groupby(cases["skin_type"]).mean()
    found = harm(table, sensitivity=0.9)
    assert found["gap"] == pytest.approx(rates.max() - rates["VI"], abs=0.003)
    assert found["lowest"].endswith("VI") and 0 < found["gap_low"] < found["gap"] < found["gap_high"]


def test_picking_the_largest_gap_and_repeating_rows_prove_nothing():
    tables = (clinic(seed, 500, 0) for seed in range(40))
    assert sum(harm(pd.concat([table] * 3))["gap_low"] > 0 for table in tables) <= 4


def test_a_thin_level_is_named_and_counts_in_the_gap():
    table = clinic()
    table = pd.concat([table.query("skin_type != 'VI'"), table.query("skin_type == 'VI' and dx == 'mel'").head(9)])
    found = harm(table)
    assert found["too_few"] == "9 where skin_type is VI" and found["lowest"] == "where skin_type is VI"
    assert 0 < found["gap_low"] < found["gap"] < found["gap_high"]


def test_the_summary_gives_the_three_answers_at_the_saved_decision(skin, tmp_path):
    assert "Its score for malignant follows mostly skin type" in skin.summary
    assert "Skin type *: Fails the gate" in skin.summary and "where skin type is VI" in skin.summary
    skin.configure(decision={"classes": ["mel"], "sensitivity": 0.8}, names={"mel": "Black cancer"})
    for text in (featureuse.Study(skin.path).summary, skin.report().read_text(encoding="utf-8")):
        assert "it finds 80% of black cancer cases" in text


def test_run_applies_the_gate_of_the_study(skin, cli):
    assert cli("run", skin.path, "--gate")[0] == 2  # a role that was only proposed fails no build
    skin.add_feature("skin_type", role="unwanted")
    assert (cli("run", skin.path)[0], cli("run", skin.path, "--gate")[0]) == (0, 3)
    skin.add_feature("sex", role="unwanted")
    skin.add_feature("skin_type", role="neutral")
    skin.configure(tolerance=0.2)
    assert cli("run", skin.path, "--gate")[0] == 0


def test_the_gate_is_one_click_down_and_keeps_the_roles(skin):
    assert "Fails the gate" not in Page(skin.path, "results").text
    page = Page(skin.path, "results", section_gate=True)
    assert "Fails the gate" in page.text
    page.widget("button", "Accept these").click()
    page.open("section gate")
    assert set(skin.result.verdicts["role"]) == {"unwanted"}


def test_a_weak_driver_does_not_lead_the_answer(skin):
    skin.add_data(clinic(penalty=0.4), label="dx")
    assert "The tested features explain little" in skin.summary and "mostly" not in skin.summary


def test_of_several_findings_the_answer_says_whose_score_fails_the_gate(tmp_path):
    rng = np.random.default_rng(0)
    effusion, edema, male = rng.random((3, 3000)) < 0.5
    findings = np.select([effusion & edema, effusion, edema], ["Effusion|Edema", "Effusion", "Edema"], "No Finding")
    table = pd.DataFrame({"id": range(3000), "findings": findings, "sex": np.where(male, "M", "F")})
    table["Effusion"], table["Edema"] = expit(2 * np.array([effusion, edema + male]) + rng.normal(size=(2, 3000)))
    table["rare"] = np.where(table.index < 500, rng.normal(size=3000), np.nan)
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(table, label="findings")
    study.add_model(name="net", columns=["Effusion", "Edema"], trained_on="none")
    for name in ("sex", "rare"):
        study.add_feature(name)
    study.configure(decision={"classes": ["Effusion"], "sensitivity": 0.9})
    assert (
        "It fails in the score for edema, not in that for effusion."
        in Page(study.path, "results", section_gate=True).text
    )
    notes = study.result.verdicts.set_index("feature")["note"].str.contains("Most rows have no value")
    assert notes["rare"].all() and not notes["sex"].any()


def test_an_unticked_driver_is_one_click_away(skin):
    skin.remove("skin_type")
    page = Page(skin.path, "results")
    assert "“Skin type” is not tested" in page.text
    assert "follows mostly skin type" in page.click("Test that column").text


def test_effects_in_opposite_directions_are_told_by_label(tmp_path, table):
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(table.assign(mel=table["net:mel"] + table["used"] * table["dx"].map({"nv": -1, "mel": 1, "bkl": 0})))
    study.add_model(name="net", columns=["mel"])
    study.add_feature("used")
    told = study.result.verdicts["finding"].item()
    assert "it is higher in melanoma" in told and "but lower in nevus" in told


def test_a_rate_is_never_rounded_to_certainty():
    assert sentences.percent_interval(4113 / 4124, 0.9952, 0.9985) == "99.7% (99.5% to 99.9%)"


def test_the_page_and_the_summary_give_one_answer(tmp_path, table):
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(table.rename(columns={"used": "age"}), label="dx")
    study.add_model(name="net", conclusion="Not yet.")
    study.add_feature("age")
    lines = study.summary.splitlines()
    shown = Page(study.path, "results", section_gate=True).text
    answers = [line.partition("? ")[2] for line in lines if "? " in line]
    assert len(answers) == 3 and [answer for answer in answers if answer not in shown] == []
    assert lines[-1].startswith("- Age *: Fails the gate. Drives") and "Fails the gate" in shown
