"""The forecast for another site, what rests on a driver, and the shortcuts that data invites."""

import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

import featureuse
from featureuse import AuditWarning, InputError
from featureuse.evaluation.decision import Calls
from featureuse.evaluation.links import Link
from pages import Page

ASKED = {"label": "dx", "prediction": "score", "positive": "mel", "threshold": 0.5, "features": ["sex", "patch"]}
pytestmark = pytest.mark.filterwarnings("ignore::featureuse.AuditWarning")


def site(seed, on_cases, on_others, rows=2400, prevalence=0.3, effect=3):
    """Two images a patient. A patch lowers the score, whatever the label."""
    rng = np.random.default_rng(seed)
    case = (rng.random(rows // 2) < prevalence).repeat(2)
    patch = rng.random(rows) < np.where(case, on_cases, on_others)
    noise = 0.8 * rng.normal(size=rows // 2).repeat(2) + 0.8 * rng.normal(size=rows)
    return pd.DataFrame(
        {
            "id": [f"{seed}-{row}" for row in range(rows)],
            "patient": np.arange(rows) // 2,
            "dx": np.where(case, "mel", "nv"),
            "patch": patch * rng.uniform(0.03, 0.1, rows),
            "sex": rng.choice(["F", "M"], rows),
            "score": expit(3 * case - 1 - effect * patch + noise),
        }
    )


def forecast(here, there, **options):
    return featureuse.forecast(here, there, **ASKED | {"group": "patient"} | options)


def by_measure(found):
    return found.rates.set_index("measure")


def test_it_foretells_the_fall_where_a_link_breaks_and_names_the_cause():
    found = forecast(site(0, 0.1, 0.7), site(1, 0.5, 0.5), require={"sensitivity": 0.8})
    row = by_measure(found).loc["sensitivity"]
    assert row["validated"] > 0.83 and row["observed"] < 0.63 and abs(row["value"] - row["observed"]) < 0.05
    assert found.outcome == "forecast to fall short" and not found
    assert found.differences["feature"].to_list() == ["patch", "sex"]
    assert found.differences["sensitivity_change"][0] == pytest.approx(row["value"] - row["validated"], abs=0.05)
    assert "forecast to fall short of 80% sensitivity" in repr(found)


def test_a_model_that_ignores_the_feature_keeps_its_rates_and_is_never_met():
    found = forecast(site(0, 0.1, 0.7, effect=0), site(1, 0.5, 0.5, effect=0), require={"sensitivity": 0.8})
    rates = by_measure(found).loc[["sensitivity", "specificity"]]
    assert np.allclose(rates["value"], rates["validated"], atol=0.03)
    assert found.outcome == "forecast to reach it" and not found and "only labels can show" in repr(found)


def test_intervals_cover_and_it_seldom_refuses_a_true_assumption():
    results = [forecast(site(seed, 0.15, 0.6, 1200), site(99 + seed, 0.5, 0.4, 1200, 0.2)) for seed in range(40)]
    rates = pd.concat(found.rates for found in results)
    assert rates["observed"].between(rates["low"], rates["high"]).groupby(rates["measure"]).mean().min() >= 0.85
    assert sum(found.outcome == "cannot forecast" for found in results) <= 5


def test_new_labels_play_no_part():
    here, there = site(0, 0.1, 0.7), site(1, 0.5, 0.5)
    blind = forecast(here, there.drop(columns="dx"))
    pd.testing.assert_frame_equal(
        blind.rates[["value", "low", "high"]], forecast(here, there).rates[["value", "low", "high"]]
    )
    assert blind.rates["observed"].isna().all() and "To be sure, label about" in repr(blind)
    assert "lacks ('melanoma')" in " ".join(forecast(here, there.replace("mel", "melanoma")).warnings)


@pytest.mark.parametrize(
    ("on_cases", "change", "reason"),
    [
        (0.2, lambda rows: rows.assign(score=expit(logit(rows["score"]) - 1.5)), "have shifted"),
        (0.2, lambda rows: rows.assign(sex=rows["sex"].replace("M", "male")), "sex is male, and the known site has no"),
        (0.2, lambda rows: rows.assign(score=100 * rows["score"]), "no score on the scale"),
        (0.2, lambda rows: rows.head(20), "too few"),
        (0, lambda rows: rows, "has no such mel cases"),
    ],
)
def test_it_says_when_it_cannot(on_cases, change, reason):
    with pytest.warns(AuditWarning, match=f"Cannot forecast.*{reason}"):
        found = forecast(site(0, on_cases, 0.6), change(site(1, 0.4, 0.4)), require={"sensitivity": 0.01})
    assert found.outcome == "cannot forecast" and "it will find" not in repr(found)
    assert [trace.name for trace in found.plot().data] == ["Validated", "Observed"]


def test_it_does_not_forecast_without_the_main_feature():
    found = forecast(site(0, 0.1, 0.7), site(1, 0.6, 0.3).assign(patch=np.nan))
    assert found.outcome == "cannot forecast" and "follows patch, which the new site does not give" in repr(found)


def test_by_month():
    there = pd.concat([site(1, 0.1, 0.7).assign(day="2026-01-15"), site(2, 0.7, 0.3).assign(day="2026-02-01")])
    months = forecast(site(0, 0.1, 0.7), there, date="day").by_month.query("measure == 'sensitivity'")
    assert months["month"].to_list() == ["2026-01", "2026-02"]
    assert np.allclose(months["value"], months["observed"], atol=0.06) and months["value"].diff().iloc[1] < -0.3
    with pytest.raises(InputError, match="year first"):
        forecast(site(0, 0.1, 0.7), there.assign(day="03/04/2026"), date="day")


def test_mistakes_are_named():
    with pytest.raises(InputError, match="new table named 'patch'"):
        forecast(site(0, 0.1, 0.7), site(1, 0.1, 0.7).drop(columns="patch"))
    with pytest.raises(InputError, match=r"featureuse\.forecast"):
        featureuse.audit(site(0, 0.1, 0.7), label=None, predictions="score", features="patch")


def test_the_command_never_exits_as_met(cli, tmp_path):
    for name, rows in {"here": site(0, 0.1, 0.7), "there": site(1, 0.5, 0.5).drop(columns="dx")}.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    asked = ["forecast", tmp_path / "here.csv", tmp_path / "there.csv", "--label=dx", "--prediction=score"]
    asked += ["--positive=mel", "--feature=patch", "--group=patient"]
    code, table, said = cli(*asked)
    assert code == 0 and table.startswith("measure,value,low,high") and "Forecast: there it will find" in said
    assert [cli(*asked, f"--require=sensitivity={floor}")[0] for floor in (0.8, 0.3)] == [3, 4]


@settings(max_examples=25)
@given(st.integers(0, 999), st.floats(0.2, 0.8), st.floats(0.2, 0.8))
def test_a_link_at_its_own_shares_gives_the_plain_rates(seed, on_cases, on_others):
    rows = site(seed, on_cases, on_others, 400)
    calls = Calls(rows["score"].to_numpy(), (rows["dx"] == "mel").to_numpy(), 0.5)
    link = Link(calls, rows["patient"].to_numpy(), (rows["patch"] > 0).to_numpy())
    assert link.rates_at(link.shares)[:, 0] == pytest.approx([calls.rate("specificity"), calls.rate("sensitivity")])
    assert link.auc_at(link.shares) == pytest.approx(calls.auc) and link.auc_at(link.worst) < calls.auc + 0.02


def tabled(folder, rows, model=True):
    study = featureuse.Study(folder / "study", create=True)
    study.add_data(rows, id="id", label="dx", group="patient")
    for name in ("sex", "patch"):
        study.add_feature(name)
    if model:
        study.add_model(name="net", columns=["score"], classes=["mel"], trained_on="none")
        study.configure(decision={"classes": ["mel"], "threshold": 0.5, "require": {"sensitivity": 0.8}})
    study.run()
    return study


def test_what_rests_on_a_driver_matches_a_site_without_the_link(tmp_path):
    found = tabled(tmp_path, site(0, 0.1, 0.7)).analyse("what_if", share=0.7)
    rates, free = found.rates.set_index("link"), site(1, 0.7, 0.7, 20_000)
    truth = Calls(free["score"].to_numpy(), (free["dx"] == "mel").to_numpy(), 0.5)
    assert rates["feature"].unique().tolist() == ["patch"] and "of its AUC rests on patch" in repr(found)
    assert rates.loc["As you chose", ["auc", "sensitivity"]].to_list() == pytest.approx(
        [truth.auc, truth.rate("sensitivity")], abs=0.07
    )
    assert rates["auc"].iloc[:3].is_monotonic_decreasing


def test_a_label_that_never_has_the_feature_cannot_answer(tmp_path):
    found = tabled(tmp_path, site(0, 0, 0.7)).analyse("what_if")
    assert "cannot tell what rests on patch" in repr(found) and found.rates["auc"].isna().all()


def test_the_page_forecasts_from_a_table_and_follows_the_decision(tmp_path):
    study = tabled(tmp_path, site(0, 0.1, 0.7))
    site(1, 0.5, 0.5).drop(columns="dx").to_csv(file := tmp_path / "there.csv", index=False)
    found = study.analyse("forecast", new_table=file)
    assert np.allclose(found.rates["value"], forecast(site(0, 0.1, 0.7), pd.read_csv(file)).rates["value"], rtol=0.02)
    assert "forecast to fall short of 80% sensitivity" in Page(study.path, "site").text
    study.configure(decision={"classes": ["mel"], "threshold": 0.02, "require": {"sensitivity": 0.8}})
    assert "forecast to reach 80% sensitivity" in Page(study.path, "site").text
    page = Page(study.path, "site", site_tab="What rests on a shortcut?").set("slider", "What if", 70)
    assert "With 70% of all samples like that" in page.text
    assert "forecast to reach" in study.report().read_text(encoding="utf-8")


def test_another_sites_images_are_scored_and_measured_as_the_studys_are(opened, tmp_path):
    opened.add_feature("brightness")
    opened.run()
    folder = shutil.copytree(opened.path / "files" / "images", tmp_path / "there")
    found, own = opened.analyse("forecast", new_images=folder), opened.samples.set_index("image_id")
    columns = ["shortcut:melanoma", "brightness"]
    assert np.allclose(found.values.set_index("(id)").loc[own.index, columns], own[columns])
    assert "images are in the study too" in repr(found) and "which the new site does not give" in repr(found)
    assert opened.samples.shape == own.reset_index().shape


def test_before_a_model_the_data_says_what_it_invites(tmp_path):
    rows = site(0, 0, 0.7).assign(split=np.where(np.arange(2400) < 1201, "train", "test"))
    study = tabled(tmp_path, rows, model=False)
    features = study.analyse("invited").features.set_index("feature")
    assert features["auc"].to_list() == pytest.approx([0.85, 0.5], abs=0.04) and features.index[0] == "patch"
    for text in (study.summary, Page(study.path, "results").text):
        assert "Patch alone predicts" in text and "no audit can see" in text and "1 lesion lies on both sides" in text


def test_a_patch_is_read_from_the_images_and_sex_is_not(opened, backbone):
    for name in ("fair", "shortcut"):
        opened.remove(name)
    readable = opened.analyse("invited").features.set_index("feature")["readable"]
    assert readable["patch_share"] > 0.9 and readable["sex"] < 0.7
