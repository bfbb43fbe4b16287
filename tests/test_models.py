import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score
from torchvision import transforms

from featureuse.data.labels import read_labels
from featureuse.evaluation.doubts import about_values
from featureuse.evaluation.meaning import ModelScores
from featureuse.evaluation.performance import performance_of
from featureuse.models.spec import Preprocessing, activate, distinct_names, joined_names, split_names


def test_a_crop_keeps_proportions_as_torchvision_does():
    image = Image.fromarray(np.random.default_rng(0).integers(255, size=(90, 131, 3), dtype=np.uint8))
    expected = transforms.CenterCrop(48)(transforms.Resize(56)(image))
    assert (Preprocessing().changed("56", "48", None, None).pixels(image) == np.asarray(expected)).all()


def test_confident_scores_keep_their_order():
    scores = activate(np.float32([[20, 0], [25, 0]]), "softmax")[:, 0]
    assert scores[0] < scores[1] < 1


def read(scores, labels, stands_for=None):
    labels = pd.DataFrame(labels).rename(columns=str)
    return ModelScores.read(scores, read_labels(labels, list(labels), {}), stands_for)


def evaluate(scores, labels):
    return performance_of(read(scores, labels))


@pytest.fixture
def scored():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600)
    scores = activate(2 * np.eye(3)[labels] + rng.normal(size=(600, 3)), "softmax")
    return pd.DataFrame(scores, columns=["a", "b", "c"]), pd.Series(np.array(["a", "b", "c"])[labels])


def test_performance(scored):
    scores, labels = scored
    performance = evaluate(scores, labels)
    assert performance.auc == pytest.approx(roc_auc_score(labels, scores, multi_class="ovr"))
    assert performance.accuracy == pytest.approx((scores.idxmax(axis=1) == labels).mean())
    assert np.trace(performance.confusion) == round(600 * performance.accuracy)
    assert [*performance.warnings, *about_values(read(scores, labels))] == []


def test_a_wrong_class_order_is_exposed_with_its_cure(scored):
    scores, labels = scored
    assert evaluate(scores.set_axis(["b", "a", "c"], axis=1), labels).better_order == ["a", "b", "c"]
    assert "near chance" in next(about_values(read(scores, labels[::-1].reset_index(drop=True))))


def test_percentages_are_cut_at_fifty(scored):
    scores, labels = scored
    assert evaluate(100 * scores[["a"]], labels).accuracy == evaluate(scores[["a"]], labels).accuracy


def test_one_score_for_one_of_several_labels(scored):
    scores, labels = scored
    assert evaluate(scores[["a"]], labels).accuracy == pytest.approx(((scores["a"] >= 0.5) == (labels == "a")).mean())


def test_a_score_may_stand_for_several_labels(scored):
    scores, labels = scored
    either = (scores["a"] + scores["b"]).to_frame("malignant")
    performance = performance_of(read(either, labels, {"malignant": ["a", "b"]}))
    assert performance.auc == pytest.approx(roc_auc_score(labels != "c", either))


def test_findings_and_targets_are_judged_score_by_score():
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(rng.integers(2, size=(300, 2)), columns=["edema", "mass"])
    scores = truth + rng.normal(size=truth.shape)
    table = evaluate(scores, truth).table
    assert table["AUC"].tolist() == pytest.approx([roc_auc_score(truth[name], scores[name]) for name in truth])
    ages = pd.DataFrame({"age": rng.uniform(20, 90, 300)})
    table = evaluate(ages + 2, ages).table
    assert table.loc[0, ["Rank correlation", "Mean absolute error"]].tolist() == pytest.approx([1, 2])


@pytest.mark.parametrize("auc", [0.4, 0.36, 0.1])
def test_an_order_that_is_worse_than_chance_is_offered_the_swap(auc):
    # Each case outscores this share of the others.
    score = np.r_[np.full(100, auc - 0.005), np.arange(100) / 100]
    scores = read(pd.DataFrame({"ill": score, "well": 1 - score}), ["ill"] * 100 + ["well"] * 100)
    found = performance_of(scores)
    assert found.auc == pytest.approx(auc)
    assert "worse than chance" in next(about_values(scores))
    assert found.better_order == ["well", "ill"]


def test_class_names_stay_as_published():
    names = distinct_names(["Melanoma, NOS", "Melanoma, in situ", "C44: carcinoma", 'the "rest"'])
    assert names == ["Melanoma, NOS", "Melanoma, in situ", "C44: carcinoma", 'the "rest"']
    assert split_names(joined_names(names)) == names
