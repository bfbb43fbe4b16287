"""Every way of bringing a model gives the scores of a plain torch loop."""

import argparse
import copy
import os
import warnings

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from sklearn.linear_model import LogisticRegression
from torchvision import transforms

import featureuse
from featureuse import InputError
from featureuse._base.progress import silent
from featureuse.models import devices
from featureuse.models.architectures import COMMON, names
from featureuse.models.network import propose
from featureuse.models.spec import IMAGENET_MEAN, IMAGENET_STD
from featureuse.runner.run import run
from featureuse.storage.settings import Ensemble, Model, Training
from featureuse.study.results import results_of
from featureuse.study.snapshot import snapshot

pytestmark = pytest.mark.usefixtures("few_architectures")

SIZE = (40, 48)
EXAMPLE = torch.zeros(4, 3, *SIZE)
FACTORY = "import timm\ndef build():\n    return timm.create_model('test_resnet', num_classes=3)\n"


@pytest.fixture(scope="module")
def module():
    torch.manual_seed(0)
    module = timm.create_model("test_resnet", num_classes=3).eval()
    module.fc.weight.data *= 30  # so that images differ in their scores
    return module


def logits(module, lesions, steps=None):
    steps = steps or transforms.Compose(
        [transforms.Resize(SIZE), transforms.ToTensor(), transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)]
    )
    return module(torch.stack([steps(Image.open(path)) for path in sorted((lesions / "images").iterdir())])).detach()


def scores(model, lesions, **options):
    return featureuse.predict(model, lesions / "images", **{"size": SIZE} | options).drop(columns="id").to_numpy()


def prefixed(module, prefix):
    return {prefix + name: value for name, value in module.state_dict().items()}


def lightning(module, path):
    extras = {"hyper_parameters": argparse.Namespace(lr=0.1), "best": np.float64(0.9), "epoch": 3}
    torch.save({"state_dict": prefixed(module, "model.") | {"loss.weight": torch.ones(3)}, **extras}, path)


PLAIN = {
    "weights.safetensors": lambda module, path: save_file(module.state_dict(), path),
    "weights.pt": lambda module, path: torch.save(module.state_dict(), path),
    "old.pth": lambda module, path: torch.save(module.state_dict(), path, _use_new_zipfile_serialization=False),
    "lightning.ckpt": lightning,
    "compiled.pt": lambda module, path: torch.save({"model": prefixed(module, "module._orig_mod.")}, path),
    "fixed.onnx": lambda module, path: torch.onnx.export(module, (EXAMPLE,), path, dynamo=False),
    "free.onnx": lambda module, path: torch.onnx.export(
        module, (EXAMPLE,), path, dynamo=False, input_names=["x"], dynamic_axes={"x": {0: "n"}}
    ),
}
WITH_CODE = {
    "whole.pt": torch.save,
    "traced.pt": lambda module, path: torch.jit.trace(module, EXAMPLE).save(path),
    "program.pt2": lambda module, path: torch.export.save(torch.export.export(module, (EXAMPLE,)), path),
}


def saved(name, module, folder):
    with warnings.catch_warnings(action="ignore"):
        (PLAIN | WITH_CODE)[name](module, folder / name)
    return folder / name


@pytest.mark.parametrize("name", PLAIN)
def test_a_file_without_code_needs_no_architecture_and_no_trust(name, module, lesions):
    expected = logits(module, lesions).softmax(1)
    assert expected.std(0).max() > 1e-3
    np.testing.assert_allclose(scores(saved(name, module, lesions), lesions), expected, atol=1e-5)


@pytest.mark.parametrize("name", WITH_CODE)
def test_a_file_that_can_run_code_needs_trust_once(name, module, lesions):
    path = saved(name, module, lesions)
    with pytest.raises(InputError, match="can run any code"):
        scores(path, lesions)
    scores(path, lesions, trust=True)
    np.testing.assert_allclose(scores(path, lesions), logits(module, lesions).softmax(1), atol=1e-5)


def test_trust_is_in_the_content_of_a_factory(module, lesions):
    weights, factory = saved("weights.pt", module, lesions), lesions / "net.py"
    factory.write_text(FACTORY, encoding="utf-8")
    found = scores(weights, lesions, arch=str(factory), trust=True)
    np.testing.assert_allclose(found, logits(module, lesions).softmax(1), atol=1e-5)
    factory.write_text(FACTORY + "# changed", encoding="utf-8")
    with pytest.raises(InputError, match=r"'net.py' can run any code"):
        scores(weights, lesions, arch=str(factory))


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("claimed", ["state_dict", "pickle", "torchscript", "exported", "python"])
@pytest.mark.small_example
def test_running_another_persons_study_runs_none_of_their_code(study, cli, tmp_path, claimed):
    torch.save(LeavesAMark(tmp_path / "mark"), study.folder / "files" / "theirs.pt")
    with study.editing() as settings:
        settings.models[0].network.weights, settings.models[0].network.format = "files/theirs.pt", claimed
    code, _, error = cli("run", study.folder)
    assert (code, (tmp_path / "mark").exists()) == (2, False)
    assert "code" in error


def test_half_precision_weights(module, lesions):
    half = copy.deepcopy(module).half()
    found = scores(saved("weights.safetensors", half, lesions), lesions, activation="none")
    np.testing.assert_allclose(found, logits(half.float(), lesions), atol=1e-4)


