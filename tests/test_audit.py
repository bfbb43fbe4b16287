import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import featureuse
import tables
from featureuse import AuditWarning, InputError
from featureuse.usage import batch, corrections

pytestmark = pytest.mark.filterwarnings("ignore::featureuse.AuditWarning")


def audit(table, features="used", **options):
    return featureuse.audit(table, **{"label": "dx", "predictions": "net:mel", "features": features, **options})


def cell(table, features="used", **options):
    return audit(table, features, **options).verdicts.iloc[0]


def drawn(make, seed=0, **options):
    table, own = make(np.random.default_rng(seed))
    return featureuse.audit(table, **{"label": "label", "predictions": "p", "features": "x", **own, **options})


def test_use_is_found_and_confounding_is_not(table):
    result = audit(table, ["used", "confounded"])
    assert result.verdicts["verdict"].tolist() == ["used", "no evidence"]
    assert result.verdicts.loc[0, ["model", "prediction", "direction"]].tolist() == ["net", "net:mel", "positive"]
    assert result.unconditional().verdicts["verdict"].tolist() == ["used", "used"]
    assert len(result.tests) == 8


def test_the_correlation_is_spearmans_in_each_label(table):
    by_label = audit(table).by_label("net:mel", "used").set_index("label")
    for label, rows in table.groupby("dx"):
        assert by_label.loc[label, "correlation"] == pytest.approx(stats.spearmanr(rows["used"], rows["net:mel"])[0])
    assert cell(table)["correlation"] == pytest.approx(np.average(by_label["correlation"], weights=by_label["n"]), 1e-3)


def test_curved_use_has_strength_without_a_correlation():
    found = drawn(tables.plain(lambda u: (u**2 - 1) / np.sqrt(2) / 2, n=5000)).verdicts.iloc[0]
    assert (found["verdict"], found["direction"]) == ("used", "mixed")
    assert abs(found["correlation"]) < 0.04
    assert found["explained"] == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("null", ["15 categories", "25 lesions", "patients span labels", "adjusted and grouped"])
def test_nothing_is_explained_by_chance(null):
    """Estimates are cut off at 0, so an unbiased one is 0 about half the time."""
    assert sum(drawn(tables.NULLS[null], seed).verdicts["explained"].item() == 0 for seed in range(50)) >= 17


def test_a_rare_feature_names_its_levels_and_their_gap(table):
    patch = np.arange(600) % 60 == 0
    found = cell(
        table.assign(patch=patch * np.linspace(1, 2, 600), **{"net:mel": table["net:mel"] + 2 * patch}), "patch"
    )
    assert (found["verdict"], found["lowest"]) == ("used", "0")
    many = cell(
        table.assign(patch=(table.index % 20 == 0) * table.index, p=table["net:mel"] + (table.index % 20 == 0)),
        "patch",
        predictions="p",
    )
    assert (many["highest"], many["lowest"], many["gap"]) == ("above 0", "0", pytest.approx(1, abs=0.08))


def test_categories_are_never_tested_as_their_codes(table):
    codes = np.digitize(table["used"] + 8 * table["confounded"], [-6, 0, 6, 12])
    first = cell(table.assign(site=np.array(list("abcde"))[codes]), "site")
    second = cell(table.assign(site=np.array([3, 0, 4, 1, 2])[codes]), "site", kinds={"site": "category"})
    assert first["p_value"] == second["p_value"]
    assert np.isnan(first["correlation"])


def test_angles_do_not_depend_on_where_zero_lies(table):
    angle = 90 + 25 * table["used"] + 60 * table["confounded"]
    found = [cell(table.assign(orientation=(angle + turn) % 180), "orientation") for turn in (0, 77)]
    assert found[0]["kind"] == "angle"
    assert found[0]["p_value"] == pytest.approx(found[1]["p_value"], rel=1e-5)


def test_one_hot_columns_and_codes_are_the_same_label(table):
    table = table.join(pd.get_dummies(table["dx"], dtype=int)).assign(code=pd.factorize(table["dx"])[0] * 100)
    p = {
        cell(table, "confounded", label=label)["p_value"]
        for label in ("dx", ["mel", "nv"], ["bkl", "mel", "nv"], "code")
    }
    assert len(p) == 1


