import numpy as np
import pandas as pd
import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from sklearn.metrics import roc_auc_score
from torchvision import transforms

from featureuse import InputError
from featureuse.models.network import Network
from featureuse.models.performance import evaluate
from featureuse.models.predict import predict
from featureuse.models.spec import Preprocessing, activate

SMALL = Preprocessing(size=(40, 48))


@pytest.fixture(scope="module")
def module():
    torch.manual_seed(0)
    return timm.create_model("test_resnet", num_classes=3).eval()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: state,
        lambda state: {"epoch": 3, "state_dict": {f"model.{name}": value for name, value in state.items()}},
        lambda state: {"model": {f"module._orig_mod.{name}": value for name, value in state.items()}},
    ],
    ids=["plain", "lightning", "compiled"],
)
def test_predictions_equal_a_plain_torch_loop(module, lesions, wrap):
    torch.save(wrap(module.state_dict()), lesions / "weights.pt")
    paths = sorted((lesions / "images").iterdir())
    steps = [transforms.Resize((40, 48)), transforms.ToTensor(), transforms.Normalize(SMALL.mean, SMALL.std)]
    expected = module(torch.stack([transforms.Compose(steps)(Image.open(path)) for path in paths])).detach()
    network = Network(lesions / "weights.pt", "test_resnet", SMALL)
    outputs = np.vstack([batch.outputs[0] for batch in predict([network], paths)])
    np.testing.assert_allclose(outputs, expected, atol=1e-5)


def test_a_crop_keeps_proportions_as_torchvision_does():
    image = Image.fromarray(np.random.default_rng(0).integers(255, size=(90, 131, 3), dtype=np.uint8))
    expected = transforms.CenterCrop(48)(transforms.Resize(56)(image))
    assert (Preprocessing.parse("56", "48", None, None).pixels(image) == np.asarray(expected)).all()


def test_the_library_is_found_from_the_weights(tmp_path):
    torch.save(torchvision.models.efficientnet_b0(num_classes=5).state_dict(), tmp_path / "weights.pth")
    network = Network(tmp_path / "weights.pth", "efficientnet_b0", SMALL)
    assert (network.architecture, network.outputs) == ("torchvision:efficientnet_b0", 5)


def test_weights_that_do_not_fit_say_what_would(module, tmp_path):
    save_file(module.state_dict(), tmp_path / "weights.safetensors")
    with pytest.raises(InputError, match=r"do not fit resnet34.*They fit timm:test_resnet"):
        Network(tmp_path / "weights.safetensors", "resnet34", SMALL)
    with pytest.raises(InputError, match=r"Did you mean.*'resnet18'"):
        Network(tmp_path / "weights.safetensors", "resnet-18", SMALL)


def test_a_pickled_model_is_refused(module, tmp_path):
    torch.save(module, tmp_path / "whole.pt")
    with pytest.raises(InputError, match="could run code"):
        Network(tmp_path / "whole.pt", "test_resnet", SMALL)


def test_confident_scores_keep_their_order():
    scores = activate(np.float32([[20, 0], [25, 0]]), "softmax")[:, 0]
    assert scores[0] < scores[1] < 1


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
    assert performance.warnings == []


def test_a_wrong_class_order_is_exposed_with_its_cure(scored):
    scores, labels = scored
    assert evaluate(scores.set_axis(["b", "a", "c"], axis=1), labels).better_order == ["a", "b", "c"]
    assert "near chance" in evaluate(scores, labels[::-1].reset_index(drop=True)).warnings[-1]


def test_percentages_are_cut_at_fifty(scored):
    scores, labels = scored
    assert evaluate(100 * scores[["a"]], labels).accuracy == evaluate(scores[["a"]], labels).accuracy


def test_one_score_for_one_of_several_labels(scored):
    scores, labels = scored
    assert evaluate(scores[["a"]], labels).accuracy == pytest.approx(((scores["a"] >= 0.5) == (labels == "a")).mean())
