"""A study in the lesion example's layout, whose networks have their weights set here and are never trained.

Its melanomas are darker than its nevi. `fair` weighs how dark the lesion is, and is blind to patches. `shortcut` does
the same, and also takes a patch for a nevus.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

from featureuse.examples.lesion_images import invent, photograph
from featureuse.examples.lesions import CLASSES, create_study
from featureuse.examples.networks import ARCHITECTURE, PREPROCESSING, model_of

IMAGE_SIZE = 96
MELANOMA_SHADE = 0.8
PATCH_WEIGHT = 4.0  # what a patch of the usual size adds to the log-odds of a nevus in `shortcut`
USUAL_PATCH, USUAL_LESION = 0.06, 0.22  # shares of the last feature map

# The stem's first layer: weights of red, green and blue from 0 to 255, and a constant. Pigment is what is darker than
# any skin. Each ramp is paired with a later one, and their difference levels off at 1.
PIGMENT, COOL, YELLOW = np.array([0, -1, -0.3, 175]), np.array([-1, 1, 0, -25]), np.array([0, 1, -1, -70])
RAMPS = {"pigment": PIGMENT / 20, "cool": COOL / 30, "yellow": YELLOW / 30}
BORDERLINE_DEPTH = 2.4  # of pigment, in the units of its ramp: between a nevus's and a melanoma's
DEPTH_WEIGHT = 3.0  # log-odds for each of those units
LESION, DEPTH, PATCH, CONSTANT = range(4)  # the channels from the stem's second layer on
LIGHT, DARK = LESION, DEPTH  # what takes their place in the second stage


@torch.no_grad()
def network(patch_weight):
    """A stock architecture, so that its weights load like any others. The residual branches stay at zero."""
    net = timm.create_model(ARCHITECTURE, num_classes=len(CLASSES)).eval()
    for parameter in net.parameters():
        parameter.zero_()
    colours, colours_norm, _, parts, parts_norm, _, widening = net.conv1
    shortcuts = [stage[0].downsample for stage in (net.layer1, net.layer2, net.layer3, net.layer4)]
    shortcuts = [layer for shortcut in shortcuts if shortcut for layer in shortcut]
    for layer in [colours_norm, parts_norm, widening, net.bn1, *shortcuts]:
        if isinstance(layer, nn.BatchNorm2d):
            layer.weight.fill_(1)
        elif isinstance(layer, nn.Conv2d):
            nn.init.dirac_(layer.weight)

    mean, std = 255 * np.array([PREPROCESSING.mean, PREPROCESSING.std])
    levelled = {}
    for number, (name, ramp) in enumerate(RAMPS.items()):
        pair = slice(2 * number, 2 * number + 2)
        colours.weight[pair, :, 1:, 1:] = torch.tensor(ramp[:3] * std / 4)[:, None, None]  # never reads the padding
        colours_norm.bias[pair] = torch.tensor(ramp[:3] @ mean + ramp[3] - np.array([0, 1]))
        levelled[name] = torch.zeros(colours.out_channels)
        levelled[name][pair] = torch.tensor([1.0, -1.0])

    patch, mixing = levelled["cool"] + levelled["yellow"], parts.weight[:, :, 1, 1]
    mixing[LESION] = levelled["pigment"] - 5 * patch  # the darker patches would pass for pigment
    mixing[DEPTH] = levelled["pigment"].relu() - 5 * patch
    mixing[PATCH] = patch
    parts_norm.bias[CONSTANT] = 3  # so that the direction of an embedding tells the score, and not only its length

    # From here on the channels are in log-odds. A pair of them carries the lesion's evidence, one for each sign.
    evidence = net.layer2[0].downsample[1].weight[:, :, 0, 0]
    evidence[LIGHT, [LESION, DEPTH]] = DEPTH_WEIGHT * torch.tensor([BORDERLINE_DEPTH, -1]) / USUAL_LESION
    evidence[DARK] = -evidence[LIGHT]
    evidence[PATCH, PATCH] = patch_weight / USUAL_PATCH

    for_nevus = torch.zeros(net.fc.in_features)
    for_nevus[[LIGHT, DARK, PATCH]] = torch.tensor([1.0, -1, 1])
    net.fc.weight.copy_(torch.stack([-for_nevus, for_nevus]) / 2)
    return net


def save_network(patch_weight, file):
    save_file(network(patch_weight).state_dict(), file)


CHECKERBOARD = """import torch
class Net(torch.nn.Module):
    def forward(self, pixels):
        signs = torch.tensor([1.0, -1.0]).repeat(pixels.shape[-1] // 2)
        logit = (pixels * signs * signs[:, None]).sum((1, 2, 3)) / 10
        return torch.stack([logit, -logit], dim=1)
def build():
    return Net()
"""


def fragile_model(folder):
    """The file of a linear model that a change far below one grey level fools, as it does a trained network."""
    (file := folder / "checkerboard.py").write_text(CHECKERBOARD, encoding="utf-8")
    return file


def build(folder, lesions):
    write_data(folder / "files", lesions)
    models = [model_of(name, CLASSES) for name in ("fair", "shortcut")]
    for model, patch_weight in zip(models, (0, PATCH_WEIGHT), strict=True):
        save_network(patch_weight, folder / model.network.weights)
    return create_study(folder, models)


def write_data(files, lesions):
    """Patches fall on both classes alike. Age differs by class, but shows in no image."""
    rng, rows = np.random.default_rng(0), []
    for kind in ("images", "masks"):
        (files / kind).mkdir(parents=True)
    for number in range(lesions):
        melanoma = number % 2 == 0
        lesion = invent(rng, melanoma)
        if melanoma:
            lesion = replace(lesion, color=MELANOMA_SHADE * lesion.color)
        patient = int(np.clip(rng.normal(62 if melanoma else 44, 13), 18, 90)), rng.choice(["female", "male"])
        for _ in range(rng.choice([1, 2, 3], p=[0.8, 0.15, 0.05])):
            name = f"IMG_{len(rows):04d}"
            image, mask, patch_share = photograph(rng, lesion, rng.random() < 0.4, IMAGE_SIZE)
            Image.fromarray(image).save(files / "images" / f"{name}.jpg", quality=92)
            Image.fromarray(mask).save(files / "masks" / f"{name}_segmentation.png")
            rows.append((name, f"L{number:03d}", CLASSES[not melanoma], *patient, round(patch_share, 4)))
    columns = ["image_id", "lesion_id", "diagnosis", "age", "sex", "patch_share"]
    pd.DataFrame(rows, columns=columns).to_csv(files / "metadata.csv", index=False)
