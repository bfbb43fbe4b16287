"""The second step of defining a feature: undoing, renaming, and formulas over it."""

import numpy as np
import pandas as pd
import pytest

import featureuse
from featureuse.data.kinds import read_column
from featureuse.features.formula import Parsed, renamed, spelled
from featureuse.figures.distribution import counts_by_label, distribution
from featureuse.storage.folder import StudyFolder
from featureuse.study.changes.features import rate
from pages import Page

pytestmark = [pytest.mark.filterwarnings("ignore::featureuse.AuditWarning"), pytest.mark.small_example]


def test_a_rating_in_numbers_calculates_with_them():
    table = pd.DataFrame({"grade": pd.Categorical(["3", "1"], ["1", "2", "3"], ordered=True)})
    assert Parsed("grade = 3").values(table).to_list() == [1, 0]


@pytest.mark.parametrize("name", ["a`b", "`", "a` + `b"])
def test_a_backtick_in_a_name_stays_in_the_name(name):
    formula = renamed("2 * old", {"old": name})
    assert Parsed(formula).values(pd.DataFrame({name: [4]})).to_list() == [8]
    assert renamed(spelled(name), {name: "new"}) == "new"


def test_a_circular_formula_is_refused(opened):
    opened.add_feature("a", scorer="formula", formula="age")
    opened.add_feature("b", scorer="formula", formula="a + 1")
    opened.run()
    with pytest.raises(featureuse.InputError, match="depends on itself, through 'b'"):
        opened.add_feature("a", scorer="formula", formula="b")


def test_a_wrong_rating_is_undone_alone_and_the_rest_survive_a_change(opened):
    opened.add_feature("hair", scorer="rating", levels=["none", "much"])
    first, second = opened.samples["image_id"][:2]
    for image in (first, second):
        rate(StudyFolder(opened.path), "hair", {image: "much"})
    opened.undo()
    page = Page(opened.path, "features", features_tab="Define your own", defining="hair")
    assert "Your 1 mark goes with it" in page.text and "not saved" not in page.text
    page.set("text_input", "Name of the feature", "fur").set("text_input", "The answers", "none, some, much")
    assert "is not saved" in page.text
    page.click("Save the feature")
    opened.add_feature("fur", scorer="rating", levels=["none", "some", "much"])  # a notebook's cell, run again
    values = opened._state.table["fur"]
    assert values.dropna().to_dict() == {0: "much"} and len(values.cat.categories) == 3


def test_the_distribution_loses_no_label_and_keeps_zero_apart():
    values = pd.Series(np.r_[np.zeros(300), np.linspace(0.001, 0.1, 300)])
    counts = counts_by_label(read_column(values), (values.index.to_series() % 20).astype(str))
    assert counts.shape[0] == 20 and counts["0"].sum() == 300
    assert distribution(counts, "patch").layout.yaxis.ticktext[-1] == "6 other labels (180)"
