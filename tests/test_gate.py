"""The gate passes only on evidence, and models are compared with honest intervals."""

import ast
import io
import string
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import featureuse
import gate as search
from featureuse._base.progress import silent
from featureuse.data.filters import Filter
from featureuse.runner.run import run
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Data, Feature, Model, ScoreColumns, Settings, TableFile
from featureuse.usage import contrasts, gate, gate_reasons


def made(effect, n=6000, seed=0):
    rng = np.random.default_rng(seed)
    label, (x, noise) = rng.integers(2, size=n), rng.normal(size=(2, n))
    return pd.DataFrame({"label": label, "x": x, "p": label + effect(x, noise)})


def small_class(effect):
    return pd.concat(
        [made(lambda x, e: e + 0.03 * x, 40_000), made(effect, 120, 1).query("label == 0").assign(label=2)]
    )


@pytest.mark.parametrize(
    ("table", "code"),
    [
        (made(lambda x, e: e), 0),
        (made(lambda x, e: e + 0.03 * x, 40_000), 0),
        (made(lambda x, e: e + 0.3 * x), 3),
        (made(lambda x, e: e + 0.3 * x**2), 3),
        (made(lambda x, e: e * (1 + (x > 0))), 3),
        (made(lambda x, e: e, 150), 4),
        (made(lambda x, e: e).assign(x=1), 4),
        (made(lambda x, e: e + 9 * (x > 3.2)).eval("x = x > 3.2"), 4),
        (made(lambda x, e: e, 16_000).eval("p = p.where(label == 0)"), 4),
        (made(lambda x, e: e, 16_000).eval("p = p.where(index % 3 == 0)"), 0),
        (small_class(lambda x, e: 9 * x + e), 3),
        (small_class(lambda x, e: e), 0),
    ],
    ids=[
        "null",
        "slight",
        "linear",
        "curved",
        "spread",
        "few rows",
        "constant",
        "rare",
        "label unscored",
        "third scored",
        "small class relies",
        "small class does not",
    ],
)
def test_exit_codes(cli, tmp_path, table, code):
    table.to_csv(tmp_path / "t.csv", index=False)
    found, out, error = cli("audit", tmp_path / "t.csv", "--label", "label", "--prediction", "p", "--fail-if-used", "x")
    assert found == code, error
    assert pd.read_csv(io.StringIO(out))["gate"].item() == {0: gate.BELOW, 3: gate.BEYOND, 4: gate.UNDECIDED}[code]


@pytest.mark.parametrize("copies", [1, 4])
def test_a_curve_at_the_tolerance_seldom_passes(copies):
    passed = 0
    for seed in range(60):
        table = made(lambda x, e: e + (x**2 - 1) / np.sqrt(2) * 0.2 / np.sqrt(0.96), 800, seed)
        table = table.loc[table.index.repeat(copies)].reset_index(names="group")
        result = featureuse.audit(table, label="label", predictions=["p"], features=["x"], group="group")
        passed += bool(result.gate(tolerance=0.2))
    assert passed <= 6


@pytest.mark.parametrize("way", search.WAYS)
def test_no_way_of_relying_passes(way):
    assert search.outcome(way, 0) != gate.BELOW


@pytest.mark.parametrize(
    "way",
    [
        "cancels along a continuous label",
        "cancels along two covariates",
        "one site coded as a number",
        "blank where the score scatters",
        "blank and cancels along a continuous label",
        "within patients",
    ],
)
def test_the_same_table_passes_with_a_clean_model(way):
    assert search.outcome(way, 0, relies=False) == gate.BELOW


def gate_of(table, **options):
    return featureuse.audit(table, label="label", predictions="p", features="x", **options).gate().cells.iloc[0]


def with_correlation(correlation, rows):
    """In each label, the sample itself has this correlation."""
    table = made(lambda x, e: e, rows)
    for _, part in table.groupby("label"):
        x, noise = np.linalg.qr((part[["x", "p"]] - part[["x", "p"]].mean()).to_numpy())[0].T
        table.loc[part.index, ["x", "p"]] = np.c_[x, correlation * x + np.sqrt(1 - correlation**2) * noise]
    return table


def test_the_rows_needed_are_about_those_that_settle_it():
    cell = gate_of(with_correlation(0.05, 600))
    estimate = abs(cell["correlation"])
    documented = 600 * (2.5 * ((cell["strength_at_most"] - estimate) / (0.1 - estimate)) ** 2 - 1)
    assert cell["gate"] == gate.UNDECIDED and documented <= cell["rows_needed"] < 1.1 * documented
    fewer, more = (gate_of(with_correlation(0.05, int(600 + share * cell["rows_needed"]))) for share in (0.1, 1))
    assert (fewer["gate"], more["gate"]) == (gate.UNDECIDED, gate.BELOW)


def test_a_rare_feature_needs_more_rows_the_rarer_it_is():
    table = made(lambda x, e: e)
    rare, rarer = (gate_of(table.assign(x=table.index < count)) for count in (40, 20))
    assert "may move the score" in rare["gate_note"] and "may move the score" in rarer["gate_note"]
    assert 0 < rare["rows_needed"] < rarer["rows_needed"]


