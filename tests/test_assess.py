"""Does it work, and for whom? Rates, criteria, versions and planning."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import featureuse
from featureuse import AuditWarning, InputError
from pages import Page

FLOORS = {"sensitivity": 0.8, "specificity": 0.5}


def clinic(rows=4000, seed=0):
    """`good` finds 93% everywhere. `crossed` misses half of the women seen in bed, and is better for other women."""
    rng = np.random.default_rng(seed)
    dx = rng.choice(["nv", "mel", "bcc"], rows, p=[0.6, 0.2, 0.2])
    table = pd.DataFrame({"id": range(rows), "dx": dx, "sex": rng.choice(["F", "M"], rows)})
    table["view"] = rng.choice(["AP", "PA"], rows, p=[0.2, 0.8])
    logits = 3 * (dx != "nv") - 1.5 + rng.normal(size=rows)
    hurt = (table["sex"] == "F") & (table["view"] == "AP")
    return table.assign(good=expit(logits), crossed=expit(logits - 1.5 * hurt + 0.5 * ~hurt))


def assess(table, prediction="good", **options):
    asked = {"label": "dx", "positive": ["mel", "bcc"], "threshold": 0.5, "by": ["sex", "view"]}
    return featureuse.assess(table, prediction=prediction, **asked | options)


def values(result):
    return result.rates.set_index(["subgroup", "measure"])


def test_every_measure_is_what_its_textbook_gives():
    table = clinic().assign(good=lambda rows: rows["good"].round(2).clip(0.01, 0.99))  # with ties
    found = values(assess(table))
    for name, rows in {"all": table, "sex=F & view=AP": table.query("sex == 'F' and view == 'AP'")}.items():
        case, called = rows["dx"] != "nv", rows["good"] >= 0.5
        fit = LogisticRegression(C=1e9, tol=1e-9).fit(logit(rows[["good"]]), case)
        expected = {
            "sensitivity": called[case].mean(),
            "specificity": 1 - called[~case].mean(),
            "ppv": case[called].mean(),
            "npv": 1 - case[~called].mean(),
            "flagged": called.mean(),
            "prevalence": case.mean(),
            "auc": roc_auc_score(case, rows["good"]),
            "observed_over_expected": case.sum() / rows["good"].sum(),
            "calibration_slope": fit.coef_.item(),
        }
        assert found.loc[name, "value"].to_dict() == pytest.approx(expected, rel=1e-3)
        exact = binomtest(called[case].sum(), case.sum()).proportion_ci()
        assert found.loc[(name, "sensitivity"), ["low", "high", "n"]].tolist() == pytest.approx([*exact, case.sum()])
    assert found.loc[("dx=mel", "sensitivity"), "value"] == (table.query("dx == 'mel'")["good"] >= 0.5).mean()


@settings(max_examples=20)
@given(st.integers(2, 6), st.integers(0, 100))
def test_copies_of_a_patients_image_narrow_no_interval(copies, seed):
    table = clinic(300, seed).rename(columns={"id": "patient"})
    once = assess(table, group="patient").rates
    often = assess(table.loc[table.index.repeat(copies)].sample(frac=1, random_state=seed), group="patient").rates
    known = once["value"].notna()
    assert often["value"][known].tolist() == pytest.approx(once["value"][known].tolist())
    assert often["patients"].tolist() == once["patients"].tolist()
    rates = ~once["measure"].isin(["auc", "calibration_slope"]) & once["value"].notna()
    assert ((often["high"] - often["low"])[rates] >= (once["high"] - once["low"])[rates] - 1e-9).all()


def test_the_four_outcomes():
    table = clinic()
    assert assess(table, require=FLOORS)
    failed = assess(table, "crossed", require=FLOORS)
    assert failed.outcome == "not met" and "where sex is F and view is AP" in repr(failed)
    assert values(failed).loc[[("sex=F", "sensitivity"), ("all", "sensitivity")], "evidence"].tolist() == ["met"] * 2
    limited = assess(table.assign(sex=table["sex"].mask(table.index < 8)), require=FLOORS)
    assert limited.outcome == "met with limits" and not limited and "where sex is unknown" in repr(limited)
    few = assess(table.head(40), require=FLOORS)
    assert few.outcome == "undecided" and "would probably settle it" in repr(few)
    assert assess(table).outcome == "undecided"


def test_one_diagnosis_can_fail_a_joint_decision():
    table = clinic().assign(good=lambda rows: rows["good"] ** np.where(rows["dx"] == "mel", 2.2, 0.6))
    result = assess(table, require={"sensitivity": 0.78})
    assert values(result).loc[("all", "sensitivity"), "evidence"] == "met"
    assert result.outcome == "not met" and "of mel cases" in repr(result)


def test_without_a_case_nothing_is_met():
    with pytest.raises(InputError, match="no label 'mel'"):
        assess(clinic().query("dx == 'nv'"), require=FLOORS)
    table = clinic()
    with pytest.warns(AuditWarning, match="lack a score"):
        result = assess(table.assign(good=table["good"].where(table["dx"] == "nv")), require=FLOORS)
    assert result.outcome == "undecided" and "cannot show its sensitivity" in repr(result)


def test_a_model_at_its_floor_is_seldom_accepted_and_seldom_failed():
    outcomes = [assess(clinic(600, seed), require={"sensitivity": 0.9332}).outcome for seed in range(60)]
    assert outcomes.count("undecided") >= 55


def test_predictive_values_at_another_prevalence():
    found = values(assess(clinic(), prevalence=0.02)).loc["all"]
    hits, alarms = 0.02 * found["value"]["sensitivity"], 0.98 * (1 - found["value"]["specificity"])
    assert found["value"][["ppv", "flagged"]].tolist() == pytest.approx([hits / (hits + alarms), hits + alarms])
    found = found.drop("assumed_prevalence")
    assert (found["low"] < found["value"]).all() and (found["value"] < found["high"]).all()


def test_a_new_version_is_held_against_the_old_in_every_subgroup():
    table = clinic().assign(percent=lambda rows: 100 * rows["good"])
    worse = assess(table, "crossed", against="good")
    assert worse.outcome == "not met" and values(worse).loc[("all", "sensitivity_change"), "evidence"] == "met"
    assert set(worse.changed.query("change == 'newly missed'")["view"]) == {"AP"}
    same = assess(table, against="percent", against_threshold=50)
    assert same and same.changed.empty
    assert assess(table.head(30), against="percent", against_threshold=50).outcome == "undecided"


def test_first_visits_are_a_subgroup():
    table = clinic().assign(visit=np.random.default_rng(0).geometric(0.2, 4000) - 1)
    assert values(assess(table, by="visit")).loc[("visit=0", "flagged"), "n"] == (table["visit"] == 0).sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": {"sensitivity": 80}}, "Write 80% as 0.8"),
        ({"require": {"sensitvity": 0.8}}, "Did you mean 'sensitivity'"),
        ({"by": "id", "kinds": {"id": "category"}}, "too many for subgroups"),
        ({"threshold": 50}, "lies outside its scores"),
        ({"margin": 5}, "The margin"),
    ],
)
def test_mistakes_name_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        assess(clinic(), **options)


def test_the_command_exits_by_the_outcome(cli, tmp_path):
    clinic().to_csv(file := tmp_path / "clinic.csv", index=False)
    asked = ["assess", file, "--label=dx", "--positive=mel", "--positive=bcc", "--by=sex", "--by=view"]
    floor = "--require=sensitivity=0.8"
    assert cli(*asked, "--prediction=good", floor, "--out", tmp_path / "out.csv")[0] == 0
    pd.testing.assert_series_equal(pd.read_csv(tmp_path / "out.csv")["value"], assess(clinic()).rates["value"])
    assert (
        cli(*asked, "--prediction=crossed", floor)[0] == cli(*asked, "--prediction=crossed", "--against=good")[0] == 3
    )
    assert cli(*asked, "--prediction=good", floor, "--where=id=..30")[0] == 4
    assert cli(*asked, "--prediction=crossed")[0] == 0


def test_a_plan_has_the_power_that_it_promises(cli):
    cases = featureuse.plan({"sensitivity": 0.8}, expected={"sensitivity": 0.9}, prevalence=0.1)["each_subgroup"].item()
    draws = np.random.default_rng(0).binomial(cases, 0.9, 300)
    assert 0.76 < np.mean([binomtest(found, cases).proportion_ci().low >= 0.8 for found in draws]) < 0.92
    code, _, error = cli("plan", "--require=sensitivity=0.9", "--expected=sensitivity=0.85", "--prevalence=0.1")
    assert code == 2 and "No amount of data" in error
    page = Page(None, "planning").set("number_input", "Sensitivity that you require", 80)
    page.set("number_input", "Sensitivity that you expect", 90).set("number_input", "Prevalence", 10)
    assert "1,200 patients" in page.text


@pytest.fixture
def versions(tmp_path):
    study = featureuse.Study(tmp_path / "study", create=True)
    table = clinic().assign(dx=lambda rows: rows["dx"].replace("bcc", "mel"))
    study.add_data(table[["id", "dx", "sex", "view"]], label="dx")
    for name in ("good", "crossed"):
        study.add_model(table[["id"]].assign(mel=table[name]), name=name, trained_on="none")
    study.add_feature("sex")
    return study


def test_a_study_asks_for_criteria_and_then_tells_its_models_apart(versions, cli):
    assert cli("run", versions.path, "--criteria")[0] == 2
    page = Page(versions.path, "results")
    assert "May we use it?" in page.text and "gate" not in page.text.lower()
    assert "view position is AP" in page.text  # the view is a subgroup without being ticked
    versions.configure(decision={"classes": ["mel"], "require": FLOORS})
    text = page.run().text
    assert text.index("crossed: not met") < text.index("good: met")
    assert versions.assess("good") and versions.assess("crossed", against="good").outcome == "not met"
    assert cli("run", versions.path, "--criteria")[0] == 3
    written = pd.read_csv(versions.path / "results" / "assessment.csv").query("model == 'crossed'")
    assert written["value"].tolist() == pytest.approx(versions.assess("crossed").rates["value"].tolist())
    versions.configure(by=[])
    assert cli("run", versions.path, "--criteria")[0] == 0 and "No subgroup was looked at" in versions.summary
    versions.undo()
    assert "of sensitivity where view position is AP" in Page(versions.path, "side-by-side").text


def test_a_subgroup_leads_to_its_missed_cases(versions):
    subgroup = "sex=F & view=AP"
    page = Page(versions.path, "subgroups", model="crossed", subgroup=subgroup, mistakes="sensitivity")
    missed = versions.samples.query("sex == 'F' and view == 'AP' and dx == 'mel' and `crossed:mel` < 0.5")
    assert f"Missed cases: {len(missed)} of" in page.text
    assert page.app.dataframe[0].value["score"].tolist() == sorted(missed["crossed:mel"])[:12]


def test_the_page_to_sign_holds_the_users_words_as_text(versions):
    versions.configure(decision={"classes": ["mel"], "sensitivity": 0.9, "require": FLOORS})
    versions.run()
    page = Page(versions.path, "report")
    page.widget("text_area", "Intended use").set_value("Triage <b>only</b>")
    page.widget("text_area", "conclude about good").set_value("Yes.\nWith care.")
    page.click("Make the pages")
    sheet = versions.report().read_text(encoding="utf-8").split('<section class="sheet">')[1]
    for part in (
        "Triage &lt;b&gt;only",
        "Yes.\nWith care.",
        "<b>Met.</b>",
        "by construction",
        "Not stated",
        "Signature",
    ):
        assert part in sheet
    assert "gate" not in sheet  # no role is confirmed yet
    versions.add_feature("sex", role="unwanted")
    sheet = versions.report().read_text(encoding="utf-8").split('<section class="sheet">')[2]
    assert "Fails: sex." in sheet
    versions.configure(decision={"classes": ["mel"], "threshold": 0.8, "require": FLOORS})
    assert "This was written when the outcome was “met”" in versions.summary
    assert "Another threshold would find" in versions.summary


def test_a_model_is_not_blamed_for_what_anothers_shortcut_dilutes(tmp_path):
    rng = np.random.default_rng(0)
    ill, patch, size, noise = rng.random(4000) < 0.4, rng.random(4000) < 0.4, *rng.normal(size=(2, 4000))
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(
        table := pd.DataFrame({"id": range(4000), "dx": np.where(ill, "mel", "nv"), "patch": patch * 1, "size": size})
    )
    for name, weight in {"fair": 0, "shortcut": 5}.items():
        study.add_model(table[["id"]].assign(mel=expit(3 * ill + size + noise - weight * patch)), name=name)
    for name in ("patch", "size"):
        study.add_feature(name)
    found = study.analyse("differences", model="fair", target="mel", other="shortcut").differences.set_index("feature")
    assert found["relies_more"]["patch"] == "shortcut:mel" and abs(found["difference"]["size"]) < 0.08
