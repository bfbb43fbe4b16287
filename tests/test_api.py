"""The public interface in Python."""

import ast
import doctest
import inspect
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from torch import nn

import featureuse
from featureuse import InputError
from featureuse._base import parallel
from featureuse.api.saliency import SaliencyMaps
from featureuse.storage.folder import StudyFolder
from featureuse.training import ConditionalHSIC, ConditionalMI, MaximumPartialCorrelation, Monitor

ROOT = Path(__file__).parents[1]
CLASSES = [featureuse.Study, featureuse.AuditResult, SaliencyMaps, Monitor]
PUBLIC = [
    *(featureuse.audit, featureuse.score, featureuse.predict, featureuse.saliency),
    *(featureuse.adversarial.resemblance_score, ConditionalHSIC, ConditionalMI, MaximumPartialCorrelation),
    *(
        member
        for owner in CLASSES
        for member in [owner] * (owner in (featureuse.Study, Monitor))
        + [method for name, method in vars(owner).items() if inspect.isfunction(method) and name[0] != "_"]
    ),
]


@pytest.mark.parametrize("function", PUBLIC, ids=lambda function: function.__qualname__)
def test_a_docstring_gives_every_parameter_the_result_and_an_example(function):
    text, signature = function.__doc__, inspect.signature(function)
    assert [name for name in signature.parameters if name != "self" and not re.search(rf"\n +\**{name}: ", text)] == []
    assert ("Returns:" in text) == (signature.return_annotation is not None)
    assert ">>> " in text


def test_the_docstrings_examples_work(opened, monkeypatch):
    table, result = opened.samples, opened.result
    monkeypatch.chdir(opened.path.rename(opened.path.with_name("demo")).parent)
    names, runner = {"featureuse": featureuse, "torch": torch, "table": table}, doctest.DocTestRunner()
    for function in PUBLIC:
        example = doctest.DocTestParser().get_doctest(function.__doc__, names | {"result": result}, "", None, 0)
        assert not runner.run(example, clear_globs=False).failed, function
        names = example.globs


@pytest.fixture
def tabled(tmp_path, table):
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(table, label="dx")
    study.add_model(name="net", trained_on="none")
    for name in ("used", "confounded"):
        study.add_feature(name, role="unwanted")
    return study