@pytest.mark.parametrize(
    ("correlation", "rows", "outcome"), [(0, 6000, gate.BELOW), (0.4, 600, gate.BEYOND), (0.098, 600, gate.UNDECIDED)]
)
def test_no_rows_are_asked_for_where_it_is_settled_or_none_would_settle_it(correlation, rows, outcome):
    cell = gate_of(with_correlation(correlation, rows))
    assert cell["gate"] == outcome and np.isnan(cell["rows_needed"])


def test_a_regressor_whose_slope_differs_by_sex_fails():
    table = made(lambda x, e: e).eval("age = 20 + index / 100").eval("x = x > 0")
    table = table.eval("p = 50 + (age - 50) * (1 - 0.4 * x) + 3 * (p - label)").eval("label = age")
    cell = gate_of(table[["label", "x", "p"]])
    assert cell["gate"] == gate.BEYOND and cell["strength"] > 0.5


@pytest.mark.parametrize("kinds", [None, {"x": "category"}], ids=["kind unknown", "category"])
def test_one_numbered_site_in_sixty_fails(kinds):
    table = made(lambda x, e: e, 18_000).eval("x = 101 + index % 60").eval("p = p + 1.5 * (x == 132)")
    assert gate_of(table, kinds=kinds)["gate"] == gate.BEYOND


def test_a_patch_that_decides_25_of_40000_scores_fails():
    table = made(lambda x, e: e, 40_000).eval("x = index < 25")
    cell = gate_of(table.assign(p=expit(table["p"]).mask(table["x"], 0.9999)))
    assert cell["gate"] == gate.BEYOND and "the 25 rows" in cell["gate_note"]


@pytest.mark.parametrize(
    ("way", "reason"),
    [
        ("blank where absent", "where it is blank"),
        ("blank where the score scatters", "where it is blank"),
        ("blank and cancels along a continuous label", "where it is blank"),
        ("level without scores", "where it is 'd' lack the score"),
        ("constant in a label", "all but constant in"),
    ],
)
def test_rows_that_cannot_show_a_reliance_are_named(way, reason):
    table, options = search.draw(way, 1)
    cell = gate_of(table, **options)
    assert cell["gate"] == gate.UNDECIDED and reason in cell["gate_note"]


@pytest.mark.parametrize(
    ("way", "reason"),
    [("cancels along two covariates", "what is held fixed"), ("within patients", "between the rows of one group")],
)
def test_slopes_that_cancel_are_found_where_they_show(way, reason):
    table, options = search.draw(way, 0)
    assert reason in gate_of(table, **options)["gate_note"]


def test_a_study_is_undecided_where_a_label_has_no_scores(tmp_path):
    table = made(lambda x, e: e, 16_000).assign(label=lambda own: own["label"].map({0: "nv", 1: "mel"}))
    table.assign(p=table["p"].where(table["label"] == "nv")).to_csv(tmp_path / "t.csv", index_label="id")
    data = Data(tables=[TableFile(path=str(tmp_path / "t.csv"), id="id")], label=["label"])
    model = Model(name="net", scores=ScoreColumns(columns={"mel": "p"}))
    study = StudyFolder.create(
        tmp_path / "study", Settings(name="s", data=data, models=[model], features=[Feature(name="x")])
    )

    def judged():
        results = run(study, silent)
        return results.against_tolerance(results.audit.verdicts).iloc[0]

    assert judged()["gate"] == gate.UNDECIDED and "'Melanoma'" in judged()["gate_note"]
    with study.editing() as settings:
        settings.audit.filters = [Filter(column="label", values=["nv"])]
    assert judged()["gate"] == gate.BELOW


def test_the_interval_of_a_difference_covers():
    covered = []
    for seed in range(20):
        table = made(lambda x, e: e + 0.5 * x, 300, seed).assign(
            q=made(lambda x, e: e, 300, seed + 100).eval("p - label")
        )
        table = table.assign(q=table["q"] + 0.5 * table["x"])
        question = featureuse.audit(table, label="label", predictions=["p", "q"], features=["x"])._answer.question
        same = contrasts.differences(question, "p", "q").iloc[0]
        covered.append(same["low"] < 0 < same["high"])
    assert sum(covered) >= 17
    table = made(lambda x, e: e + 0.5 * x, 1000).assign(r=made(lambda x, e: e, 1000, 1)["p"])
    question = featureuse.audit(table, label="label", predictions=["p", "r"], features=["x"])._answer.question
    assert contrasts.differences(question, "p", "r").iloc[0]["high"] < -0.15


def test_agreement_is_one_minus_the_entropy():
    verdicts = pd.DataFrame(
        {"model": list("abcd"), "feature": "x", "verdict": ["used", "used", "no evidence", "no evidence"]}
    )
    tags = {
        model: {"task": task, "backbone": backbone, "copies": model}
        for model, task, backbone in zip("abcd", "1122", "1212", strict=True)
    }
    assert contrasts.agreement(verdicts, tags)["Agreement"].tolist() == pytest.approx([1, 0, np.nan], nan_ok=True)


def test_every_reason_of_the_gate_has_a_sentence_with_its_figures():
    given = {}
    for file in Path(gate_reasons.__file__).parent.glob("*.py"):
        for call in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if getattr(getattr(call, "func", None), "id", "") == "Reason" and isinstance(call.args[0], ast.Constant):
                given[call.args[0].value] = {keyword.arg for keyword in call.keywords}
    assert len(given) > 12
    for rule, figures in given.items():
        assert {part[1] for part in string.Formatter().parse(gate_reasons.SENTENCES[rule])} - {None} == figures
