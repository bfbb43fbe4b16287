"""What people do to a stock network gives their own scores, or is refused by name. No tensor is lost in silence."""

import argparse
import os
import pickle
import re
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file
from torch import nn

import featureuse
from featureuse import InputError
from featureuse.models.spec import IMAGENET_MEAN, IMAGENET_STD

pytestmark = [
    pytest.mark.filterwarnings("ignore::featureuse.AuditWarning"),
    pytest.mark.usefixtures("few_architectures"),
]
imagenet = torchvision.transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def images(size=(32, 32)):
    rng = np.random.default_rng(0)
    pixels = (rng.random((3, *size, 3)) * rng.random((3, 1, 1, 3)) * 255).astype(np.uint8)
    return pixels, torch.tensor(pixels).permute(0, 3, 1, 2) / 255


def small(classes=2):
    return timm.create_model("test_resnet", num_classes=classes).eval()


@pytest.fixture
def check(tmp_path, recwarn):
    """Saves weights, compares their logits with the given function's, and returns what was said."""

    def check(saved, own, sides=(32, 32), save=torch.save, name="m.pt", **options):
        save(saved, tmp_path / name)
        pixels, batch = images(sides)
        recwarn.clear()
        found = featureuse.predict(tmp_path / name, pixels, **{"size": sides, "activation": "none"} | options)
        np.testing.assert_allclose(found.drop(columns="id"), own(batch).detach(), atol=2e-5, rtol=1e-4)
        return " ".join(str(one.message) for one in recwarn)

    return check


def of(net):
    return lambda batch: net.eval()(imagenet(batch))


AVERAGED = {
    "timm": lambda plain, ema: {"state_dict": plain.state_dict(), "state_dict_ema": ema.state_dict()},
    "torchvision": lambda plain, ema: {
        "model_ema": torch.optim.swa_utils.AveragedModel(ema).state_dict(),
        "model": plain.state_dict(),
    },
    "lightning": lambda plain, ema: {"state_dict": nn.ModuleDict({"ema": ema, "network": plain}).state_dict()},
    "no buffers": lambda plain, ema: {"model": plain.state_dict(), "ema": {"shadow": dict(ema.named_parameters())}},
}


@pytest.mark.parametrize("layout", AVERAGED)
def test_the_average_is_taken_and_said_unless_it_is_declined(check, layout):
    plain, ema = small(), small()
    assert "EMA is taken" in check(AVERAGED[layout](plain, ema), of(ema), arch="test_resnet")
    assert "EMA" not in check(AVERAGED[layout](plain, ema), of(plain), arch="test_resnet", ema=False)


def test_the_average_of_whole_pickled_models(check):
    both = {"model": small(), "ema": small()}
    assert "EMA is taken" in check(both, of(both["ema"]), trust=True)
    check(both, of(both["model"]), ema=False)


HEADS = {
    "plain": lambda width: nn.Sequential(nn.Linear(width, 8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 3)),
    "normalised": lambda width: nn.Sequential(
        nn.Dropout(), nn.Linear(width, 8), nn.BatchNorm1d(8, eps=1e-5), nn.ReLU(), nn.Linear(8, 3)
    ),
    "named": lambda width: nn.Sequential(OrderedDict(hidden=nn.Linear(width, 8), act=nn.ReLU(), out=nn.Linear(8, 3))),
    "long": lambda width: nn.Sequential(
        *(one for size in (width, 8, 8, 8) for one in (nn.Linear(size, 8), nn.ReLU(), nn.Dropout())), nn.Linear(8, 1)
    ),
}


@pytest.mark.parametrize("head", HEADS)
def test_a_sequential_head_loads_and_its_activation_is_said(check, head):
    net = small()
    net.fc = HEADS[head](net.fc.in_features)
    for layer in net.fc.modules():
        if isinstance(layer, nn.BatchNorm1d):
            layer.running_mean.normal_()
    assert "ReLU" in check(net.state_dict(), of(net), save=save_file, name="m.safetensors", arch="test_resnet")


@pytest.mark.parametrize("whole", [False, True])
def test_a_head_in_place_of_a_sequential_one_or_of_its_last_layer(check, whole):
    net = torchvision.models.mobilenet_v3_small()
    if whole:
        net.classifier = HEADS["plain"](576)
    else:
        net.classifier[3] = HEADS["plain"](1024)
    check(net.state_dict(), of(net), arch="mobilenet_v3_small")


def test_a_head_beside_a_network_without_its_own(check):
    backbone = small(0)
    net = nn.Sequential(OrderedDict(backbone=backbone, head=nn.Linear(backbone.num_features, 2)))
    assert "(head)" in check(net.state_dict(), of(net), arch="test_resnet")
    check({"model": backbone.state_dict(), "head": net.head.state_dict()}, of(net), arch="test_resnet")


