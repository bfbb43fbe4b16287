"""Each field gets its own words, features and edits from one table."""

import re

import numpy as np
import pandas as pd
import pytest

import featureuse
from featureuse.analyses.confirming.edit_choice import edits_of
from featureuse.data.modalities import MODALITIES, by_dicom, by_names, joint_class
from featureuse.explain.edits import EDITS
from featureuse.features.scorers import SCORERS
from featureuse.storage.settings import Feature
from pages import Page

MEDICAL = re.compile(r"lesion|patient|diagnos|clinic|\bskin|\$\{?[a-z]+", re.IGNORECASE)


@pytest.fixture
def birds(lesions, table):
    """Its images have no masks."""
    table = table.rename(columns={"dx": "species", "net:mel": "net:wren"})
    table["species"] = table["species"].map({"bkl": "crow", "mel": "wren", "nv": "jay"})
    table["id"] = [f"{number:03d}" for number in range(len(table))]
    study = featureuse.Study(lesions / "birds", create=True)
    study.add_data(table, label="species", images=lesions / "images")
    study.configure(modality="other")
    study.add_model(name="net")
    study.add_feature("used", role="unwanted")
    study.run()
    return study


def test_a_modality_lists_only_what_is_specialised_and_all_of_that_fits_one():
    for table, field in ((SCORERS, "scorers"), (EDITS, "edits")):
        listed = {name for modality in MODALITIES.values() for name in getattr(modality, field)}
        assert listed == {name for name, entry in table.items() if getattr(entry, "specialised", False)}


def test_a_study_of_birds_speaks_of_no_patient_or_lesion(birds):
    report = re.sub(r"<(script|pre)>.*?</\1>", "", birds.report().read_text(encoding="utf-8"), flags=re.DOTALL)
    assert "Cost to accuracy" in report
    assert MEDICAL.findall(birds.summary + report.replace("as a disease causes", "")) == []
    for name in ("data", "features", "results", "subgroups", "discover", "report"):
        page = Page(birds.path, name)
        labels = [widget.label for kind in ("checkbox", "selectbox", "button") for widget in page.app.get(kind)]
        assert MEDICAL.findall(" ".join([page.text, *labels]).replace(str(birds.path.parent), "")) == [], name
    birds.configure(modality="radiograph")
    assert "Cost to patients" in birds.report().read_text(encoding="utf-8")


def test_the_lesion_finder_is_offered_for_dermoscopy_alone(birds):
    def places():
        page = Page(birds.path, "features", features_tab="Define your own", new_feature_0_0="color")
        return page.widget("selectbox", "Where").options

    assert "Inside the mask" not in places()
    with pytest.raises(featureuse.InputError, match="needs masks"):
        birds.add_feature("yellow", scorer="color", where="inside")
    birds.configure(modality="dermoscopy")
    assert "Inside the mask" in places()
    assert birds.add_feature("yellow", scorer="color", where="inside") == "yellow"


def test_an_unknown_modality_is_refused_with_the_known_ones(birds):
    with pytest.raises(featureuse.InputError, match="Did you mean 'radiograph'"):
        birds.configure(modality="radiographs")


@pytest.mark.parametrize("name", ["ruler", "ink", "drain", "Tubes", "patches", "dicom_marker"])
def test_an_artefacts_column_is_both_unwanted_and_editable(name):
    feature = Feature(name=name)
    assert feature.proposed_role == "unwanted"
    assert [edit.name for edit in edits_of(feature, None)] == ["paste", "paint_out"]


def test_a_specialised_edit_is_offered_only_where_it_fits():
    tone = Feature(name="tone", scorer="ita")
    assert [edit.name for edit in edits_of(tone, MODALITIES["dermoscopy"])] == ["skin_tone"]
    assert edits_of(tone, MODALITIES["radiograph"]) == []


def test_malignancy_is_known_by_code_by_name_and_by_the_users_name():
    classes = ["bcc", "Basal cell carcinoma", "squamous_cell_carcinoma", "nevus", "non-melanoma", "not malignant"]
    titles = dict(zip(classes, classes, strict=True)) | {"7": "Melanoma"}
    assert joint_class(titles) == ("malignant", [*classes[:3], "7"])
    assert joint_class({"wren": "wren"}) is None


def test_a_study_proposes_its_malignant_classes_under_their_full_names(tmp_path):
    rng, classes = np.random.default_rng(0), ["basal cell carcinoma", "melanoma", "nevus"]
    scores = pd.DataFrame(rng.dirichlet(np.ones(3), 200), columns=classes)
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(scores.assign(dx=scores.idxmax(axis=1), noise=rng.random(200)), label="dx")
    study.add_model(name="net")
    study.add_feature("noise")
    assert "of malignant cases" in study.summary


def test_the_modality_is_recognised():
    names = {"mel nv": "dermoscopy", "isic_1 tbp_lv_A": "medical", "View Position": "radiograph"}
    assert {text: by_names(text.split(" ")).name for text in names} == names
    assert by_names(["species"]) is None
    assert [by_dicom(codes).name for codes in (["DMS"], ["CR", "DX"], ["MR"])] == [
        "dermoscopy",
        "radiograph",
        "medical",
    ]
    assert by_dicom([]) is None
