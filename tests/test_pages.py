"""Every page and tab draws, whatever the study holds."""

import shutil

import pytest

import featureuse
from pages import Page

TITLES = {
    "start": "Does this model use this feature?",
    "data": "Data and models",
    "features": "Features",
    "results": "Results",
    "cell": "",
    "edit": "",
    "report": "Report",
    "side-by-side": "Side by side",
    "subgroups": "Does it work, and for whom?",
    "planning": "How much data do we need?",
    "discover": "Discover",
    "adversarial": "Adversarial examples",
    "training": "Training",
    "analyses": "Analyses",
    "experiments": "Published experiments",
    "guide": "The three verdicts",
}


@pytest.fixture(scope="module")
def full(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("full")
    shutil.unpack_archive(request.config.rootpath / "tests" / "studies" / "format-1.zip", folder)
    study = featureuse.Study(folder)
    for name in ("both", "shortcut without nevus concept 1"):
        study.remove(next(model for model in repr(study).split("Models: ")[1].split("; ") if model.startswith(name)))
    study.run()
    return folder


@pytest.fixture(params=["none", "empty", "table", pytest.param("full", marks=pytest.mark.slow)])
def folder(request, tmp_path, table):
    if request.param in ("none", "full"):
        return request.getfixturevalue("full") if request.param == "full" else None
    study = featureuse.Study(tmp_path / "study", create=True)
    if request.param == "table":
        study.add_data(table, label="dx")
        study.add_model(name="net")
        study.add_feature("used", role="unwanted")
    return study.path


@pytest.mark.parametrize("name", TITLES)
def test_a_page_and_its_tabs_draw(folder, name):
    page = Page(folder, name)
    assert TITLES[name] in page.text
    key = f"{name.replace('-', ' ')} tab"
    for position, label in enumerate(tab.label for tab in page.app.tabs):
        page.open(key, label)
        assert page.app.tabs[position].children, label
        assert not page.app.error, page.app.error[0].value