@pytest.mark.parametrize("prefix", ["backbone.", ""])
def test_a_head_beside_a_whole_network_gets_a_file_that_works_once_it_is_filled_in(check, prefix):
    backbone, head = small(10), nn.Linear(10, 2)
    state = backbone.state_dict(prefix=prefix) | head.state_dict(prefix="head.")

    def own(batch):
        return head(of(backbone)(batch).relu())

    with pytest.raises(InputError, match=r"also has 'head'.*build\(\)") as refusal:
        check(state, own, arch="test_resnet")
    file = Path(re.search(r"ready in '(.*\.py)'", str(refusal.value))[1])
    with pytest.raises(InputError, match=r"Fill in forward"):
        check(state, own, arch=str(file), trust=True)
    source = re.sub(r" *raise .*\n", "", file.read_text(encoding="utf-8"))
    file.write_text(source.replace("return outputs", "return self.saved.head(outputs.relu())"), encoding="utf-8")
    check(state, own, arch=str(file), trust=True)


def test_a_temperature_divides_and_other_tensors_are_named(check):
    net = small()
    state = net.state_dict(prefix="model.")
    for saved in (state | {"temperature": torch.tensor([3.0])}, {"state_dict": state, "temperature": 3.0}):
        assert "temperature 3" in check(saved, lambda batch: of(net)(batch) / 3, arch="test_resnet")
    trained = {"state_dict": state | {"criterion.weight": torch.ones(2)}, "best": torch.tensor(0.9)}
    assert "'best' and 'criterion.weight'" in check(trained, of(net), arch="test_resnet").replace("', '", "' and '")
    with pytest.raises(InputError, match="also has 'logit_scale'"):
        check(state | {"logit_scale": torch.tensor(2.0)}, of(net), arch="test_resnet")


def test_one_input_channel_takes_grey_and_four_are_refused_by_name(check):
    net = torchvision.models.mobilenet_v3_small(num_classes=2).eval()
    net.features[0][0] = nn.Conv2d(1, 16, 3, 2, 1, bias=False)
    grey = torchvision.transforms.Grayscale()
    check(net.state_dict(), lambda batch: net(grey(batch)), arch="mobilenet_v3_small", mean=0, std=1)
    net.features[0][0] = nn.Conv2d(4, 16, 3, 2, 1, bias=False)
    with pytest.raises(InputError, match=r"'features.0.0.weight' has the shape \(16, 4, 3, 3\).*build"):
        check(net.state_dict(), net, arch="mobilenet_v3_small")


@pytest.mark.parametrize(("size", "given"), [((64, 64), None), ((32, 48), None), ((96, 32), (96, 32))])
def test_a_transformer_of_another_size_gets_its_own_mean(check, size, given):
    net = timm.create_model("test_vit", num_classes=2, img_size=size).eval()
    said = check(net.state_dict(), lambda batch: net(2 * batch - 1), size, arch="test_vit", size=given)
    assert "mean 0.5" in said
    assert ("size is a guess" in said) == (given is None)


def test_older_names(check):
    net = torchvision.models.densenet121(num_classes=2)
    old = {re.sub(r"(layer\d+\.(norm|conv))(\d)", r"\1.\3", name): one for name, one in net.state_dict().items()}
    old = {f"module.densenet121.{name}".replace("classifier", "classifier.0"): one for name, one in old.items()}
    check({name: one for name, one in old.items() if "num_batches" not in name}, of(net), arch="densenet121")


def test_inception_transforms_its_input(check):
    net = torchvision.models.inception_v3(transform_input=True, init_weights=False)
    net.fc = nn.Linear(2048, 2)  # the auxiliary head keeps its 1,000 classes
    net.fc.weight.data *= 100
    assert "transform_input" in check(net.state_dict(), of(net), (75, 75), arch="torchvision:inception_v3")


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize(
    "save",
    [
        lambda saved, path: torch.save(saved, path, pickle_protocol=4),
        lambda saved, path: torch.save(saved, path, pickle_protocol=5),
        lambda saved, path: path.write_bytes(pickle.dumps(saved, 4)),
    ],
)
def test_later_pickle_protocols_load_without_running_their_code(check, save, tmp_path):
    net = small()
    extras = {"args": argparse.Namespace(lr=0.1), "best": np.float64(0.9), "hook": LeavesAMark(tmp_path / "mark")}
    check({"model": net.state_dict(), **extras}, of(net), save=save, arch="test_resnet")
    assert not (tmp_path / "mark").exists()
    with pytest.raises(InputError, match="can run any code"):
        check(net, of(net), save=save)
