"""Explanations against known answers."""

import copy

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import torchvision
from PIL import Image
from sklearn.metrics import adjusted_rand_score
from torch import nn

from featureuse._base.errors import DoesNotFit
from featureuse._base.progress import silent
from featureuse.explain import checks, drsa, saliency, spray, synthesis
from featureuse.explain.edits import EDITS, Edit
from featureuse.explain.effects import mean_change
from featureuse.explain.lrp import lrp
from featureuse.explain.methods import SALIENCY, flaw
from featureuse.explain.tcav import tcav
from featureuse.features import shape
from featureuse.features.sample import Missing, Sample
from featureuse.models import layers
from featureuse.models.network import Network
from featureuse.models.spec import NetworkSpec, Preprocessing

PIXELS = torch.rand(2, 3, 48, 48, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def wrapped(body, side=48):
    return Network(body, NetworkSpec(weights="", preprocessing=Preprocessing(size=(side, side))))


def small(bias=True):
    convolutions = (
        nn.Conv2d(3, 8, 3, bias=bias),
        nn.ReLU(True),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 8, 3, bias=bias),
        nn.ReLU(True),
    )
    return nn.Sequential(*convolutions, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3, bias=bias))


@pytest.mark.parametrize("method", SALIENCY)
def test_every_method_gives_each_image_its_own_map_and_leaves_the_network_as_it_was(method):
    network = wrapped(small())
    before = saliency.maps(network, PIXELS, 1, "gradient")
    maps = saliency.maps(network, PIXELS, 1, method)
    assert maps.shape == (2, 48, 48)
    assert SALIENCY[method].signed or maps.min() >= 0
    np.testing.assert_allclose(saliency.maps(network, PIXELS[1:], 1, method)[0], maps[1], atol=1e-6)
    assert (saliency.maps(network, PIXELS, 1, "gradient") == before).all()


def test_a_linear_model():
    network = wrapped(nn.Sequential(nn.Flatten(), nn.Linear(3 * 48 * 48, 2)))
    weights = network.body[1].weight[1].view(3, 48, 48)
    np.testing.assert_allclose(
        saliency.maps(network, PIXELS, 1, "gradient")[0], (weights / network.std).norm(dim=0), atol=1e-6
    )
    parts = (weights * network.normalised(PIXELS)).sum(dim=1)
    for method in ("gradient_x_input", "integrated_gradients", "lrp"):
        np.testing.assert_allclose(saliency.maps(network, PIXELS, 1, method), parts, atol=1e-6)
    corner = saliency.maps(network, PIXELS, 1, "occlusion")[:, 0, 0]
    np.testing.assert_allclose(corner, parts[:, :8, :8].sum(dim=(1, 2)), atol=1e-5)
    for method in ("gradcam", "guided"):
        with pytest.raises(DoesNotFit):
            saliency.maps(network, PIXELS, 1, method)


def test_integrated_gradients_are_complete():
    network = wrapped(small())
    gap = network(PIXELS)[:, 0] - network(network.mean.expand_as(PIXELS))[:, 0]
    np.testing.assert_allclose(
        saliency.maps(network, PIXELS, 0, "integrated_gradients").sum(axis=(1, 2)), gap, rtol=0.02
    )


def test_gradcam_is_captums_at_the_last_map_with_a_centre():
    from captum.attr import LayerAttribution, LayerGradCam

    network = wrapped(timm.create_model("test_resnet", num_classes=3))
    coarse = LayerGradCam(network, network.body.layer3).attribute(
        PIXELS.clone().requires_grad_(), 2, relu_attributions=True
    )
    expected = LayerAttribution.interpolate(coarse, (48, 48), "bilinear")[:, 0].detach()
    np.testing.assert_allclose(saliency.maps(network, PIXELS, 2, "gradcam"), expected, atol=1e-7)


