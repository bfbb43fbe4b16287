"""A study of 10,000 images against one of 100,000: the worker's memory, and how soon a page answers a click.

python benchmarks/scale.py

It needs Chromium, and 1 GB in the temporary folder.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import timm
from PIL import Image
from safetensors.torch import save_file

from featureuse.models.spec import Preprocessing
from featureuse.storage import library
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Data, Feature, Model, NetworkFile, Settings, TableFile

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import dashboard, server

SIDE, CLICKS = 64, 4
WATCH = """() => {
    const app = document.querySelector('[data-testid="stApp"]');
    window.times = {};
    document.addEventListener("mouseup", () => (times.clicked = performance.now()), true);
    new MutationObserver(() => {
        if (app.dataset.testScriptState === "notRunning") times.done = performance.now();
    }).observe(app, { attributeFilter: ["data-test-script-state"] });
}"""


def make(folder, count):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": [f"I{number:06d}" for number in range(count)], "lesion": np.arange(count) // 2})
    table = table.assign(dx=rng.choice(list("abc"), count // 2).repeat(2), age=rng.integers(20, 90, count))
    table["sex"] = rng.choice(["f", "m"], count)
    (folder / "images").mkdir(parents=True)
    for name in table["id"]:
        coarse = Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8))
        coarse.resize((SIDE, SIDE)).save(folder / "images" / f"{name}.jpg")
    save_file(timm.create_model("test_resnet", num_classes=3).state_dict(), folder / "net.safetensors")
    table.to_csv(folder / "labels.csv", index=False)
    network = NetworkFile(weights="../net.safetensors", classes=list("abc"), preprocessing=Preprocessing(size=(32, 32)))
    settings = Settings(
        data=Data(tables=[TableFile(path="../labels.csv", id="id")], label=["dx"], group="lesion", images="../images"),
        models=[Model(name="net", network=network)],
        features=[Feature(name="age"), Feature(name="sex"), Feature(name="brightness", scorer="brightness")],
    )
    return StudyFolder.create(folder / "study", settings)


def peak_memory(study):
    worker = psutil.Popen([sys.executable, "-m", "featureuse", "run", study.folder], stdout=subprocess.DEVNULL)
    peak = 0
    while worker.poll() is None:
        try:
            peak = max(peak, sum(one.memory_info().rss for one in [worker, *worker.children()]))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    assert worker.returncode == 0
    return peak


def click_seconds(study):
    """From the mouse's release until the page has finished drawing: the first time, and the median of later ones."""
    library.remember(study)
    with server(library.home()) as (address, _), dashboard(f"{address}/results") as user:
        user.sees("Download the results")
        user.page.evaluate(WATCH)
        clicks = {
            "a cell": lambda number: user.click_cell(number + 1),
            "Impact": lambda _: user.click("Impact", "tab"),
            "Evidence": lambda _: user.click("Evidence", "tab"),
            **{page: lambda _, page=page: user.go(page) for page in ("Data and models", "Features", "Results")},
        }
        seconds = {name: [] for name in clicks}
        for number in range(CLICKS):
            for name, click in clicks.items():
                click(number)
                seconds[name].append(user.page.evaluate("Math.max(times.done - times.clicked, 0) / 1000"))
    return {name: f"{own[0]:.2f} then {np.median(own[1:]):.2f} s" for name, own in seconds.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FEATUREUSE_HOME"] = f"{scratch}/home"
        for images in (10_000, 100_000):
            made = make(Path(scratch) / str(images), images)
            print(f"{images:,} images: peak {peak_memory(made) / 1e6:.0f} MB; clicks: {click_seconds(made)}")
