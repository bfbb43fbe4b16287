"""The stress test: edits, counted at the decision."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import featureuse
from featureuse.analyses.confirming.stress_wording import by_edit
from featureuse.analyses.task import Task
from featureuse.answer.assembly import with_edits
from featureuse.data.modalities import MODALITIES
from featureuse.evaluation.stopping import EARLY_PART, look
from featureuse.explain.edits import EDITS
from featureuse.features.sample import Sample
from featureuse.study.results import results_of
from featureuse.study.snapshot import snapshot
from pages import Page

pytestmark = pytest.mark.filterwarnings("ignore::featureuse.AuditWarning")
DECISION = {"classes": ["melanoma"], "threshold": 0.5}


def evidence(rates):
    return by_edit(rates).set_index(["model", "how"])["evidence"]


@pytest.mark.parametrize(
    "name", sorted({name for one in MODALITIES.values() for name in (*one.acquisition, one.harmless)})
)
def test_a_change_of_acquisition_is_repeatable_and_leaves_its_input_alone(name, lesions):
    sample = Sample("000", str(lesions / "images" / "000.png"), str(lesions / "masks" / "000_segmentation.png"))
    original, edit = sample.image.copy(), EDITS[name]
    first, second = (edit.load()(sample, max(edit.strengths, key=abs)) for _ in range(2))
    assert (first == second).all() and (sample.image == original).all()
    assert first.dtype == np.uint8 and first.shape == original.shape and (first != original).any()


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=80), st.integers(1, 500))
def test_the_evidence_never_says_more_than_the_change(pairs, checks):
    before, after = np.array(pairs).T
    found = look(before, after, np.arange(len(pairs)), 0.05, part=EARLY_PART, checks=checks)
    assert (
        found.low - 1e-9 <= found.change == pytest.approx(after.mean() - before.mean())
        and found.change <= found.high + 1e-9
    )
    assert found.evidence in ("undecided", "within" if found.change >= -0.05 else "beyond")


def test_a_few_images_that_do_not_change_show_nothing():
    right = np.ones(30, bool)
    assert look(right, right, np.arange(30), 0.05, part=1, checks=1).evidence == "undecided"


def test_the_patch_breaks_the_shortcut_alone_and_that_counts_among_the_criteria(study, opened):
    opened.configure(decision=DECISION | {"require": {"specificity": 0.3}}, by=[], margin=0.15)
    assert opened.assess("shortcut").outcome == "met"
    found = opened.analyse("stress_test", feature="patch_share")
    shown = evidence(found.rates)
    assert (shown["shortcut", "paste"], shown["fair", "paste"], shown["shortcut", "mirror"]) == (
        "beyond",
        "within",
        "within",
    )
    pasted = found.rates.query("model == 'shortcut' and how == 'paste' and measure == 'sensitivity'").iloc[0]
    assert pasted["images"] == 48, "it stops at the first look that settles it"
    assert all((found.folder / "pairs" / name).is_file() for name in found.turned_wrong["picture"].head(1))
    assert (opened.assess("shortcut").outcome, opened.assess("fair").outcome) == ("not met", "met")

    results = results_of(snapshot(study))
    marks = with_edits(results, results.audit.verdicts).set_index(["prediction", "feature"])["edited"]
    assert [marks[f"{model}:melanoma", "patch_share"] for model in ("shortcut", "fair")] == ["confirmed", "cleared"]
    assert marks["fair:melanoma", "age"] == "not possible"
    assert "It breaks under patch share" in opened.report().read_text(encoding="utf-8")
    page = Page(study.folder, "edit", model="shortcut", edit="paste patch_share")
    assert "it loses more than 15 points" in page.text and "Fix what the stress test found" in page.text

    opened.configure(excused=["patch_share"])
    assert opened.assess("shortcut").outcome == "met"
    assert "which you have left out" in " ".join(opened.summary.split())


@pytest.mark.small_example
def test_another_decision_is_counted_from_the_saved_scores(opened, monkeypatch):
    opened.configure(decision=DECISION)
    first = opened.analyse("stress_test", model="fair", edits=["contrast"], images=12).rates
    assert first["strength"].min() < 0 < first["strength"].max() and first["size"].str.contains("of yours").any()
    monkeypatch.setattr(Task, "scores", None)
    opened.configure(decision=DECISION | {"threshold": 1e-30})
    (again,) = (result.rates for result in opened.analyses.values())
    assert (again.query("measure == 'sensitivity'")["before"] == 1).all()
    assert (again.query("measure == 'specificity'")["before"] < first.query("measure == 'specificity'")["before"]).all()


@pytest.mark.small_example
def test_a_closed_model_gets_the_same_answer_through_one_export(opened, tmp_path, cli):
    weights = opened.path / "files" / "shortcut.safetensors"

    def scores(folder):
        return featureuse.predict(weights, folder, size=48, classes=["melanoma", "nevus"])

    opened.add_model(scores(opened.path / "files" / "images"), name="closed", trained_on="none")
    opened.configure(decision=DECISION)
    asked = {"feature": "patch_share", "images": 10}
    exported = opened.analyse("stress_test", model="closed", **asked)
    files = sorted((exported.folder / "edited").glob("*.png"))
    assert exported.rates.empty and len(files) == exported.exported
    assert not any(word in file.name for file in files for word in ("IMG", "paste", "patch"))

    scores(exported.folder / "edited").sample(frac=1, random_state=0).to_csv(tmp_path / "back.csv", index=False)
    closed = opened.analyse("stress_test", model="closed", scores=tmp_path / "back.csv", **asked).rates
    own = opened.analyse("stress_test", model="shortcut", **asked).rates
    pd.testing.assert_frame_equal(closed.drop(columns="model"), own.drop(columns="model"))

    pd.DataFrame({"file": ["other.png"], "melanoma": 0.5, "nevus": 0.5}).to_csv(tmp_path / "wrong.csv", index=False)
    code, _, error = cli(
        "stress-test", opened.path, "--model", "closed", "--scores", tmp_path / "wrong.csv", "--edit", "noise"
    )
    assert code == 2 and "names none of the exported files" in error


@pytest.mark.small_example
def test_what_cannot_be_edited_is_said(opened):
    with pytest.raises(featureuse.InputError, match="No edit here changes 'age'"):
        opened.analyse("stress_test", feature="age")
    with pytest.raises(featureuse.InputError, match="Did you mean 'contrast'"):
        opened.analyse("stress_test", edits=["contrats"])
