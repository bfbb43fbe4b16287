"""One decision, counted one way, and no comfort from a lack of evidence."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest

import featureuse
from featureuse import InputError
from featureuse.evaluation.decision import Calls, reaching
from featureuse.evaluation.rates import Rates
from pages import Page

FINDINGS = ["Effusion", "Pneumothorax"]


@pytest.fixture
def chest(tmp_path):
    """The model finds fewer effusions in AP views. A vendor's copy of it gives percentages."""
    rng = np.random.default_rng(0)
    has, view = rng.random((2000, 2)) < [0.4, 0.3], rng.choice(["AP", "PA"], 2000)
    scores = expit(2.5 * has - 3 + rng.normal(size=has.shape) - np.outer(view == "AP", [1, 0]))
    table = pd.DataFrame(has * 1, columns=FINDINGS).assign(id=range(2000), patient_id=np.arange(2000) // 2, view=view)
    table["taken"] = pd.Timestamp("2021-03-01") + pd.to_timedelta(np.arange(2000) // 4, "D")
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(table, id="id", label=FINDINGS, group="patient_id")
    for name, full in (("net", 1), ("vendor", 100)):
        study.add_model(
            pd.DataFrame(full * scores, columns=FINDINGS).assign(id=range(2000)), name=name, trained_on="none"
        )
    study.add_feature("view")
    return study


def test_each_finding_has_its_decision_and_each_model_its_threshold(chest):
    effusion = {"classes": ["Effusion"], "sensitivity": 0.9, "thresholds": {"vendor": 12.5}}
    chest.configure(decision=[{"classes": ["Pneumothorax"], "sensitivity": 0.8}, effusion])
    report = chest.report(tables=chest.path / "tables.zip").read_text(encoding="utf-8")
    assert "“net”, for effusion" in report and re.search(
        r"finds \d+% of effusion cases where view position is AP", report
    )
    with zipfile.ZipFile(chest.path / "tables.zip") as tables:
        assert {"rates.csv", "gaps.csv", "decision-drivers.csv", "performance.csv"} <= set(tables.namelist())
        saved = pd.read_csv(tables.open("decisions.csv")).set_index(["model", "decision"])
    assert saved["sensitivity"]["net"].to_list() == pytest.approx([0.8, 0.9], abs=0.002)
    assert saved["threshold"]["vendor"].to_list() == pytest.approx([100 * saved["threshold"].iloc[0], 12.5])
    performance = chest.performance.set_index(["Model", "Score"])
    assert performance["Sensitivity"]["vendor", "Effusion"] == pytest.approx(saved["sensitivity"]["vendor", "effusion"])
    assert set(chest.result.harm()["threshold"]) == set(saved["threshold"])


def test_one_decision_and_several_are_saved_and_undone(chest):
    def saved():
        return re.findall(r"\[+decision\]+", (chest.path / "study.toml").read_text(encoding="utf-8"))

    chest.configure(decision={"classes": ["Effusion"]})
    assert saved() == ["[decision]"]
    chest.configure(decision=[{"classes": [name]} for name in FINDINGS])
    assert saved() == ["[[decision]]"] * 2
    chest.configure(decision={"classes": ["Pneumothorax"], "thresholds": {"vendor": 20}})
    chest.remove("vendor")
    assert "thresholds" not in (chest.path / "study.toml").read_text(encoding="utf-8")
    chest.configure(decision=None)
    assert saved() == []
    chest.undo()
    assert saved() == ["[decision]"]


def test_the_page_gives_each_chosen_finding_its_own_decision(chest):
    page = Page(chest.path, "results").dialog("Decision and criteria")
    page.set("multiselect", "Findings to decide", FINDINGS).set("number_input", "Cases found", 80.0)
    page.click("Use this decision")
    assert chest.result.harm()["decision"].unique().tolist() == ["effusion", "pneumothorax"]
    assert chest.assess("net", decision="Pneumothorax").rates["floor"].max() == 0.8
    page.dialog("Decision and criteria").set("radio", "Call a case positive", "threshold")
    page.set("number_input", "Score of vendor", 15.0).click("Use this decision")
    assert "At a threshold of 15, it finds" in chest.summary
    page.dialog("Decision and criteria").click("Remove it")
    assert chest.result.harm()["decision"].unique().tolist() == ["pneumothorax"]


@pytest.mark.parametrize(
    ("decision", "cause"),
    [
        ({"classes": ["Efusion"]}, "Did you mean 'Effusion'"),
        ({"classes": ["Effusion"], "threshold": 500}, "lies outside its scores"),
        ({"classes": ["Effusion"], "thresholds": {"net": 50}}, "'net' cannot take.*read as probabilities"),
        ({"classes": ["Effusion"], "thresholds": {"nett": 0.5}}, "no model 'nett'"),
        ({"classes": [*FINDINGS, "none"]}, "Every label would count as positive"),
        ([{"classes": ["Effusion"]}] * 2, "same classes"),
    ],
)
def test_a_decision_that_makes_no_sense_is_refused(chest, decision, cause):
    before = (chest.path / "study.toml").read_bytes()
    with pytest.raises(InputError, match=cause):
        chest.configure(decision=decision)
    assert (chest.path / "study.toml").read_bytes() == before


def test_a_decision_that_a_model_cannot_take_is_never_dropped_in_silence(chest):
    chest.configure(decision={"classes": ["Effusion"], "threshold": 20})
    net, vendor = chest.summary.split("The model")[1:]
    assert "cannot take the decision" in net and "A proposal stands in its place" in net
    assert "cannot take" not in vendor


def test_harm_applies_its_arguments_to_the_studys_decision(chest):
    chest.remove("vendor")
    for given_point in ({"threshold": 0.3}, {"sensitivity": 0.7}):
        named = chest.result.harm("net:Pneumothorax", **given_point)
        assert chest.result.harm(positive="Pneumothorax", **given_point)[named.columns].equals(named)
        assert chest.result.harm(**given_point)[named.columns].equals(chest.result.harm("net:Effusion", **given_point))


def test_an_answer_says_what_it_rests_on(chest):
    chest.add_feature("taken")
    chest.configure(filters=["Effusion=0", "id=..999"], adjust_for=["view"])
    told = r"From \d+ samples of \d+ patients, only where .* is up to 999\. Adjusted for view position"
    texts = [chest.summary, repr(chest.result), chest.report().read_text(encoding="utf-8")]
    texts += [Page(chest.path, name).text for name in ("results", "cell", "side-by-side")]
    assert [text[:40] for text in texts if not re.search(told, text)] == []
    assert "- View position *: Undecided. The audit adjusts for this feature" in chest.summary
    assert "No effusion case is among the tested rows" in chest.summary
    assert chest.result.impact("net:Pneumothorax", "taken")["level"][0].startswith("2021-03-01 to 2021-0")


@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=30), st.floats(0.01, 1), st.data())
def test_a_fitted_threshold_reaches_its_target_as_it_is_printed(scores, target, data):
    is_case = np.array([True, False, *(data.draw(st.booleans()) for _ in scores[2:])])
    for measure in ("sensitivity", "specificity"):
        threshold = float(str(reaching(Calls(np.array(scores), is_case, np.nan), measure, target)))
        assert Calls(np.array(scores), is_case, threshold).rate(measure) >= target - 1e-8


