"""Several findings in one cell, and labels that are blank or uncertain."""

import io

import numpy as np
import pandas as pd
import pytest

import featureuse
from featureuse.data.findings import settled
from featureuse.data.labels import read_labels
from pages import Page

pytestmark = pytest.mark.filterwarnings("ignore::featureuse._base.errors.AuditWarning")


@pytest.mark.parametrize(
    "cells",
    [
        ["a|b", "b | a", "a", "b"],
        ["a;b", "b; a", "a", "b"],
        ["a, b", "b,a", "a", "b"],
        ["['a', 'b']", '["b", "a"]', "['a']", "['b']"],
    ],
)
def test_several_findings_in_a_cell(cells):
    labels = read_labels(pd.DataFrame({"y": [*cells, None]}), ["y"])
    assert labels.text().fillna("").tolist() == ["a + b", "a + b", "a", "b", ""]


def test_a_comma_in_the_name_of_a_class_splits_nothing():
    cells = ["Melanoma", "Melanoma, NOS", "Nevus", "Nevus, atypical"]
    assert read_labels(pd.DataFrame({"y": cells}), ["y"]).text().tolist() == cells


@pytest.fixture
def chexpert():
    """The score follows sex only where the report does not mention oedema."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice([1, 0, -1, np.nan], 1200) for name in ("Edema", "Effusion")})
    table = table.assign(id=[f"i{number}" for number in range(1200)], sex=rng.choice(["F", "M"], 1200))
    logit = np.where(table["Edema"].abs() == 1, 2, -2) + 1.5 * (table["sex"] == "M") * table["Edema"].isna()
    return table.assign(**{"m:Edema": 1 / (1 + np.exp(-logit - rng.normal(size=1200)))})


@pytest.mark.parametrize("label", [["Edema"], ["Edema", "Effusion"]])
@pytest.mark.parametrize(("uncertain", "positive"), [("positive", [1, -1]), ("negative", [1]), ("missing", [1])])
def test_blank_and_uncertain_count_as_told(chexpert, label, uncertain, positive):
    asked = {"label": label, "predictions": "m:Edema", "features": "sex"}
    result = featureuse.audit(chexpert, **asked, blank_labels="negative", uncertain_labels=uncertain)
    kept = chexpert[(chexpert[label] != -1).all(axis=1)] if uncertain == "missing" else chexpert
    cases = kept["Edema"].isin(positive)
    assert result.impact("m:Edema", "sex")[["positives", "negatives"]].sum().tolist() == [cases.sum(), (~cases).sum()]
    assert result.verdicts["verdict"].item() == "used"


def test_without_an_answer_both_are_warned_of(chexpert):
    result = featureuse.audit(chexpert, label="Edema", predictions="m:Edema", features="sex")
    assert result.warnings[0].startswith(f"{chexpert['Edema'].isna().sum()} of 1,200 rows are left out")
    assert f"-1 in {(chexpert['Edema'] == -1).sum()} rows" in result.warnings[1]


@pytest.mark.parametrize("role", ["features", "adjust_for"])
def test_any_column_that_drops_many_rows_is_warned_of(table, role):
    asked = {"label": "dx", "predictions": "net:mel", "features": "used"} | {role: "gappy"}
    result = featureuse.audit(table.assign(gappy=table["confounded"].head(200)), **asked)
    assert "400 of 600" in result.warnings[0] and "'gappy'" in result.warnings[0]


def test_a_row_that_the_labels_table_lacks_is_not_negative(chexpert, tmp_path, cli):
    chexpert[["id", "Edema"]].head(1000).to_csv(tmp_path / "labels.csv", index=False)
    chexpert[["id", "sex", "m:Edema"]].to_csv(tmp_path / "scores.csv", index=False)
    asked = "--label", "Edema", "--prediction", "m:Edema", "--feature", "sex", "--blank-labels", "negative"
    _, out, _ = cli("audit", tmp_path / "labels.csv", tmp_path / "scores.csv", *asked)
    assert pd.read_csv(io.StringIO(out))["n"].item() == 1000


def test_the_data_page_asks_and_the_study_follows(chexpert, tmp_path):
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(chexpert)
    study.add_model()
    study.add_feature("sex")
    assert any("are left out" in warning for warning in study.result.warnings)
    page = Page(study.path, "data")
    assert "are left out because" in page.text and not page.app.success
    assert "are left out" not in page.click("so absent").click("As present").text
    assert study.performance["Positives"].item() == chexpert["Edema"].isin([1, -1]).sum()
    assert study.result.verdicts[["verdict", "n"]].iloc[0].tolist() == ["used", 1200]
    page.set("selectbox", "−1", "negative")
    assert study.performance["Positives"].item() == (chexpert["Edema"] == 1).sum()
    study.configure(label="Effusion")
    assert "What does an empty label mean" in page.run().text


def test_each_way_to_write_findings_gives_the_same_labels():
    flags = pd.DataFrame({"Edema": [1, 1, 0], "Mass": [0, 1, 1]})
    words = flags.map(["NO", "Yes"].__getitem__)
    choices = pd.DataFrame({"choice": ["Edema", '{"choices": ["Mass", "Edema"]}', "Mass"]})
    for table in (flags, words, choices):
        assert read_labels(table, list(table)).text().to_list() == ["Edema", "Edema + Mass", "Mass"]
    blank = words.assign(Mass=settled(words["Mass"].mask(flags["Mass"] == 0), "negative", None))
    assert read_labels(blank, list(blank)).text().to_list() == ["Edema", "Edema + Mass", "Mass"]
