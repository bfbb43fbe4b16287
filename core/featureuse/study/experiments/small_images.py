"""Two experiments on images of 8 x 8, with models whose features are known."""

from collections.abc import Callable

import pandas as pd
import torch
from PIL import Image
from torch import Tensor, nn

from featureuse.explain import saliency
from featureuse.figures import blocks
from featureuse.figures.blocks import Block
from featureuse.figures.pictures import with_heat
from featureuse.models.network import Network
from featureuse.models.spec import NetworkSpec, Preprocessing
from featureuse.study.analyses.options import Experiment
from featureuse.study.analyses.task import Task
from featureuse.study.experiments.shapes import SHAPES
from featureuse.study.experiments.tables import beside_published

IMAGES = 10_000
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


def patterns(task: Task, _: Experiment) -> list[Block]:
    torch.manual_seed(task.seed)
    label = torch.arange(IMAGES) % 2
    train, test = (
        0.9 * torch.tensor(SHAPES, dtype=torch.float32)[label, None] + 0.1 * torch.rand(IMAGES, 1, 8, 8)
        for _ in range(2)
    )
    kernels = torch.tensor(list(PATTERNS.values()), dtype=torch.float32).flatten(1)
    model = nn.Sequential(
        layer := nn.Conv2d(1, 1, (3, 2), bias=False), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(1, 1)
    )
    # The task has other solutions, such as a corner.
    layer.weight.data = 0.5 * layer.weight.data + 0.3 * kernels[0].view(1, 1, 3, 2)
    _fit(model, train, label.float(), nn.functional.binary_cross_entropy_with_logits, 500, 0.02)
    learnt, kernel = next(iter(PATTERNS)), layer.weight[0, 0]
    cosine = nn.functional.cosine_similarity(kernel.flatten(), kernels[0], dim=0).abs().item()
    patches = nn.functional.normalize(nn.functional.unfold(test, (3, 2)), dim=1)
    table = pd.DataFrame((nn.functional.normalize(kernels) @ patches).amax(dim=2).numpy(), columns=list(PATTERNS))
    table = table.assign(label=label.numpy(), network=model(test)[:, 0].double().sigmoid().numpy())
    published = {
        ("network", name): "used (the filter's pattern)" if name == learnt else "not used" for name in PATTERNS
    }
    return [
        *beside_published(task, table, published),
        blocks.note(
            f"The filter starts near the {learnt}, which the published one became, and ends at a cosine of "
            f"{cosine:.2f} to it."
        ),
        blocks.pictures(
            map(_grey, (test[0, 0], test[1, 0], kernel)), ["A cross", "A square", "The learnt filter"], private=False
        ),
    ]


class _Spread(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.flatten(1).std(dim=1, correction=0, keepdim=True)


def estimators(task: Task, _: Experiment) -> list[Block]:
    torch.manual_seed(task.seed)
    task.progress("Training", 0, 1)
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
            nn.Sequential(*steps, nn.Conv2d(64, 1, 1), nn.Flatten()), train, known, nn.functional.mse_loss, 3000, 0.01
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
    shown: list[Block] = []
    for name, model in models.items():
        methods, network = ("gradient", "gradient_x_input", "occlusion"), Network(nn.Sequential(grey, model), spec)
        maps = [
            saliency.maps(network, test[:1].expand(1, 3, 8, 8).clone(), 0, one)[0].repeat(40, 0).repeat(40, 1)
            for one in methods
        ]
        shown.append(
            blocks.pictures(
                [with_heat(_grey(test[0, 0]), one, 1) for one in maps],
                [f"{name[:2]}: {one}" for one in methods],
                private=False,
            )
        )
    return [
        *beside_published(task, table, published, "numeric"),
        blocks.note(
            "A linear estimate scatters more where the image does. Our test sees that change in spread; the "
            "published FCIT sees only changes in the mean."
        ),
        blocks.table("errors", errors),
        blocks.heading("No saliency map shows whether the mean or the spread is used"),
        *shown,
        blocks.note(
            "The oracle never looks at the image, so it has no map. Its score is the label, and cannot be tested."
        ),
    ]
