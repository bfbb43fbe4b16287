"""Scores equal those of each library's own pipeline, and whatever is guessed is said and can be checked."""

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import transformers
from PIL import Image

import featureuse
from featureuse._base.progress import silent
from featureuse.models import presets
from featureuse.models.spec import NetworkSpec
from featureuse.storage.folder import StudyFolder
from featureuse.study import preprocessing_search
from featureuse.study.snapshot import snapshot
from pages import Page

pytestmark = pytest.mark.filterwarnings("ignore::featureuse.AuditWarning")
VIT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16, "patch_size": 8}


@pytest.fixture
def photos(tmp_path):
    """Noise, so that a crop that is off by a pixel shows."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    for number, size in enumerate([(61, 90), (83, 50), (47, 47)]):
        Image.fromarray(rng.integers(256, size=(*size, 3), dtype=np.uint8)).save(tmp_path / f"{number}.png")
    return sorted(tmp_path.glob("*.png"))


def assert_same(folder, photos, logits):
    found = featureuse.predict(folder, photos, activation="none").drop(columns="id")
    np.testing.assert_allclose(found, torch.cat([logits(Image.open(one)) for one in photos]).detach(), atol=1e-4)


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
@pytest.mark.parametrize("size", [(32, 32), (32, 48)])
def test_timms_crop_modes(photos, tmp_path, mode, size):
    overlay = {"crop_mode": mode, "crop_pct": 0.9, "input_size": (3, *size)}
    net = timm.create_model("test_resnet", num_classes=3, pretrained_cfg_overlay=overlay).eval()
    timm.models.save_for_hf(net, tmp_path / "net", safe_serialization=True)
    steps = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    assert_same(tmp_path / "net", photos, lambda image: net(steps(image)[None]))
    assert not presets.of_timm(net.pretrained_cfg).pixels(Image.new("L", (90, 40))).any()  # a border is no mask


def test_a_timm_model_saved_through_transformers(photos, tmp_path):
    net = timm.create_model("test_resnet", num_classes=2)
    config = transformers.TimmWrapperConfig.from_dict(
        {
            "architecture": "test_resnet",
            "pretrained_cfg": dict(net.pretrained_cfg),
            "label_names": ["x", "y"],
            "num_classes": 2,
        }
    )
    model = transformers.TimmWrapperForImageClassification(config).eval()
    model.save_pretrained(tmp_path / "net")
    steps = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    assert_same(tmp_path / "net", photos, lambda image: model(steps(image)[None]).logits)
    assert list(featureuse.predict(tmp_path / "net", photos)) == ["id", "x", "y"]


@pytest.fixture
def vit(tmp_path):
    config = transformers.ViTConfig(image_size=32, initializer_range=0.3, **VIT)
    model = transformers.ViTForImageClassification(config).eval()
    model.save_pretrained(tmp_path / "net")
    return model


CROPPED = {"size": {"shortest_edge": 39}, "crop_size": {"height": 32, "width": 32}}
PROCESSORS = {
    "ConvNext": {"size": {"shortest_edge": 32}},
    "MobileViT": CROPPED,
    "Bit": CROPPED,
    "EfficientNet": {"size": {"height": 32, "width": 32}, "rescale_offset": True, "rescale_factor": 1 / 127.5},
    "ViT": {"size": {"height": 32, "width": 32}, "do_rescale": False, "do_normalize": False},
}


@pytest.mark.parametrize("kind", PROCESSORS)
def test_a_processor_of_transformers(vit, photos, tmp_path, kind):
    processor = getattr(transformers, f"{kind}ImageProcessor")(**PROCESSORS[kind])
    processor.save_pretrained(tmp_path / "net")
    assert_same(tmp_path / "net", photos, lambda image: vit(**processor(image, return_tensors="pt")).logits)


def test_a_folder_without_a_processor_gets_that_of_its_kind_and_says_so(vit, photos, tmp_path):
    processor = transformers.ViTImageProcessorPil(size={"height": 32, "width": 32})
    with pytest.warns(featureuse.AuditWarning, match="no preprocessor_config.json"):
        assert_same(tmp_path / "net", photos, lambda image: vit(**processor(image, return_tensors="pt")).logits)


def test_a_folder_with_weights_that_transformers_would_drop_is_refused(vit, photos, tmp_path):
    vit.second_head = torch.nn.Linear(2, 2)
    vit.save_pretrained(tmp_path / "net")
    with pytest.raises(featureuse.InputError, match="second_head"):
        featureuse.predict(tmp_path / "net", photos)


def test_unused_settings_stay_out_of_the_keys_of_saved_work():
    dump = NetworkSpec(weights="w").model_dump()
    assert " ".join(dump) == "weights format architecture preprocessing activation copies aggregate precision"
    assert " ".join(dump["preprocessing"]) == "size crop mean std interpolation"


RED_AGAINST_BLUE = """import torch
class Net(torch.nn.Module):
    def forward(self, x):
        return (x[:, 2] - x[:, 0]).mean((1, 2))[:, None] / 20