FAMILIES = {
    "torchvision vgg": lambda: torchvision.models.vgg.VGG(torchvision.models.vgg.make_layers([8, "M", 1], True), 3),
    "torchvision resnet": lambda: torchvision.models.resnet18(num_classes=3),
    "torchvision densenet": lambda: torchvision.models.DenseNet(8, (2, 2), 8, num_classes=3),
    "torchvision efficientnet": lambda: torchvision.models.efficientnet_b0(num_classes=3),
    "timm vgg": lambda: timm.models.vgg.VGG([8, "M", 8], 3, norm_layer=nn.BatchNorm2d, mlp_ratio=0.01),
    "timm resnet": lambda: timm.create_model("test_resnet", num_classes=3, zero_init_last=False),
    "timm densenet": lambda: timm.models.DenseNet(8, (2, 2), 3),
    "timm efficientnet": lambda: timm.create_model("tf_efficientnet_b0", num_classes=3),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_lrp_conserves_the_logit_without_biases(family):
    body = FAMILIES[family]()
    if family == "torchvision vgg":
        body.classifier = nn.Sequential(nn.Linear(49, 32), nn.ReLU(True), nn.Linear(32, 3))
    for module in body.modules():
        if getattr(module, "bias", None) is not None:
            module.bias.data.zero_()
        if isinstance(module, nn.BatchNorm2d):
            module.weight.data.normal_(0.5, 1)  # some scales are negative

    def keep_the_size(module, inputs):
        if isinstance(module, nn.BatchNorm2d):
            module.running_var.fill_(inputs[0].square().mean())

    with torch.no_grad(), nn.modules.module.register_module_forward_pre_hook(keep_the_size):
        body.eval()(wrapped(small()).normalised(PIXELS))
    network = wrapped(body)
    heat = saliency.maps(network, PIXELS, 1, "lrp")
    np.testing.assert_allclose(heat.sum(axis=(1, 2)), network(PIXELS)[:, 1], rtol=0.01)
    assert not np.allclose(heat, saliency.maps(network, PIXELS, 1, "gradient_x_input"), atol=0.01 * np.abs(heat).max())
    assert len(layers.feature_maps(network)) >= 2


def test_lrp_is_zennits():
    from zennit.attribution import Gradient
    from zennit.canonizers import SequentialMergeBatchNorm
    from zennit.composites import EpsilonGammaBox

    body = small()
    body.insert(4, nn.BatchNorm2d(8))
    body[4].weight.data.normal_()
    body[4].bias.data.normal_(0, 0.1)
    body[0].bias = None  # Zennit leaves the first bias out of the box rule
    network = wrapped(body)
    low, high = (network.normalised(torch.full_like(PIXELS, value)) for value in (0, 1))
    composite = EpsilonGammaBox(low, high, epsilon=1e-9, canonizers=[SequentialMergeBatchNorm()])
    seed = network(PIXELS) * torch.eye(3)[1]
    with Gradient(copy.deepcopy(body), composite) as attributor:
        expected = attributor(network.normalised(PIXELS), seed)[1].sum(dim=1)
    np.testing.assert_allclose(lrp(network, PIXELS, 1), expected, atol=0.01 * expected.abs().max())


def test_a_transformer_is_told_what_fits_and_no_flat_map_counts():
    network = wrapped(timm.create_model("test_vit", num_classes=3, img_size=48))
    for method in ("lrp", "guided"):
        with pytest.raises(DoesNotFit):
            saliency.maps(network, PIXELS, 0, method)
    assert flaw(saliency.maps(network, PIXELS, 0, "gradient")[0]) is None
    assert "empty" in flaw(np.zeros((4, 4)))
    assert "not finite" in flaw(np.full((4, 4), np.nan))


def test_shuffled_weights_change_the_gradient_and_spare_the_original():
    network = wrapped(small())
    before = network(PIXELS)
    maps = [saliency.maps(one, PIXELS, 0, "gradient_x_input")[0] for one in (network, checks.randomised(network, 0))]
    assert checks.similarity(*maps) < 0.7 < checks.similarity(maps[0], -maps[0])
    assert network(PIXELS).equal(before)


def test_drsa_recovers_planted_directions_and_its_concepts_add_up():
    directions = torch.linalg.qr(torch.randn(4, 4))[0]
    activations = directions[torch.arange(800) % 4] * (1 + torch.rand(800, 1)) + 0.03 * torch.randn(800, 4)
    contexts = directions[torch.arange(800) % 4] + 0.03 * torch.randn(800, 4)
    found = drsa.fit(activations, contexts, 4, seed=0)[..., 0]
    assert (found @ directions.T).abs().max(dim=0).values.min() > 0.99
    activations, contexts = torch.randn(2, 50, 200)
    parts = drsa.relevance(activations, contexts, drsa.fit(activations, contexts, 3, seed=0))
    np.testing.assert_allclose(parts.sum(dim=1), (activations * contexts).sum(dim=1), atol=1e-3)
    assert drsa.usual_relevance(np.array([0, 1, 2, 9, 11.0])) == 1


def test_spray_finds_planted_groups_and_their_number():
    rng, where = np.random.default_rng(0), np.arange(90) % 3
    heat = rng.random((90, 24, 24))
    for one, place in zip(heat, where, strict=True):
        one[8 * place : 8 * place + 8] += 3
    labels, _ = spray.cluster(np.array([spray.shrunk(one) for one in heat]), None, 0)
    assert adjusted_rand_score(where, labels) == 1


def test_tcav_finds_a_concept_along_the_gradient_and_none_across_it():
    rng, present = np.random.default_rng(0), np.arange(400) % 2 == 0
    activations = rng.normal(size=(400, 6)) + 4 * np.outer(present, np.eye(6)[0])
    noise = rng.normal(size=(100, 6))
    noise = np.r_[noise, -noise]
    along, across = (tcav(activations, noise + shift * np.eye(6)[0], present, 0) for shift in (2, 0))
    assert along.scores.mean() > 0.9 and along.p_value < 0.01 < across.p_value
    assert along.accuracy > 0.9


def test_maximisation_draws_what_a_linear_model_wants():
    body = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 1))
    body[2].weight.data = torch.tensor([[1.0, -1, -1]])
    image, start, end = synthesis.maximise(wrapped(body), 0, None, 0, silent)
    red, green, _ = image.mean(dim=(0, 2, 3))
    assert end > start and red > 0.7 > 0.3 > green


