"""A feature from a few marks must not make a verdict by its own errors."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import featureuse
from featureuse.answer.wording import reliance
from featureuse.data.names import Names
from featureuse.evaluation.estimates import Check
from featureuse.features.presence import learn_presence
from featureuse.features.splitting import Smoother
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Feature
from featureuse.study.by_example import random_check
from featureuse.study.changes.features import add_feature, mark_examples, put_feature
from featureuse.study.snapshot import snapshot
from featureuse.usage.estimated import could_hide, without_doubtful
from featureuse.usage.question import Question
from pages import Page

pytestmark = pytest.mark.filterwarnings("ignore::featureuse.AuditWarning")


def learnt(clarity, checks=slice(0), wrongly=False):
    rng = np.random.default_rng(0)
    having = np.arange(600) % 4 == 0
    embeddings = rng.normal(size=(600, 20)) @ rng.normal(size=(20, 200)) + rng.normal(size=(600, 200))
    embeddings += clarity * np.outer(having, rng.normal(size=200))
    marks, checked = np.full(600, np.nan), np.zeros(600, bool)
    marks[:48], marks[checks], checked[checks] = having[:48], having[checks] ^ wrongly, True
    return learn_presence(
        Smoother(embeddings, [np.arange(200)]), np.ones(600, bool), embeddings, marks, checked
    ), having


def test_the_unmarked_images_sharpen_it_to_present_or_absent():
    found, having = learnt(1.5)
    assert (found.values == having).mean() > 0.99 and not found.poor
    assert "not been checked" in found.summary()


def test_without_a_signal_it_is_called_poor_once_it_is_checked():
    assert learnt(0, slice(100, 160))[0].poor


def test_a_check_teaches_nothing_and_its_marks_stand():
    (right, having), (wrong, _) = (learnt(1.5, slice(100, 124), wrongly) for wrongly in (False, True))
    np.testing.assert_equal(right.chances, wrong.chances)
    assert (right.check, wrong.check) == (Check(0, 24), Check(24, 24))
    assert (wrong.values != having)[100:124].all()


def test_a_check_takes_as_many_of_a_rare_thing_as_of_the_rest():
    values = pd.Series(np.r_[np.ones(20), np.full(20, np.nan), np.zeros(400)])
    drawn = values[random_check(values, values.index.to_series().astype(str))[:12]]
    assert drawn.sum() == 6 == (drawn == 0).sum()


@given(st.integers(0, 20), st.integers(0, 100), st.floats(0.01, 1))
def test_the_checks_that_are_asked_for_would_do(wrong, right, errors):
    check = Check(wrong, wrong + right)
    assert Check(wrong, check.images + 1).errors <= check.errors <= Check(wrong + 1, check.images + 1).errors
    if needed := check.needed_for(errors):
        images = check.images + needed
        assert Check(wrong / max(check.images, 1) * images, images).errors < errors


@pytest.mark.parametrize(
    ("effect", "check", "verdict"),
    [
        (0.35, Check(), "not testable"),
        (0.35, Check(0, 48), "used"),
        (0.35, Check(9, 48), "not testable"),
        (1.5, Check(), "used"),
    ],
)
def test_a_link_counts_only_beyond_what_the_errors_could_make(effect, check, verdict):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dx": rng.integers(2, size=3000), "thing": rng.integers(2, size=3000)})
    table["score"] = 2 * table["dx"] + effect * table["thing"] + rng.normal(size=3000)
    verdicts = featureuse.audit(table, label="dx", predictions="score", features="thing").verdicts
    question = Question.checked(table, "dx", "score", "thing", None, {}, ())
    cell = without_doubtful(verdicts, question, {"thing": check}).iloc[0]
    assert (verdicts["verdict"][0], cell["verdict"]) == ("used", verdict)
    assert ("would decide it" in cell["note"]) == (verdict != "used" and not check.wrong)
    drivers = pd.DataFrame({"driver": [False], "share": [0.0]})
    told = reliance(drivers, cell.to_frame().T.infer_objects(), "malignant", Names())
    assert ("uses thing" if verdict == "used" else "It may use thing") in told


def test_a_new_name_keeps_the_role_and_the_subgroup(study):
    marks = {"positives": [], "negatives": []}
    add_feature(study, Feature(name="hair", scorer="examples", options=marks))
    add_feature(study, Feature(name="strands", scorer="examples", options=marks), "hair")
    assert study.settings().feature("strands").proposed_role == "unwanted"
    assert snapshot(study).names.wording("strands").subgroup


def test_errors_that_could_hide_a_link_keep_it_from_passing():
    assert "could hide" in could_hide(Check(), 0.06, 0.1)
    assert not could_hide(Check(0, 24), 0.06, 0.1)


def marks_of(opened):
    table = opened.samples.drop_duplicates("lesion_id")
    sides = table["patch_share"] > 0, table["patch_share"] == 0
    return {
        name: table["image_id"][side].head(18).to_list()
        for name, side in zip(["positives", "negatives"], sides, strict=True)
    }


def test_marks_tell_the_shortcut_from_the_fair_model_and_a_check_is_counted(opened, backbone):
    opened.add_feature("mine", scorer="examples", **marks_of(opened))
    opened.add_feature("twice", scorer="formula", formula="mine > 0")
    opened.run()
    table, cells = opened.samples, opened.result.verdicts.query("feature in ['mine', 'twice']")
    assert (table["mine"] == (table["patch_share"] > 0)).mean() > 0.95
    assert set(cells["model"][cells["verdict"] == "used"]) == {"shortcut"}
    last = table.tail(12)
    mark_examples(
        StudyFolder(opened.path),
        "mine",
        dict(zip(last["image_id"], map(bool, last["mine"] == 1), strict=True)),
        check=True,
    )
    assert "In a random check" in Page(opened.path, "features", features_tab="Define your own", defining="mine").text
    assert opened._state.features["twice"].origin.check.images > 9


def test_a_released_feature_keeps_its_values_and_offers_the_better_reading(opened, backbone, monkeypatch):
    monkeypatch.setattr("featureuse_ui.session.compute", lambda _: None)
    put_feature(StudyFolder(opened.path), Feature(name="old", scorer="examples", options=marks_of(opened)))
    opened.run()
    assert opened.samples["old"].nunique() > 100
    Page(opened.path, "features", features_tab="Define your own", defining="old").click("Read it as present or absent")
    opened.run()
    assert opened.samples["old"].nunique() == 2