def build():
    return Net()
"""


@pytest.fixture
def misread(tmp_path):
    """A study whose model takes BGR from 0 to 255, and was not told."""
    (tmp_path / "images").mkdir()
    colors = np.random.default_rng(0).integers(80, 160, size=(40, 3), dtype=np.uint8)
    for number, color in enumerate(colors):
        Image.new("RGB", (8, 8), tuple(color)).save(tmp_path / "images" / f"i{number}.png")
    logits = ((colors[:, 0] - 123.68) - (colors[:, 2] - 103.939)) / 20
    table = pd.DataFrame(
        {"id": [f"i{n}" for n in range(40)], "dx": np.where(logits > np.median(logits), "red", "blue")}
    )
    table[["id"]].assign(red=1 / (1 + np.exp(-logits))).head(5).to_csv(tmp_path / "mine.csv", index=False)
    (tmp_path / "net.py").write_text(RED_AGAINST_BLUE, encoding="utf-8")
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(table, label="dx", images=tmp_path / "images")
    with pytest.warns(featureuse.AuditWarning, match="size is a guess: 224"):
        study.add_model(tmp_path / "net.py", classes=["red"], trust=True, trained_on="none")
    return StudyFolder.open(study.path)


def test_own_scores_find_the_normalisation_and_then_agree(misread, tmp_path):
    def compared():
        state = snapshot(misread)
        return preprocessing_search.against_own_scores(
            state.dataset, state.settings.model("net"), tmp_path / "mine.csv", silent
        )

    better = compared().better
    assert better.pixel_format == "bgr255"
    preprocessing_search.adopt(misread, misread.settings().models[0], better)
    assert "They are the same" in compared().finding
    assert "BGR from 0 to 255" in misread.settings().models[0].network.assumed["normalisation"]


def test_the_page_shows_the_guesses_and_offers_what_fits_the_labels_better(misread, monkeypatch):
    from featureuse.study.compute import compute_columns

    monkeypatch.setattr(preprocessing_search, "SIZES", (32,))
    monkeypatch.setattr("featureuse_ui.session.compute", lambda study: compute_columns(study, silent))
    compute_columns(misread, silent)
    page = Page(misread.folder, "data")
    assert "size is a guess: 224" in page.text
    assert "AUC rises from 0.00 to 1.00" in page.click("Try the usual").text
    assert "none of the usual settings has a higher AUC" in page.click("Use these settings").click("Try the usual").text
    page.set("toggle", "Change", True).set("selectbox", "Pixels that", "bgr255").set("checkbox", "of training", True)
    page.click("Save the changes")
    network = misread.settings().models[0].network
    assert (network.assumed, network.preprocessing.mean[0]) == ({}, 103.939)
