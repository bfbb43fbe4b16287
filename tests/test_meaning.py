"""A score's meaning is proposed, checked, shown and can be set."""

import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

import featureuse
from featureuse import AuditWarning, InputError
from featureuse.data.labels import read_labels
from featureuse.data.scores import matching_label
from featureuse.evaluation.meaning import ModelScores, models_among
from featureuse.evaluation.scales import fitting_scales
from pages import Page

CLASSES = ["bcc", "mel", "nv"]
WRITTEN_AS = {
    "probability": lambda logits, rng: softmax(logits, axis=1),
    "percentage": lambda logits, rng: 100 * softmax(logits, axis=1),
    "log-probability": lambda logits, rng: log_softmax(logits, axis=1),
    "logit": lambda logits, rng: logits + rng.normal(rng.choice([-20, 0, 20]), 2, (len(logits), 1)),
}


def clinic(seed=0, rows=400):
    """The model takes women's lesions for nevi."""
    rng = np.random.default_rng(seed)
    label, sex = rng.integers(3, size=rows), rng.choice(["F", "M"], rows)
    logits = 2 * np.eye(3)[label] + rng.normal(size=(rows, 3)) + np.outer(sex == "F", [0, 0, 1.5])
    table = {"id": range(rows), "dx": np.array(CLASSES)[label], "sex": sex, "site": rng.choice(["a", "b"], rows)}
    return pd.DataFrame(table), logits


def study_of(folder, table, **model):
    study = featureuse.Study(Path(folder) / "study", create=True)
    study.add_data(table, id="id", label="dx")
    study.add_model(name="net", trained_on="none", **model)
    study.add_feature("sex", role="unwanted")
    return study


@pytest.fixture
def binary():
    table, logits = clinic()
    return table.assign(dx=np.where(table["dx"] == "nv", "well", "ill")), 1 - softmax(logits, axis=1)[:, 2]


@pytest.mark.slow
@pytest.mark.parametrize("scale", WRITTEN_AS)
@settings(max_examples=3, suppress_health_check=[HealthCheck.function_scoped_fixture], derandomize=True)
@given(seed=st.integers(0, 999), order=st.permutations(CLASSES), target=st.sampled_from([None, 0.75, 0.9]))
def test_each_scale_and_order_gives_the_same_rates_everywhere(scale, seed, order, target, cli):
    table, logits = clinic(seed)
    malignant, is_case = softmax(logits, axis=1)[:, :2].sum(axis=1), table["dx"] != "nv"
    ordered = np.sort(malignant[is_case])
    called = malignant >= (ordered[-int(np.ceil(target * len(ordered) - 1e-9))] if target else 0.5)
    by_sex = pd.Series(called)[is_case].groupby(table["sex"]).mean()
    table = table.join(pd.DataFrame(WRITTEN_AS[scale](logits, np.random.default_rng(seed)), columns=CLASSES)[order])

    result = featureuse.audit(table, label="dx", predictions=order, features="sex")
    assert set(result.meanings["scale"]) == {scale}
    with tempfile.TemporaryDirectory() as folder:
        study = study_of(folder, table, columns=order)
        study.configure(decision={"classes": ["mel", "bcc"], "sensitivity": target})
        code, printed, _ = cli("run", study.path)
        gaps = [result.harm(["mel", "bcc"], sensitivity=target), study.result.harm()]
        for found in [*gaps, pd.read_csv(study.path / "results" / "gaps.csv")]:
            rates = found.query("measure == 'sensitivity'").iloc[0][["lowest_rate", "highest_rate"]]
            assert rates.to_list() == pytest.approx(sorted(by_sex))
        told = f"finds {called[is_case].mean():.0%} of melanoma or basal cell carcinoma cases and clears "
        told += f"{1 - called[~is_case].mean():.0%} of"
        assert code == 0
        assert all(told in text for text in (printed, study.summary, study.report().read_text(encoding="utf-8")))