def test_missing_values_drop_out_cell_by_cell(table):
    holes = table.assign(confounded=table["confounded"].mask(table.index % 7 == 0))
    verdicts = audit(holes, ["used", "confounded"]).verdicts
    assert verdicts[["n", "missing"]].to_numpy().tolist() == [[600, 0], [514, 86]]
    assert verdicts["p_value"].tolist() == [cell(table)["p_value"], cell(holes.dropna(), "confounded")["p_value"]]


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        (lambda t: t.assign(used=0.1), {}, "feature is constant"),
        (lambda t: t.assign(used=t["dx"].str.len() / 3), {}, "label determines the feature"),
        (lambda t: t.assign(**{"net:mel": (t["dx"] == "mel") * 0.9}), {}, "label determines the score"),
        (lambda t: t.assign(used=np.nan), {}, "No row"),
        (lambda t: t.assign(used=np.where(t["used"] > 0, 1, np.nan)), {}, "write 0"),
        (lambda t: t.head(8), {}, "Too few rows"),
        (lambda t: t.assign(site=t.index % 5), {"group": "site"}, "Too few groups"),
        (lambda t: t.assign(used=t["id"]), {}, "own category"),
        (lambda t: t.assign(twin=t["used"] ** 3), {"adjust_for": "twin"}, "adjusted for determine the feature"),
        (lambda t: t, {"adjust_for": "used"}, "adjusts for this feature"),
        (
            lambda t: t.assign(used=t["used"] * (t["dx"] == "nv"), **{"net:mel": t["net:mel"] * (t["dx"] != "nv")}),
            {},
            "never vary in the same",
        ),
    ],
)
def test_not_testable_says_why(table, change, options, reason):
    found = cell(change(table), **options)
    assert found["verdict"] == "not testable"
    assert reason in found["note"]
    assert np.isnan(found["p_value"])


def test_cautions_in_a_cell(table):
    assert cell(table)["note"] == ""
    assert "barely varies" in cell(table.assign(used=(table["dx"] == "mel") ^ (table.index < 4)))["note"]
    assert "tied" in cell(table.assign(**{"net:mel": table["net:mel"].round()}))["note"]


