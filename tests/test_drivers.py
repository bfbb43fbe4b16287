"""What a feature adds to the others."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import featureuse
import tables

pytestmark = pytest.mark.filterwarnings("ignore::featureuse.AuditWarning")
FEATURES = ["cause", "follower", "other", "site", "idle"]


def world(effect, seed=0, rows=3000):
    """`follower` moves with `cause`, and never enters the score. Lesions repeat."""
    rng = np.random.default_rng(seed)
    lesion = tables.patients(rng, [1, 1, 2, 4], rows)
    cause, own, other, idle, noise = (tables.clustered(rng, lesion, 0.7) for _ in range(5))
    table = pd.DataFrame({"cause": cause, "follower": 0.7 * cause + 0.7 * own, "other": other, "idle": idle})
    table = table.assign(lesion=lesion, dx=tables.classes(rng, rows)[lesion], site=rng.choice(list("abcde"), rows))
    return table.assign(score=table["dx"] + noise + effect(table))


def drivers(table, features=FEATURES, **options):
    result = featureuse.audit(table, label="dx", predictions="score", features=features, group="lesion")
    found = result.drivers(**options)
    return found if options else found.set_index("feature")


@pytest.mark.parametrize(
    "effect",
    [
        lambda t: 0.6 * t["cause"],
        lambda t: 0.4 * t["cause"] ** 2,
        lambda t: t["cause"] > 0.8,
        lambda t: 0.6 * t["cause"] * np.where(t["dx"] == 0, 1, -1),
    ],
    ids=["line", "u", "step", "opposite"],
)
def test_the_cause_is_the_driver_and_explains_its_follower(effect):
    found = drivers(world(effect))
    assert found.index[found["driver"]].to_list() == ["cause"]
    assert found.loc["follower", "explained_by"] == "cause"


def test_shares_are_those_that_were_planted():
    found = drivers(world(lambda t: t["cause"] + 0.5 * t["other"] + 1.25 * (t["site"] == "c"), rows=8000))
    assert found.loc[["cause", "other", "site"], "share"].to_list() == pytest.approx([0.4, 0.1, 0.1], abs=0.03)
    assert found["unexplained"].iloc[0] == pytest.approx(0.4, abs=0.03)
    assert found.loc["cause", "share_low"] < 0.4 < found.loc["cause", "share_high"]


def test_two_features_act_together_only_where_their_product_drives_the_score():
    multiplied = drivers(world(lambda t: t["cause"] * t["other"]))
    assert multiplied.loc[multiplied["driver"], "acts_with"].to_dict() == {"cause": "other", "other": "cause"}
    assert multiplied.loc[["cause", "other"], "share"].to_list() == pytest.approx([0.25, 0.25], abs=0.05)
    added = drivers(world(lambda t: t["cause"] + t["other"]))
    assert added.loc[added["driver"], "acts_with"].to_dict() == {"cause": "", "other": ""}


def test_repeated_lesions_make_no_drivers():
    assert sum(drivers(world(lambda t: 0, seed, 600))["driver"].any() for seed in range(40)) <= 2


def test_the_data_cannot_choose_between_near_copies():
    table = world(lambda t: 0.4 * t["cause"])
    found = drivers(table.assign(follower=table["cause"] + 0.02 * table["idle"]), FEATURES[:3]).iloc[:2]
    assert found["driver"].sum() == 1 and set(found["tied_with"]) == {"cause", "follower"}
    assert found["family"].nunique() == 1


def test_missing_values_keep_their_rows():
    table, rng = world(lambda t: 0.6 * t["cause"]), np.random.default_rng(1)
    found = drivers(table.assign(**{name: table[name].mask(rng.random(3000) < 0.3) for name in FEATURES}))
    assert (found["n"] == 3000).all() and found["missing"].between(800, 1000).all()
    assert found.loc["cause", "driver"]


def test_a_strong_column_that_was_not_ticked_is_proposed():
    proposed = drivers(world(lambda t: 0.3 * t["cause"] + t["other"]), ["cause"], unticked=True)
    assert proposed["column"].to_list() == ["other"]


@settings(max_examples=8)
@given(st.permutations(FEATURES), st.integers(0, 99))
def test_order_changes_nothing_and_shares_add_up(features, seed):
    table = world(lambda t: 0.6 * t["cause"] + 0.4 * t["other"], rows=800)
    first, second = drivers(table), drivers(table.sample(frac=1, random_state=seed), features).loc[FEATURES]
    assert second["share"].to_list() == pytest.approx(first["share"].to_list(), abs=1e-4)
    assert second["share"].sum() + second["unexplained"].iloc[0] == pytest.approx(1)


def test_the_command_writes_them(cli, tmp_path):
    world(lambda t: t["cause"]).to_csv(tmp_path / "t.csv", index=False)
    roles = [
        "--label",
        "dx",
        "--prediction",
        "score",
        "--group",
        "lesion",
        "--feature",
        "cause",
        "--feature",
        "follower",
    ]
    assert cli("audit", tmp_path / "t.csv", *roles, "--drivers-out", tmp_path / "d.csv")[0] == 0
    assert pd.read_csv(tmp_path / "d.csv")["driver"].to_list() == [True, False]


def test_the_drivers_sample_follows_the_seed(table, monkeypatch):
    monkeypatch.setattr("featureuse.usage.drivers.MOST_VALUES", 600)
    results = [
        featureuse.audit(table, label="dx", predictions="net:mel", features="used", seed=seed) for seed in (0, 0, 1)
    ]
    first, again, other = (result.drivers()["share"].item() for result in results)
    assert first == again != other


def drivers_of(features, score, **columns):
    table = pd.DataFrame({"label": np.arange(len(score)) % 2, "score": score, **columns})
    return featureuse.audit(table, label="label", predictions="score", features=features).drivers().set_index("feature")


def test_a_mix_of_two_causes_is_no_driver():
    patch, border, noise, other = np.random.default_rng(0).normal(size=(4, 3000))
    mix = 4 * (patch > 0.3) + border
    found = drivers_of(
        ["patch", "border", "mix"], expit(mix + noise / 2), patch=(patch > 0.3) * 1, border=border, mix=mix + other
    )
    assert found["driver"].tolist() == [True, True, False] and "patch" in found["explained_by"]["mix"]
    assert found["adds"]["border"] == pytest.approx(found["share"]["border"], abs=0.03)


def test_a_stand_in_for_a_mostly_missing_cause_is_no_driver():
    cause, noise, other = np.random.default_rng(0).normal(size=(3, 3000))
    found = drivers_of(
        ["cause", "proxy"],
        cause + noise / 2,
        cause=np.where(np.arange(3000) < 600, cause, np.nan),
        proxy=0.8 * cause + 0.6 * other,
    )
    assert found["driver"].tolist() == [True, False] and "missing in 80%" in found["note"]["cause"]


def test_many_levels_keep_their_share():
    rng = np.random.default_rng(0)
    clinic = rng.integers(200, size=6000)
    found = drivers_of(
        ["clinic"], rng.choice([-1, 1], 200)[clinic] + rng.normal(size=6000), clinic=[f"c{code}" for code in clinic]
    )
    assert found["share"].item() == pytest.approx(0.5, abs=0.04)


def test_blanks_and_crossings_drive_without_a_used_feature():
    age, noise, first, second = np.random.default_rng(0).normal(size=(4, 3000))
    found = drivers_of(["age"], (first > 0.5) * 2 + noise, age=np.where(first > 0.5, np.nan, age))
    assert found["blank_share"].item() == pytest.approx(found["share"].item(), abs=0.01) and found["share"].item() > 0.3
    found = drivers_of(["sex", "skin"], ((first > 0) == (second > 0)) + noise, sex=first > 0, skin=second > 0)
    assert found["acts_with"].tolist() == ["skin", "sex"]
