"""What the architecture promises, beyond the layers that import-linter checks."""

import ast
import string
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import numpy as np
import pandas as pd
import pytest

import featureuse
from featureuse.models.performance import evaluate
from featureuse.usage import drivers, gate_reasons
from pages import Page

ROOT = Path(__file__).parents[1]


def test_no_module_imports_itself_through_others():
    graph = grimp.build_graph("featureuse", "featureuse_ui", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules)


def test_every_reason_of_the_gate_has_a_sentence_with_its_figures():
    given = {}
    for file in (ROOT / "core" / "featureuse" / "usage").glob("*.py"):
        for call in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if getattr(getattr(call, "func", None), "id", "") == "Reason" and isinstance(call.args[0], ast.Constant):
                given[call.args[0].value] = {keyword.arg for keyword in call.keywords}
    assert len(given) > 12
    for rule, figures in given.items():
        assert {part[1] for part in string.Formatter().parse(gate_reasons.SENTENCES[rule])} - {None} == figures


def test_the_page_and_the_summary_give_one_answer(tmp_path, table):
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(table.rename(columns={"used": "age"}), label="dx")
    study.add_model(name="net", conclusion="Not yet.")
    study.add_feature("age")
    _, *paragraphs, concern = study.summary.splitlines()
    shown = Page(study.path, "results").text.replace("**", "")
    assert len(paragraphs) == 3
    assert [paragraph for paragraph in paragraphs if paragraph not in shown] == []
    assert concern.startswith("- Age *: Fails the gate. Drives") and "Fails the gate" in shown


def test_the_drivers_sample_follows_the_seed(table, monkeypatch):
    monkeypatch.setattr(drivers, "MOST_VALUES", 600)
    results = [
        featureuse.audit(table, label="dx", predictions="net:mel", features="used", seed=seed) for seed in (0, 0, 1)
    ]
    first, again, other = (result.drivers()["share"].item() for result in results)
    assert first == again != other


@pytest.mark.parametrize("auc", [0.4, 0.36, 0.1])
def test_an_order_that_is_worse_than_chance_is_offered_the_swap(auc):
    # Each case outscores this share of the others.
    score = np.r_[np.full(100, auc - 0.005), np.arange(100) / 100]
    found = evaluate(pd.DataFrame({"ill": score, "well": 1 - score}), pd.Series(["ill"] * 100 + ["well"] * 100))
    assert found.auc == pytest.approx(auc)
    assert "worse than chance" in found.warnings[-1]
    assert found.better_order == ["well", "ill"]