@pytest.mark.slow
@settings(max_examples=6, derandomize=True)
@given(
    seed=st.integers(0, 999),
    point=st.sampled_from([{"sensitivity": 0.9}, {"specificity": 0.8}, {}]),
    filters=st.lists(st.sampled_from(["site=a", "dx=mel,nv", "id=100..", "mel=..0.6"]), min_size=1, unique=True),
)
def test_no_filter_moves_a_threshold(seed, point, filters):
    table, logits = clinic(seed)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=AuditWarning):
        study = study_of(folder, table.join(pd.DataFrame(softmax(logits, axis=1), columns=CLASSES)))
        study.configure(decision={"classes": ["mel"], **point})

        def thresholds():
            study.run()
            tables = study.result.harm(), study.result.harm("net:mel", sensitivity=0.7)
            return [*(table["threshold"][0] for table in tables), re.search(r"threshold of (\S+),", study.summary)[1]]

        before = thresholds()
        study.configure(filters=filters, adjust_for=["site"])
        assert thresholds() == before


@pytest.mark.parametrize(
    ("values", "scales"),
    [
        ([0.1, 0.5, 0.9], ["probability"]),
        ([*np.linspace(0, 1, 20), -1, -1, 999], ["probability"]),
        ([1.5, 40, 99], ["percentage"]),
        ([-3.2, 0.4, 2], ["logit"]),
        ([-3.2, -0.4, -0.01], ["log-probability"]),
        ([-6.5, -3.2, -1.5], ["logit", "log-probability"]),
        ([1, 2, 3, 5], ["grade"]),
        ([0.2, 1.7, 3.9], ["grade"]),
        ([0.2, 7.5, 31], ["grade", "percentage"]),
        ([0, 1, 1], ["decision"]),
        ([-1, 1, 1], ["decision"]),
    ],
)
def test_the_scale_that_values_suggest(values, scales):
    assert fitting_scales(np.array(values, float)[:, None], False) == scales


def test_a_stray_value_is_named_and_changes_no_reading(tmp_path, binary):
    table, score = binary
    study = study_of(tmp_path, table.assign(ill=np.where(table.index == 7, -1, score)))
    assert "1 row lies far outside that scale, as with -1" in study.summary
    cases = (table["dx"] == "ill") & (table.index != 7)
    assert study.performance["Sensitivity"].item() == pytest.approx((score[cases] >= 0.5).mean())


def test_two_readings_are_asked_about_and_the_answer_is_kept(tmp_path, binary):
    table, score = binary
    study = study_of(tmp_path, table.assign(ill=30 * score))
    assert "are read as grades, and may be percentages" in study.summary
    page = Page(study.path, "results").click("Percentages")
    assert "read as percentages." in page.text and "may be percentages" not in study.summary
    assert "At a threshold of 50, it calls nearly every row negative" in study.summary
    assert "up to" not in study.summary.splitlines()[-1]


def test_a_grade_needs_a_threshold_unless_its_scale_is_set(binary, cli, tmp_path):
    table, score = binary
    table = table.assign(score=4 * score)
    options = {"label": "dx", "predictions": "score", "features": "sex", "stands_for": {"score": "ill"}}
    with pytest.raises(InputError, match="grades, which have no usual threshold"):
        featureuse.audit(table, **options).harm()
    assert featureuse.audit(table, **options).harm(threshold=2)["gap_low"][0] > 0
    assert featureuse.audit(table, **options, scale="logit").meanings.iloc[0].to_list()[:3] == ["score", "ill", "logit"]
    table.to_csv(tmp_path / "t.csv")
    flags = "--label dx --prediction score --feature sex --scale percentage --stands-for score=ill"
    assert "Read as percentages: 'score' for 'ill'." in cli("audit", tmp_path / "t.csv", *flags.split())[2]


def test_a_reversed_score_is_said_first_at_the_users_line_and_bounds_nothing(binary):
    table, score = binary
    with pytest.warns(AuditWarning, match="worse than chance") as heard:
        result = featureuse.audit(table.assign(ill=1 - score), label="dx", predictions="ill", features="sex")
        assert result.harm()["gap_high"].isna().all()
    assert {warning.filename for warning in heard} == {__file__}
    assert "worse than chance" in result.warnings[0]