@pytest.mark.parametrize(("hits", "count"), [(0, 19), (7, 19), (19, 19), (1, 1)])
def test_independent_rows_get_the_exact_interval(hits, count):
    rates = Rates.of(np.arange(count) < hits, np.arange(count), np.zeros(count, int), 1)
    assert np.ravel(rates.interval()) == pytest.approx(binomtest(hits, count).proportion_ci())


def test_intervals_cover_with_few_patients_of_many_visits():
    rng, samples, patients = np.random.default_rng(0), 1000, 20
    patient = np.repeat(np.arange(samples * patients), rng.geometric(0.25, samples * patients) ** 2 // 3 + 1)
    hit = rng.normal(size=samples * patients)[patient] + rng.normal(size=len(patient)) > 0
    low, high = Rates.of(hit, patient, patient // patients, samples).interval()
    assert 0.93 < np.mean((low < 0.5) & (high > 0.5)) < 0.998


def skin_types(dark_cases, missed):
    rng = np.random.default_rng(0)
    ill, skin = np.arange(3000) % 2, rng.choice(["I", "II"], 3000).astype(object)
    skin[1 : 2 * dark_cases : 2] = skin[:200:2] = "VI"
    score = np.where(missed & (skin == "VI") & (ill == 1), -3, 2.6 * (ill - 0.5) + rng.normal(size=3000))
    table = pd.DataFrame({"ill": ill, "skin": skin, "score": score})
    return featureuse.audit(table, label="ill", predictions="score", features="skin")


def test_a_small_group_that_is_all_missed_is_named():
    gap = skin_types(19, True).harm().iloc[0]
    assert (gap["lowest"], gap["lowest_rate"]) == ("where skin is VI", 0) and gap["gap_low"] > 0.5


@pytest.mark.parametrize("dark_cases", [0, 3])
def test_a_group_with_hardly_a_case_allows_no_small_bound_and_no_pass(dark_cases):
    result = skin_types(dark_cases, False)
    gap = result.harm().iloc[0]
    assert gap["gap_low"] == 0 and gap["gap_high"] > 0.5
    assert result.gate().outcome == "undecided"


@pytest.mark.parametrize("column", ["ill", "well", "unnamed"])
def test_the_gate_does_not_pass_while_rare_cases_may_be_treated_differently(column):
    def gate(rows, shift, seed):
        rng = np.random.default_rng(seed)
        ill, female = rng.random(rows) < 0.015, rng.random(rows) < 0.5
        score = (2 * ill + rng.normal(size=rows) - shift * (ill & female)) * (-1 if column == "well" else 1)
        table = pd.DataFrame({"dx": np.where(ill, "ill", "well"), "female": female, column: score})
        return featureuse.audit(table, label="dx", predictions=column, features="female").gate()

    gates = [gate(8000, 0.6, seed) for seed in range(5)]
    assert not any(gates) and any("rows of 'ill' are too few to tell" in repr(found) for found in gates)
    assert "one that guesses passes it too" in repr(gate(60_000, 0, 0))


def no_network(monkeypatch):
    monkeypatch.setattr("featureuse.analyses.task.Task.scores", lambda *_: pytest.fail("a network ran again"))


@pytest.mark.small_example
def test_flips_are_counted_at_the_saved_decision_and_recounted_at_the_next(opened, monkeypatch):
    opened.analyse("intervention", model="shortcut", target="nevus", edit="paste_patch", images=12)
    no_network(monkeypatch)
    shares = set()
    for threshold in (0.02, 0.5, 0.9):
        opened.configure(decision={"classes": ["melanoma"], "threshold": threshold})
        (found,) = opened.analyses.values()
        each = found.each_image.query("not harmless")
        each["called"] = 1 - each["score"] >= threshold
        before = each["id"].map(each.query("strength == 0").set_index("id")["called"])
        expected = (each["called"] != before)[each["strength"] != 0].groupby(each["label"]).mean()
        opened.run()
        for table in (found.flips_by_label, pd.read_csv(found.folder / "flips-by-label.csv")):
            assert table["flipped"].to_list() == pytest.approx(expected.to_list())
        assert f"the decision on melanoma, from a score of {threshold}" in repr(found)
        shares.add(tuple(expected))
    assert len(shares) > 1


def test_a_new_decision_keeps_the_scans_cards_and_recounts_their_cost(opened, backbone):
    found = opened.analyse("scan", model="shortcut")
    saved = (found.folder / "result.json").read_bytes()
    opened.configure(decision={"classes": ["melanoma"], "sensitivity": 0.97})
    (again,) = opened.analyses.values()
    assert again.values.equals(found.values) and len(again.candidates) == len(found.candidates) > 0
    assert again.candidates["cost"][0] != found.candidates["cost"][0]
    opened.run()
    assert (found.folder / "result.json").read_bytes() == saved


@pytest.mark.small_example
def test_skin_tone_is_said_to_be_estimated(opened):
    opened.add_feature("ita", role="unwanted")
    opened.run()
    assert "Skin tone is estimated from pixels" in opened.summary


def test_a_rate_of_few_cases_comes_with_their_number_and_its_range(chest):
    assert "With only" not in chest.summary
    chest.configure(filters=["id=..39"])
    chest.run()
    assert re.search(r"With only \d+ effusion cases, it may really find \d+% to \d+%", chest.summary)