def sample_of(lesions, name="000"):
    return Sample(name, str(lesions / "images" / f"{name}.png"), str(lesions / "masks" / f"{name}_segmentation.png"))


@pytest.mark.parametrize("name", [name for name in EDITS if name != "remove_patch" and isinstance(EDITS[name], Edit)])
def test_every_edit_changes_a_copy(name, lesions):
    sample = sample_of(lesions)
    before = sample.image.copy()
    edited = EDITS[name].load()(sample, EDITS[name].strengths[-1])
    assert (edited.shape, edited.dtype) == (before.shape, np.uint8)
    assert (edited != before).any() and (sample.image == before).all()


def test_edits_do_what_they_say(lesions):
    sample = sample_of(lesions)
    patched = EDITS["paste_patch"].load()(sample, 4)
    assert (patched != sample.image).any(axis=2).mean() == pytest.approx(0.04, abs=0.015)
    Image.fromarray(patched).save(lesions / "images" / "000.png")
    restored = EDITS["remove_patch"].load()(sample_of(lesions), 1)
    assert (
        np.abs(restored - sample.image.astype(float)).mean() < 0.3 * np.abs(patched - sample.image.astype(float)).mean()
    )
    with pytest.raises(Missing, match="No patch"):
        EDITS["remove_patch"].load()(sample, 1)
    Image.fromarray(np.dstack([sample.mask * 255] * 3)).save(lesions / "images" / "000.png")
    Image.fromarray(EDITS["symmetry"].load()(sample_of(lesions), 2)[..., 0] > 127).save(lesions / "mirrored.png")
    assert shape.symmetry_axes(Sample("", None, str(lesions / "mirrored.png"))) == 2 > shape.symmetry_axes(sample)


def test_repeated_images_do_not_narrow_the_interval():
    changes = pd.Series(np.random.default_rng(0).normal(size=40))
    once = mean_change(changes, changes.index.to_series())
    repeated = changes.repeat(5)
    again = mean_change(repeated.reset_index(drop=True), pd.Series(repeated.index))
    assert (again["low"], again["high"]) == pytest.approx((once["low"], once["high"]))
