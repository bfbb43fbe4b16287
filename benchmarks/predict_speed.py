"""Prediction against a plain timm and DataLoader loop, on the same cores and in turns.

python benchmarks/predict_speed.py DATA

DATA holds `ham10000/images_600x450` and `models/resnet18-fair.safetensors`.
"""

import sys
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from torchvision import transforms

from featureuse._base.cluster import Machine
from featureuse._base.parallel import cores
from featureuse.models.network import load
from featureuse.models.predict import predict
from featureuse.models.spec import IMAGENET_MEAN, IMAGENET_STD, NetworkSpec

IMAGES, ROUNDS = 192, 3
STEPS = transforms.Compose(
    [transforms.Resize((224, 224)), transforms.ToTensor(), transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)]
)


class Files(torch.utils.data.Dataset):
    def __init__(self, paths):
        self.paths = paths

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return STEPS(Image.open(self.paths[index]).convert("RGB"))


def plain(model, paths, workers):
    with torch.inference_mode():
        return torch.cat([model(batch) for batch in torch.utils.data.DataLoader(Files(paths), 32, num_workers=workers)])


def ours(networks, paths):
    return np.vstack([batch.outputs[0] for batch in predict(networks, paths, machine=Machine("cpu"))])


if __name__ == "__main__":
    data = Path(sys.argv[1])
    files = list(islice(cycle(sorted((data / "ham10000" / "images_600x450").glob("*.jpg"))), IMAGES))
    weights = data / "models" / "resnet18-fair.safetensors"
    peer = timm.create_model("resnet18", num_classes=7).eval()
    peer.load_state_dict(load_file(weights))
    full, second, reduced = (
        load(NetworkSpec(weights=str(weights), architecture="timm:resnet18", precision=precision))
        for precision in ("float32", "float32", "bfloat16")
    )
    runs = {
        "plain, no workers": lambda: plain(peer, files, 0).numpy(),
        f"plain, {cores()} workers": lambda: plain(peer, files, cores()).numpy(),
        "ours": lambda: ours([full], files),
        "ours, per model of two": lambda: ours([full, second], files),
        "ours, bfloat16": lambda: ours([reduced], files),
    }
    seconds, outputs = {name: [] for name in runs}, {}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            start = time.perf_counter()
            outputs[name] = run()
            seconds[name].append((time.perf_counter() - start) / (2 if "two" in name else 1))
    best = min(np.median(own) for name, own in seconds.items() if name.startswith("plain"))
    for name, own in seconds.items():
        gap = np.abs(outputs[name] - outputs["plain, no workers"]).max()
        print(f"{name}: {IMAGES / np.median(own):.0f} images/s, {best / np.median(own):.2f} x, logits within {gap:.0e}")