def test_warnings_about_the_table(table):
    assert audit(table.assign(age=table.index % 70, sex=table.index % 2)).warnings == []
    coarse = table.assign(melanoma=(table["dx"] == "mel") * 1)
    with pytest.warns(AuditWarning, match="'dx' may be a finer label"):
        audit(coarse, label="melanoma")
    assert (
        "'nevus'"
        in audit(coarse.assign(nevus=(table["dx"] == "nv") * 1).drop(columns="dx"), label="melanoma").warnings[0]
    )
    assert "'unknown' is treated as one class" in audit(table.replace("bkl", "unknown")).warnings[0]
    repeated = table.assign(patient=table.index // 3)
    assert "'patient' looks like" in audit(repeated).warnings[0]
    assert audit(repeated, group="patient").warnings == []


@pytest.mark.parametrize(
    "options",
    [{"label": "diagnosis"}, {"group": "nobody"}, {"rule": "any"}, {"correction": "bh"}, {"tests": []}, {"seed": -1}],
)
def test_mistakes_raise(table, options):
    with pytest.raises(InputError):
        audit(table, **options)


def test_the_majority_rule_takes_the_deciding_test(table):
    result = audit(table, rule="majority", correction="none")
    assert result.tests["test"].tolist() == ["pc", "fcit", "hsic"]
    assert result.verdicts["p_adjusted"].item() == result.tests["p_value"].median()


def test_adjusting_separates_a_used_feature_from_its_companion(table):
    table = table.assign(companion=np.exp(table["used"] + 0.5 * np.random.default_rng(1).normal(size=600)))
    assert cell(table, "companion")["verdict"] == "used"
    assert cell(table, "companion", adjust_for="used")["verdict"] == "no evidence"
    assert cell(table, "used", adjust_for="companion")["verdict"] == "used"
    related = audit(table, ["used", "confounded", "companion"]).related_features()
    assert related.loc[0, ["feature", "other"]].tolist() == ["used", "companion"]
    assert related.loc[0, "strength"] > 0.8 > 0.15 > related.loc[1, "strength"]


def test_a_placeholder_is_no_group_and_a_huge_group_hides_no_effect(table):
    patients = (table.index // 2).astype(str)
    unknown = table.assign(patient=patients.where(table.index < 300, "unknown"))
    assert cell(unknown, group="patient")["groups"] == 450
    huge = audit(unknown.replace("unknown", "P0"), group="patient")
    assert huge.verdicts["verdict"].item() == "used"
    assert "50% of the rows" in huge.warnings[0]


def test_a_label_that_goes_the_other_way_takes_the_sign_away(table):
    table = pd.concat([table, table[table["dx"] == "nv"].assign(dx="scc", used=lambda rows: -rows["used"])[:120]])
    found = cell(table)
    assert found["correlation_low"] > 0.2
    assert found["direction"] == "mixed"


def test_impact_counts_by_hand(table):
    table = table.assign(high=table["used"] > 0)
    impact = audit(table, "high").impact("net:mel", "high", threshold=0.8).iloc[1]
    rows = table[table["high"]]
    called, ill = rows["net:mel"] >= 0.8, rows["dx"] == "mel"
    assert (impact["true_positives"], impact["positives"]) == ((called & ill).sum(), ill.sum())
    assert impact["specificity"] == pytest.approx((~called[~ill]).mean())
    exact = stats.binomtest(int((called & ill).sum()), int(ill.sum())).proportion_ci()
    assert (impact["sensitivity_low"], impact["sensitivity_high"]) == pytest.approx(tuple(exact))
    copies = audit(pd.concat([table] * 3), "high", group="id").impact("net:mel", "high", threshold=0.8).iloc[1]
    assert copies["sensitivity_low"] == pytest.approx(impact["sensitivity_low"], abs=0.005)
    assert len(audit(table).impact("net:mel", "used")) == 3


def test_the_random_check_fails_until_the_group_is_set():
    repeated = tables.grouped([1, 1, 2, 3, 5], 0.9)
    check = drawn(repeated, group=None).random_check(draws=150).set_index("drawn_per")
    assert check["passed"].to_dict() == {"row": True, "patient": False}
    assert drawn(repeated).random_check(draws=150)["passed"].all()


def test_one_clear_effect_among_480_cells_survives():
    table, options = tables.null_matrix(np.random.default_rng(0), "grouped, rare", 32)
    table["p3"] += 0.6 * (table["x7"] > 0)
    verdicts = featureuse.audit(table, **options | {"features": options["features"][:15]}).verdicts
    assert verdicts.loc[verdicts["verdict"] == "used", ["prediction", "feature"]].to_numpy().tolist() == [["p3", "x7"]]


@pytest.mark.parametrize("kind", ["continuous", "0/1", "grouped", "grouped, rare", "adjusted"])
def test_false_alarms_in_a_null_matrix(kind):
    table, options = tables.null_matrix(np.random.default_rng(0), kind, 60)
    p = featureuse.audit(table, **options).verdicts["p_value"]
    assert p.notna().all()
    assert (p <= 0.01).mean() <= 0.016


@pytest.mark.parametrize("null", ["tiny classes", "14 findings", "continuous target"])
def test_unusual_labels_are_conditioned_on(null):
    assert sum(drawn(tables.NULLS[null], seed).verdicts["p_value"].item() <= 0.05 for seed in range(30)) <= 5


@pytest.mark.parametrize("effect", ["bump", "fast wave", "within patients", "patient-level effect", "adjusted"])
def test_power(effect):
    make = (tables.SHAPES | tables.CONDITIONED)[effect]
    assert np.mean([drawn(make, seed).verdicts["verdict"].item() == "used" for seed in range(40)]) >= 0.55


def test_intervals_respect_groups(table):
    once, copies = cell(table), cell(pd.concat([table] * 4), group="id")
    assert copies[["correlation_low", "correlation_high"]].tolist() == pytest.approx(
        once[["correlation_low", "correlation_high"]].tolist(), abs=0.003
    )


def test_detectable_is_found_about_four_times_in_five():
    claimed = drawn(tables.plain()).verdicts["detectable"].item()
    slope = np.tan(np.arcsin(2 * np.sin(np.pi * claimed / 6)))
    found = [drawn(tables.plain(lambda u: slope * u), seed).verdicts["verdict"].item() == "used" for seed in range(150)]
    assert 0.7 <= np.mean(found) <= 0.9


@pytest.mark.parametrize(
    "options", [{}, {"group": "patient"}, {"group": "patient", "adjust_for": "z"}, {"tests": ["cmi", "fcit", "rcot"]}]
)
def test_results_depend_on_no_order_column_or_worker(options, monkeypatch):
    table, names = tables.null_matrix(np.random.default_rng(0), "grouped", 3, n=400)
    table, names = table.round({"x0": 0, "p1": 1}), names | {"group": None} | options
    whole = featureuse.audit(table, **names).verdicts.set_index(["prediction", "feature"])
    monkeypatch.setattr(batch, "SHARED_FROM", 0)
    fewer = names | {"predictions": ["p1"], "features": ["x2", "x1", "x0"]}
    other = featureuse.audit(table.sample(frac=1, random_state=0), **fewer).verdicts.set_index(
        ["prediction", "feature"]
    )
    assert other["p_value"].equals(whole["p_value"][other.index])
    sizes = ["correlation", "correlation_low", "explained"]
    pd.testing.assert_frame_equal(other[sizes], whole.loc[other.index, sizes], rtol=1e-7)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_corrections(p):
    p = np.array(p)
    fdr, holm = corrections.adjusted(p, "fdr"), corrections.adjusted(p, "holm")
    assert fdr == pytest.approx(stats.false_discovery_control(p))
    assert (holm >= fdr - 1e-12).all()
    assert holm.min() == pytest.approx(min(1, len(p) * p.min()))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(1, 90),
    st.integers(1, 6),
    st.integers(1, 6),
    st.sampled_from(["numeric", "category", "angle"]),
    st.booleans(),
    st.booleans(),
    st.integers(0, 99),
)
def test_any_small_table_gets_a_verdict_or_a_reason(rows, labels, levels, kind, grouped, adjusted, seed):
    rng = np.random.default_rng(seed)
    columns = {"dx": labels, "used": levels, "net:mel": 1 + seed % 9, "patient": rows, "z": 1 + seed % 13}
    table = pd.DataFrame({name: rng.integers(count, size=rows) for name, count in columns.items()})
    found = cell(table, kinds={"used": kind}, group="patient" if grouped else None, adjust_for=["z"] * adjusted)
    assert (
        found["note"]
        if found["verdict"] == "not testable"
        else 0 < found["p_value"] <= 1 and 0 <= found["strength"] <= 1
    )


def test_a_mistyped_label_is_reported(table):
    assert not audit(table).warnings
    assert "alone in their label ('mel.')" in audit(table.assign(dx=["mel.", *table["dx"][1:]])).warnings[0]


@pytest.mark.parametrize("scores", [3, 30])
def test_false_alarms_for_lack_of_a_group_are_named(scores):
    rng = np.random.default_rng(0)
    patient = np.repeat(np.arange(150), 12)
    names = [f"score{index}" for index in range(scores)], [f"feature{index}" for index in range(5)]
    columns = {name: tables.clustered(rng, patient, 0.9) for side in names for name in side}
    visits = pd.DataFrame(columns).assign(patient_id=patient, label=patient % 2)
    with pytest.warns(AuditWarning):
        result = featureuse.audit(visits, label="label", predictions=names[0], features=names[1])
    changed = result.verdicts[result.verdicts["note"].str.contains("the verdict is 'no evidence'")]
    assert len(changed) >= 3
    assert set(changed["verdict"]) == {"used"}
    assert any("among the few" in warning for warning in result.warnings) == (scores == 30)