def test_the_library_is_found_from_the_weights(tmp_path):
    proposal = propose(str(saved("weights.pt", torchvision.models.efficientnet_b0(num_classes=5), tmp_path)))
    assert (proposal.spec.architecture, proposal.outputs) == ("torchvision:efficientnet_b0", 5)


def test_every_common_architecture_is_in_a_library():
    assert set(COMMON) <= set(names())


def test_weights_that_do_not_fit_say_what_would(module, lesions):
    path = saved("weights.safetensors", module, lesions)
    with pytest.raises(InputError, match=r"do not fit resnet34.*They fit timm:test_resnet"):
        propose(str(path), "resnet34")
    with pytest.raises(InputError, match=r"Did you mean.*'resnet18'"):
        propose(str(path), "resnet-18")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        propose(str(path))


def test_a_timm_folder_brings_its_preprocessing_and_classes(module, lesions):
    timm.models.save_for_hf(module, lesions / "net", {"label_names": ["x", "y", "z"]}, safe_serialization=True)
    steps = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    found = featureuse.predict(lesions / "net", lesions / "images")
    np.testing.assert_allclose(found[["x", "y", "z"]], logits(module, lesions, steps).softmax(1), atol=1e-5)


def test_a_transformers_folder_gives_what_its_own_processor_does(lesions):
    import transformers

    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.ViTConfig(
        image_size=32, patch_size=8, id2label={0: "x", 1: "y"}, initializer_range=0.3, **small
    )
    model = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    for part in (model, processor):
        part.save_pretrained(lesions / "net")
    expected = logits(
        lambda x: model(x).logits, lesions, lambda image: processor(image, return_tensors="pt")["pixel_values"][0]
    )
    found = featureuse.predict(lesions / "net", lesions / "images", activation="none")
    np.testing.assert_allclose(found[["x", "y"]], expected, atol=5e-3)


def test_a_module_in_memory_is_left_as_it_was(module, lesions):
    training = copy.deepcopy(module).train()
    np.testing.assert_allclose(
        scores(training, lesions, activation="sigmoid"), logits(module, lesions).sigmoid(), atol=1e-5
    )
    assert training.training and training.fc.weight.requires_grad


def test_a_softmax_is_never_applied_twice_and_one_logit_gets_a_sigmoid(module, lesions):
    expected = logits(module, lesions)
    np.testing.assert_allclose(
        scores(torch.nn.Sequential(module, torch.nn.Softmax(1)), lesions), expected.softmax(1), atol=1e-5
    )
    single = torch.nn.Sequential(module, torch.nn.Linear(3, 1))
    np.testing.assert_allclose(scores(single, lesions), logits(single, lesions).sigmoid(), atol=1e-5)


def test_estimators_and_functions(table):
    features = table[["used", "confounded"]]
    fitted = LogisticRegression().fit(features, table["dx"])
    expected = pd.DataFrame(fitted.predict_proba(features), columns=["m:bkl", "m:mel", "m:nv"])
    pd.testing.assert_frame_equal(featureuse.predict(fitted, features, name="m"), expected)
    images = np.random.default_rng(0).integers(256, size=(5, 8, 8, 3), dtype=np.uint8)
    found = featureuse.predict(lambda batch: batch.mean(axis=(1, 2)), images, size=8, classes=["r", "g", "b"])
    np.testing.assert_allclose(found[["r", "g", "b"]], images.mean(axis=(1, 2)))


def test_copies_are_repeatable_and_depend_on_the_image_alone(module, lesions):
    mean, top = (scores(module, lesions, copies=4, aggregate=how) for how in ("mean", "max"))
    assert (top >= mean).all() and (top > mean + 1e-4).any()
    np.testing.assert_allclose(mean.sum(axis=1), 1)
    assert not np.allclose(scores(module, lesions, copies=4, seed=1), mean, atol=1e-5)
    (lesions / "images" / "000.png").unlink()
    np.testing.assert_allclose(scores(module, lesions, copies=4), mean[1:], atol=1e-6)


@pytest.mark.small_example
def test_an_ensemble_holds_out_every_members_training_rows(study):
    with study.editing() as settings:
        settings.models[0].trained_on = Training(rows="column", column="sex", values=["male"])
        both = Ensemble(members=["fair", "shortcut"], classes=["nevus"], aggregate="max")
        settings.models = [*settings.models, Model(name="both", ensemble=both)]
    run(study, silent)
    table = results_of(snapshot(study)).samples()
    expected = table[["fair:nevus", "shortcut:nevus"]].max(axis=1).where(table["sex"] == "female")
    pd.testing.assert_series_equal(table["both:nevus"], expected, check_names=False)


def test_reduced_precision_is_close_but_not_the_default(module, lesions):
    assert 0 < np.abs(scores(module, lesions, precision="bfloat16") - scores(module, lesions)).max() < 0.05


def test_the_batch_is_halved_until_it_fits():
    def within(most):
        def function(batch):
            if len(batch) > most:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return batch * 2

        return devices.Halving(function, 64)

    halving = within(5)
    assert halving(torch.arange(40)).equal(torch.arange(40) * 2)
    assert halving.rows == 5
    with pytest.raises(InputError, match="does not fit"):
        within(0)(torch.arange(40))
    with pytest.raises(InputError, match="no device 'cuda:9'"):
        devices.pick("cuda:9")
