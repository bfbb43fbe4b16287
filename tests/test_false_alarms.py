"""Designs on which a plainer test raises false alarms."""

import numpy as np
import pandas as pd
import pytest

import featureuse
from featureuse.data.proposals import group_columns

pytestmark = pytest.mark.filterwarnings("ignore::featureuse.AuditWarning")


def columns(prefix, values):
    return pd.DataFrame(values).add_prefix(prefix)


def audit(others, scores, features, **options):
    scores, features = columns("score", scores), columns("feature", features)
    table = pd.concat([pd.DataFrame(others), scores, features], axis=1)
    return featureuse.audit(table, label="dx", predictions=list(scores), features=list(features), **options)


def alarms(result):
    return (result.verdicts["p_value"] < 0.01).mean()


@pytest.mark.parametrize("count", [2, 10, 18])
def test_an_interaction_of_two_covariates_is_held_fixed_among_many(count):
    rng = np.random.default_rng(count)
    covariates = columns("z", rng.normal(size=(2000, count)))
    shared = 0.6 * (covariates.iloc[:, [0]].to_numpy() * covariates.iloc[:, [-1]].to_numpy())
    scores, features = shared + rng.normal(size=(2000, 3)), shared + rng.normal(size=(2000, 12))
    result = audit(covariates.assign(dx=rng.integers(2, size=2000)), scores, features, adjust_for=list(covariates))
    assert alarms(result) < 0.12


def test_a_table_pasted_twice_is_noticed():
    rng, twice = np.random.default_rng(0), np.tile(np.arange(400), 2)
    others = {"dx": rng.integers(2, size=400)[twice]}
    result = audit(others, rng.normal(size=(400, 4))[twice], rng.normal(size=(400, 40))[twice])
    assert alarms(result) < 0.05
    assert result.warnings


def test_the_gate_never_rests_on_a_group_that_is_not_set():
    rng, lesion = np.random.default_rng(0), np.repeat(np.arange(80), 10)
    scores, features = (rng.normal(size=(80, k))[lesion] + 0.1 * rng.normal(size=(800, k)) for k in (1, 20))
    others = {"dx": lesion % 2, "lesion_id": [f"L{number}" for number in lesion]}
    result, grouped = audit(others, scores, features), audit(others, scores, features, group="lesion_id")
    changed = result.verdicts["verdict"] != grouped.verdicts["verdict"]
    assert changed.sum() > 3
    assert set(result.gate().cells["gate"][changed]) == {"undecided"}
    assert any("lesion_id" in message for message in result.warnings)


def test_codes_of_sites_are_held_fixed_as_categories_too():
    rng = np.random.default_rng(0)
    site = rng.integers(60, size=3000)
    shared = rng.normal(size=(60, 1))[site]
    others = {"dx": rng.integers(2, size=3000), "site": 101 + site}
    result = audit(others, shared + rng.normal(size=(3000, 2)), shared + rng.normal(size=(3000, 15)), adjust_for="site")
    assert alarms(result) < 0.12


def test_inputs_that_cause_the_label_are_said_with_the_result(table):
    asked = {"label": "dx", "predictions": "net:mel", "features": "used"}
    told = set(featureuse.audit(table, inputs_cause_label=True, **asked).warnings)
    assert any("cause" in message for message in told - set(featureuse.audit(table, **asked).warnings))


@pytest.mark.parametrize("form", ["%d.%m.%Y", "%m/%d/%y", "%Y%m%d", "%d %b %Y", "%Y-%m-%d %H:%M"])
def test_a_date_is_not_advised_as_a_group(form):
    days = np.arange(600) // 3
    frame = pd.DataFrame({"seen": (pd.Timestamp("2024-06-02") + pd.to_timedelta(days, "D")).strftime(form)})
    assert group_columns(frame.assign(code=[f"K{day}" for day in days]), days % 2) == ["code"]