def test_models_that_share_a_doubt_share_a_warning(tmp_path, binary):
    table, score = binary
    study = study_of(tmp_path, table.assign(ill=1 - score))
    study.add_model(table[["id"]].assign(ill=0.999 * (1 - score)), name="twin", trained_on="none")
    with pytest.warns(AuditWarning) as heard:
        study.run()
    assert [str(warning.message)[:21] for warning in heard] == ["Models 'net', 'twin':"] * 2
    assert {warning.filename for warning in heard} == {__file__}


def test_a_score_for_the_other_label_takes_the_decision_too(tmp_path, binary):
    table, score = binary
    study = study_of(tmp_path, table.assign(well=1 - score))
    study.configure(decision={"classes": ["ill"]})
    assert f"finds {(score[table['dx'] == 'ill'] >= 0.5).mean():.0%} of ill cases" in study.summary


def test_a_renamed_finding_is_tested_and_reported(tmp_path):
    rng = np.random.default_rng(0)
    has = rng.random((600, 2)) < 0.3
    table = pd.DataFrame({"id": range(600), "Pleural Effusion": has[:, 0] * 1, "Edema": has[:, 1] * 1})
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(table.assign(sex=rng.choice(["F", "M"], 600)), id="id", label=["Pleural Effusion", "Edema"])
    scores = table[["id"]].join(pd.DataFrame(0.4 * has + 0.6 * rng.random((600, 2)), columns=["Effusion", "Edema"]))
    study.add_model(scores, name="net")
    study.add_feature("sex")
    assert study.result.verdicts["prediction"].to_list() == ["net:Effusion", "net:Edema"]
    assert "'Effusion' fits 'Pleural Effusion' best" in study.summary
    study.add_model(scores, name="net", stands_for={"Effusion": ["Pleural Effusion"]})
    assert "Warning" not in study.summary and "'Effusion' stands for 'Pleural Effusion'" in study.summary


def test_classes_from_zero_meet_labels_from_one(tmp_path):
    table, logits = clinic()
    table["dx"] = table["dx"].map(CLASSES.index) + 1
    study = study_of(tmp_path, table.join(pd.DataFrame(softmax(logits, axis=1)).add_prefix("class_")))
    assert "far better as 1, 2, 3" in study.summary and "No score stands for '3'" in study.summary
    Page(study.path, "data").click("Use that order")
    assert "Warning" not in study.summary and study.performance["AUC"].min() > 0.8


def test_a_near_name_is_shown_and_a_negated_one_is_no_match(tmp_path, binary):
    assert [matching_label(name, ["mel"]) for name in ("p_MEL", "non_mel", "not mel")] == ["mel", None, None]
    table, score = binary
    study = study_of(tmp_path, table.assign(**{"gravely ill": score}))
    assert "Its score for 'ill' is the column 'gravely ill'." in study.summary


@pytest.mark.parametrize("order", [["neg", "pos"], ["pos", "neg"]])
def test_of_two_unnamed_columns_the_labels_tell_which_decides(binary, order):
    table, score = binary
    labels = read_labels(((table[["dx"]] == "ill") * 1), ["dx"])
    scores = ModelScores.read(pd.DataFrame({"pos": score, "neg": 1 - score})[order], labels)
    assert scores.stands_for == {"pos": ["1"], "neg": ["0"]}


def test_a_top_class_confidence_is_no_score(tmp_path, binary):
    table, score = binary
    study = study_of(tmp_path, table.assign(confidence=np.maximum(score, 1 - score)))
    assert "confidence in the predicted class" in study.summary and study.result.harm().empty


def test_columns_are_grouped_by_their_model():
    labels = read_labels(clinic()[0], ["dx"])
    columns = ["a:mel", "old_mel", "a:other", "new_mel", "old_nv", "risk", "score"]
    assert models_among(columns, labels) == [
        ["a:mel", "a:other"],
        ["old_mel", "old_nv"],
        ["new_mel"],
        ["risk"],
        ["score"],
    ]


@pytest.mark.parametrize(("scale", "cause"), [("decision", "they take 400 values"), ("logit", "between 0 and 1")])
def test_a_scale_that_the_values_contradict_is_doubted(binary, scale, cause):
    table, score = binary
    with pytest.warns(AuditWarning, match=cause):
        featureuse.audit(table.assign(ill=score), label="dx", predictions="ill", features="sex", scale=scale)
