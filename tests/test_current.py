"""What is shown and what is written follow the study as it is now."""

import pandas as pd
import pytest

import featureuse
from featureuse import InputError
from featureuse.storage.jobs import Job
from pages import Page


@pytest.fixture
def scored(table, tmp_path):
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(table.assign(lesion_id=table.index // 2, age=table.index % 70), label="dx")
    study.add_model(name="net")
    study.add_feature("used")
    study.run()
    return study


def test_written_tables_are_current_or_absent(scored):
    file = scored.path / "results" / "verdicts.csv"
    for change in (lambda: scored.configure(filters=["age=..30"]), scored.undo):
        change()
        assert not list(file.parent.glob("*.csv"))
        scored.run()
        assert pd.read_csv(file)["n"].item() == scored.result.verdicts["n"].item()


def test_a_replaced_table_takes_its_group_with_it(scored, table):
    assert "Group: lesion_id" in repr(scored)
    scored.remove("files/tables/data.parquet")
    scored.add_data(table.assign(patient_id=table.index // 3))
    assert "Group: patient_id" in repr(scored)


def test_a_path_that_does_not_exist_is_not_saved(scored, tmp_path):
    before = repr(scored)
    with pytest.raises(InputError, match="There is nothing at"):
        scored.analyse("checkpoints", target="mel", folder=tmp_path / "nowhere")
    assert repr(scored) == before


def test_an_error_goes_with_the_settings_that_caused_it(scored):
    with pytest.raises(InputError), Job(scored.path).working(print):
        raise InputError("No label is chosen.")
    assert Page(scored.path, "results").app.error
    scored.configure(alpha=0.05)
    assert not Page(scored.path, "results").app.error


def test_experiments_stay_out_of_an_empty_study(tmp_path):
    study = featureuse.Study(tmp_path / "mine", create=True)
    assert Page(study.path, "experiments").widget("button", "Open a study for the experiments")


def test_the_same_scores_under_two_names_are_pointed_out(scored):
    scored.add_model(name="copy")
    assert "very same scores as 'net'" in scored.summary


def test_pages_name_no_flag(scored, table):
    scored.add_data(table.assign(dx=table["dx"].where(table.index % 2 == 0), lesion_id=table.index // 2))
    assert "say so under Data and models." in (text := Page(scored.path, "data").text) and "--" not in text


@pytest.mark.small_example
def test_undo_brings_back_an_attack_and_its_form(opened):
    first = opened.analyse("attack", model="fair", method="fgsm", images=2)
    opened.analyse("attack", model="fair", method="fgsm", images=3)
    page = Page(opened.path, "adversarial", model="fair", attack="fgsm")
    assert page.widget("number_input", "Images").value == 3
    page.click("Undo")
    assert page.widget("number_input", "Images").value == 2 and "of 2 correctly" in page.text
    (back,) = opened.analyses.values()
    assert back.each_image["id"].tolist() == first.each_image["id"].tolist()
    opened.run()
    (back,) = opened.analyses.values()
    assert back.folder == first.folder and len(pd.read_csv(back.folder / "images" / "each-image.csv")) == 2


@pytest.mark.small_example
def test_a_failed_download_can_be_tried_again(opened, monkeypatch):
    def offline(name):
        raise InputError("Check the internet connection.")

    monkeypatch.setattr("featureuse.models.backbone.backbone", offline)
    ids = [f"IMG_{number:04d}" for number in range(16)]
    opened.add_feature("mine", scorer="examples", positives=ids[:8], negatives=ids[8:16])
    with pytest.raises(InputError, match="internet"):
        opened.run()
    started = []
    monkeypatch.setattr(Job, "start", lambda job, *arguments: started.append(arguments[0]))
    Page(opened.path, "results").click("Try again")
    assert started == ["run"]
