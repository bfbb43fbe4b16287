"""Two experiments on images of 8 x 8, with models whose features are known."""

from collections.abc import Callable

import pandas as pd
import torch
from PIL import Image
from torch import Tensor, nn

from featureuse.experiments.results import Estimators, Patterns
from featureuse.experiments.setup import Setup
from featureuse.experiments.shapes import SHAPES
from featureuse.experiments.tables import beside_published
from featureuse.explain import saliency
from featureuse.figures.pictures import with_heat
from featureuse.models.network import Network
from featureuse.models.spec import NetworkSpec, Preprocessing
from featureuse.usage.verdicts import USED

IMAGES, ESTIMATOR_STEPS = 10_000, 3000
LEARNT, COSINE = "horizontal stripe", "Cosine to the horizontal stripe"  # what the published filter became
PATTERNS = {
    "horizontal stripe": [[-1, -1], [1, 1], [-1, -1]],
    "left stripe": [[1, -1], [1, -1], [1, -1]],
    "right stripe": [[-1, 1], [-1, 1], [-1, 1]],
}


def _fit(
    model: nn.Module, inputs: Tensor, targets: Tensor, loss: Callable[[Tensor, Tensor], Tensor], steps: int, rate: float
) -> nn.Module:
    optimizer = torch.optim.Adam(model.parameters(), rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for rows in torch.randint(len(inputs), (steps, 200)):
        optimizer.zero_grad()
        loss(model(inputs[rows]).flatten(), targets[rows]).backward()
        optimizer.step()
        schedule.step()
    return model.requires_grad_(False)


def _grey(values: Tensor) -> Image.Image:
    scaled = (values - values.min()) / (values.max() - values.min())
    return (
        Image.fromarray((255 * scaled).byte().numpy())
        .convert("RGB")
        .resize((40 * values.shape[1], 40 * len(values)), Image.Resampling.NEAREST)
    )


def patterns(setup: Setup) -> Patterns:
    generator, label = torch.Generator().manual_seed(setup.seed), torch.arange(IMAGES) % 2
    shapes = torch.tensor(SHAPES, dtype=torch.float32)[label, None]
    train, test = (0.9 * shapes + 0.1 * torch.rand(IMAGES, 1, 8, 8, generator=generator) for _ in range(2))
    kernels = nn.functional.normalize(torch.tensor(list(PATTERNS.values()), dtype=torch.float32).flatten(1))
    patches = nn.functional.normalize(nn.functional.unfold(test, (3, 2)), dim=1)
    table = pd.DataFrame((kernels @ patches).amax(dim=2).numpy(), columns=list(PATTERNS)).assign(label=label.numpy())
    published = {
        ("network", name): "used (the filter's pattern)" if name == LEARNT else "not used" for name in PATTERNS
    }

    records: list[dict[str, object]] = []
    filters, verdicts = [], []
    for seed in (seeds := setup.seeds(8)):
        setup.progress("Training", len(records), len(seeds))
        torch.manual_seed(seed)
        layer = nn.Conv2d(1, 1, (3, 2), bias=False)
        model = nn.Sequential(layer, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(1, 1))
        _fit(model, train, label.float(), nn.functional.binary_cross_entropy_with_logits, 500, 0.02)
        scores = model(test)[:, 0].double().sigmoid().numpy()
        verdicts.append(beside_published(setup, table.assign(network=scores), published))
        used = verdicts[-1]["Feature"][verdicts[-1]["Our verdict"] == USED].to_list()
        cosine = nn.functional.cosine_similarity(layer.weight.flatten(), kernels[0], dim=0).abs().item()
        records.append({"Seed": seed, COSINE: cosine, "Used": ", ".join(used), "As published": used == [LEARNT]})
        filters.append(_grey(layer.weight[0, 0]))
    each = pd.DataFrame(records)
    examples = [_grey(image) for image in test[:2, 0]]
    return Patterns(published=verdicts[each[COSINE].idxmax()], each_seed=each, examples=examples, filters=filters)


class _Spread(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.flatten(1).std(dim=1, correction=0, keepdim=True)


def estimators(setup: Setup) -> Estimators:
    torch.manual_seed(setup.seed)
    setup.progress("Training", 0, 1)
    mean, spread = torch.rand(2, 2 * IMAGES, 1, 1, 1)
    (train, test), (known, label) = (
        (mean + spread * torch.randn(2 * IMAGES, 1, 8, 8)).split(IMAGES),
        spread.flatten().split(IMAGES),
    )
    steps = [layer for pair in ((1, 4), (4, 16), (16, 64)) for layer in (nn.Conv2d(*pair, 2, 2), nn.ReLU())]
    linear = nn.Linear(64, 1).requires_grad_(False)
    solution = torch.linalg.lstsq(nn.functional.pad(train.flatten(1), (0, 1), value=1), known[:, None]).solution[:, 0]
    linear.weight[0], linear.bias[0] = solution[:-1], solution[-1]
    models = {
        "F1, the sample's spread": _Spread(),
        "F2, a network": _fit(
            nn.Sequential(*steps, nn.Conv2d(64, 1, 1), nn.Flatten()),
            train,
            known,
            nn.functional.mse_loss,
            ESTIMATOR_STEPS,
            0.01,
        ),
        "F3, linear": nn.Sequential(nn.Flatten(), linear),
    }
    scores = pd.DataFrame(
        {name: model(test)[:, 0].numpy() for name, model in models.items()} | {"F4, an oracle": label.numpy()}
    )
    table = scores.assign(
        label=label.numpy(), mean=test.mean(dim=(1, 2, 3)).numpy(), spread=_Spread()(test)[:, 0].numpy()
    )
    ps = [(0.5137, 0.0014), (0.4576, 0.0091), (0.0052, 0.3710), (0.0591, 0.0728)]
    published = {
        (name, feature): f"{'used' if p < 0.01 else 'not used'} (p = {p})"
        for name, own in zip(scores, ps, strict=True)
        for feature, p in zip(("mean", "spread"), own, strict=True)
    }
    errors = pd.DataFrame(
        {
            "Estimator": scores.columns,
            "Squared error": scores.sub(table["label"], axis=0).pow(2).mean().to_numpy(),
            "Published": [0.0026, 0.0153, 0.084, 0],
        }
    )
    spec = NetworkSpec(weights="", preprocessing=Preprocessing(size=(8, 8), mean=(0, 0, 0), std=(1, 1, 1)))
    grey = nn.Conv2d(3, 1, 1, bias=False)
    nn.init.constant_(grey.weight, 1 / 3)
    maps: dict[str, dict[str, Image.Image]] = {}
    for name, model in models.items():
        network = Network(nn.Sequential(grey, model), spec)
        for method in ("gradient", "gradient_x_input", "occlusion"):
            heat = saliency.maps(network, test[:1].expand(1, 3, 8, 8).clone(), 0, method)[0]
            maps.setdefault(name[:2], {})[method] = with_heat(_grey(test[0, 0]), heat.repeat(40, 0).repeat(40, 1), 1)
    return Estimators(published=beside_published(setup, table, published, "numeric"), errors=errors, maps=maps)
