"""Every analysis and every experiment keeps the same promises."""

import shutil

import pandas as pd
import pytest
import torchvision

import featureuse
from featureuse.analyses.result import drawn
from featureuse.experiments import debiasing, robustness, small_images
from featureuse.experiments.methods import EXPERIMENTS
from featureuse.explain import likeness
from featureuse.figures.blocks import Text
from featureuse.runner.kinds import KINDS

pytestmark = pytest.mark.slow
NEVUS = {"model": "shortcut", "target": "nevus"}
OPTIONS = {
    "scan": {"model": "shortcut"},
    "near_copies": {},
    "saliency_check": NEVUS | {"images": 3},
    "drsa": NEVUS | {"images": 20, "concepts": 2},
    "spray": NEVUS | {"images": 24, "method": "lrp"},
    "neighbours": {"model": "fair", "image": "IMG_0001"},
    "maximise": NEVUS | {"channel": 1},
    "tcav": NEVUS | {"feature": "patch_share", "images": 100},
    "intervention": NEVUS | {"edit": "brightness", "images": 12},
    "stress_test": {"model": "shortcut", "edits": ["contrast"], "images": 6},
    "attack": {"model": "shortcut", "method": "fgsm", "images": 3},
    "tau0": {"model": "shortcut", "pairs": 10},
    "resemblance": {"model": "shortcut", "images": 40, "seeds": 1, "epochs": 1},
    "debias": NEVUS | {"feature": "patch_share", "weights": [4], "epochs": 1},
    "comparison": {"model": "shortcut, penalty 16", "target": "nevus", "feature": "age"},
    "baseline": {"size": 32, "epochs": 1},
    "checkpoints": NEVUS,
    "differences": NEVUS | {"other": "fair"},
    "agreement": {},
    "classes": {},
    "robustness": {},
    "forecast": {},
    "what_if": {"share": 0.7},
    "invited": {"images": 0},
}
# test_words.py has a network for the search.
CASES = [
    *((kind, None) for kind in KINDS if kind not in ("experiment", "search")),
    *(("experiment", name) for name in EXPERIMENTS),
]


@pytest.fixture(scope="module")
def small(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("conformance")
    shutil.unpack_archive(request.config.rootpath / "tests" / "studies" / "format-1.zip", folder)
    return featureuse.Study(folder)


@pytest.fixture(autouse=True)
def quick_and_offline(monkeypatch):
    def offline(*_, **__):
        raise RuntimeError("Error downloading")

    monkeypatch.setattr(torchvision.datasets, "MNIST", offline)
    monkeypatch.setattr(robustness, "STEPS", 60)
    monkeypatch.setattr(small_images, "IMAGES", 400)
    monkeypatch.setattr(small_images, "ESTIMATOR_STEPS", 50)
    monkeypatch.setattr(likeness, "FEWEST", 100)
    monkeypatch.setattr(debiasing, "EPOCHS", 1)


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_it_returns_its_type_which_is_saved_whole_and_drawn(small, kind, name, request):
    options = {"name": name, "seeds": 1} if name else dict(OPTIONS[kind])
    if kind in ("baseline", "scan", "near_copies"):
        request.getfixturevalue("backbone")
    if kind == "forecast":
        options["new_images"] = small.path / "files" / "images"
    if kind == "checkpoints":
        options["folder"] = small.path / "files" / "run"
        options["epochs"] = {min(options["folder"].iterdir()).name: 77}
    result = small.analyse(kind, n_jobs=1, **options)
    assert type(result) is KINDS[kind].result(result.options)
    assert type(result).model_validate_json(result.model_dump_json()).model_dump() == result.model_dump()

    assert kind != "checkpoints" or result.verdicts_by_epoch["Epoch"].iloc[-1] == 77

    blocks = drawn(result)
    assert blocks or kind == "classes"  # the models have two
    texts = [block.text for block in blocks if isinstance(block, Text)]
    assert texts[: len(result.warnings)] == result.warnings
    assert [text for text in texts if "nan" in text.split() or "None" in text] == []
    assert all(figure.data for figure in result.figures.values())
    assert "<script" not in result._repr_html_()

    if KINDS[kind].saved:
        for table, frame in result.tables.items():
            assert pd.read_csv(result.folder / f"{table}.csv").shape == frame.shape
        written = (result.folder / "result.json").stat().st_mtime_ns
        small.analyse(kind, **options)
        assert (result.folder / "result.json").stat().st_mtime_ns == written