def test_a_study_gives_the_verdicts_of_the_plain_audit_and_its_cells_can_be_run_again(tabled, table):
    before = (tabled.path / "study.toml").read_bytes()
    again = featureuse.Study(tabled.path, create=True)
    again.add_data(table, label="dx")
    again.add_model(name="net", trained_on="none")
    again.add_feature("used", role="unwanted")
    assert (tabled.path / "study.toml").read_bytes() == before

    plain = featureuse.audit(table, label="dx", predictions="net:mel", features=["used", "confounded"]).verdicts
    assert again.result.verdicts["p_value"].to_list() == plain["p_value"].to_list()
    again.add_data(table.assign(used=table["confounded"]))
    assert set(again.result.verdicts["verdict"]) == {"no evidence"}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda study: featureuse.Study(study.path / "other"), "is not a study"),
        (lambda study: study.add_feature("usd"), "Did you mean 'used'"),
        (lambda study: study.add_feature("x", scorer="formula", formula="usd > 1"), "Did you mean 'used'"),
        (lambda study: study.add_feature("used", role="bad"), "wanted"),
        (lambda study: study.add_feature("border"), "needs a folder of images"),
        (lambda study: study.add_model(columns=["dx"], name="net"), "should hold numbers"),
        (lambda study: study.add_model(lambda images: images), "cannot keep a function"),
        (lambda study: study.add_model(trained_on="train"), "trained_on"),
        (lambda study: study.configure(alfa=0.1), "Did you mean 'alpha'"),
        (lambda study: study.configure(label="diagnosis"), "no column"),
        (lambda study: study.configure(tests=["pcc"]), "Did you mean"),
        (lambda study: study.analyse("attack"), "needs the model itself"),
        (lambda study: study.analyse("tau"), "Did you mean 'tau0'"),
        (lambda study: study.remove("nett"), "Did you mean 'net'"),
        (lambda study: study.result.plot(features=["usd"]), "Did you mean 'used'"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(tabled, mistake, message):
    before = StudyFolder(tabled.path).settings()
    with pytest.raises(InputError, match=message):
        mistake(tabled)
    assert StudyFolder(tabled.path).settings() == before


def test_a_result_shows_its_verdicts_and_judges_its_gate(tabled, table):
    result = tabled.result
    for shown in (repr(result), result._repr_html_()):
        assert "no evidence" in shown and "1 of 2 cells are used" in shown
    assert (result.gate().outcome, bool(result.gate("used", tolerance=0.7))) == ("beyond tolerance", True)
    assert "too few to tell" in repr(result.gate("confounded", tolerance=0.3))  # hardly a melanoma has a low value
    assert list(result.plot(features=["confounded", "used"]).layout.yaxis.ticktext) == ["Confounded", "Used"]
    hostile = featureuse.audit(table.rename(columns={"used": "<b>"}), label="dx", predictions="net:mel", features="<b>")
    assert "<b>" not in hostile._repr_html_()


def test_a_class_may_have_a_colon_in_its_name(tmp_path, table):
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(table.replace({"mel": "C43: melanoma"}), label="dx")
    study.add_model(name="m", columns=["net:mel"], classes=["C43: melanoma"])
    study.add_feature("used")
    verdict = study.result.verdicts.iloc[0]
    assert verdict["model"] == "m" and "C43: melanoma" in verdict["finding"]
    assert study.result.impact("m:C43: melanoma", "used")["positives"].sum() == (table["dx"] == "mel").sum()


class Own(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU())
        self.head = nn.Linear(4, 2)

    def forward(self, pixels):
        return self.head(torch.flatten(nn.functional.adaptive_avg_pool2d(self.stages(pixels), 1), 1)) * 3


class Untraceable(Own):
    def forward(self, pixels):
        return super().forward(pixels) if pixels.shape[1] == 3 else pixels


@pytest.mark.slow
@pytest.mark.usefixtures("few_architectures")
@pytest.mark.parametrize(
    ("build", "method"),
    [(lambda: timm.create_model("test_resnet", num_classes=2), "gradcam"), (Own, "gradcam"), (Untraceable, "gradient")],
    ids=["stock", "own", "untraceable"],
)
def test_a_module_in_memory_is_kept_with_the_study(lesions, build, method):
    module, study = build(), featureuse.Study(lesions / "study", create=True)
    table = pd.DataFrame({"id": [f"{number:03d}" for number in range(6)], "dx": ["a", "b"] * 3})
    study.add_data(table, label="dx", images=lesions / "images", masks=lesions / "masks")
    study.add_model(module, name="net", size=32, classes=["a", "b"])
    study.add_feature("redness", scorer=lambda image, mask: image[mask, 0].mean())
    reopened = featureuse.Study(study.path)
    reopened.run()
    expected = featureuse.predict(module, lesions / "images", size=32)
    np.testing.assert_allclose(reopened.samples["net:b"], expected["class_1"], atol=1e-5)
    assert reopened.samples["redness"].between(50, 255).all() and module.training

    ours = reopened.saliency(["000", "001"], model="net", target="b", methods=method)
    free = featureuse.saliency(module, sorted((lesions / "images").iterdir())[:2], size=32, target=1, methods=method)
    np.testing.assert_allclose(ours.maps[method], free.maps[method], atol=1e-5)
    assert [text.replace("<br>", " ") for text in ours.plot().layout.yaxis.ticktext] == ["000, for b", "001, for b"]


def test_n_jobs_limits_the_threads(table, monkeypatch):
    monkeypatch.setattr(parallel, "_present", lambda: 4)
    pools, start = [], parallel.ThreadPoolExecutor
    monkeypatch.setattr(parallel, "ThreadPoolExecutor", lambda workers: pools.append(workers) or start(workers))
    large = pd.concat([table] * 90).assign(id=lambda frame: np.arange(len(frame)))
    for n_jobs, expected in ((1, set()), (-2, {3}), (None, {4})):
        pools.clear()
        featureuse.audit(large, label="dx", predictions="net:mel", features="used", n_jobs=n_jobs)
        assert set(pools) == expected


def test_no_class_name_means_two_things():
    sources = [*(ROOT / "core").rglob("*.py"), *(ROOT / "dashboard").rglob("*.py")]
    trees = (ast.parse(file.read_bytes()) for file in sources)
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
