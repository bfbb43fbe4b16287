"""The dashboard, as a person uses it."""

import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

from browsing import Dashboard, dashboard, needs_chromium, server
from featureuse.storage import library
from featureuse.storage.jobs import Job
from featureuse.study.snapshot import snapshot

pytestmark = [needs_chromium, pytest.mark.slow]


def test_the_shipped_example_opens_on_its_answer_and_exposes_only_the_shortcut(example):
    """The only test that trains the example's networks."""
    with server(library.home()) as (address, _), dashboard(address, 1280, 800) as user:
        user.click("Run the example")
        user.sees("What does it rely on?")
        for answer in ("melanoma cases with a coloured patch", "follows mostly patch share", "Run the stress test"):
            expect(user.page.get_by_text(re.compile(answer)).first).to_be_in_viewport()
        shipped = library.recent()[0].folder
        verdicts, samples = (pd.read_csv(shipped / "results" / f"{name}.csv") for name in ("verdicts", "samples"))
        user.click("Set the criteria")
        user.tick("At a sensitivity of")  # the form stays open
        for label, floor in {"Cases found": "80", "Others cleared": "70"}.items():
            user.page.get_by_role("spinbutton", name=label).fill(floor)
            user.page.keyboard.press("Enter")
            user.settle()
        user.click("Use this decision")
        user.sees("fitted once, for a sensitivity of 90%")
        user.page.reload()
        user.sees("shortcut: not met")
        user.click("Open a cell by name", "link")
        user.page.go_back()  # one step, however many choices the address keeps
        user.sees("shortcut: not met")

    verdicts = verdicts.set_index(["prediction", "feature"])
    shortcut, fair = (verdicts.loc[f"{model}:nevus", "patch_share"] for model in ("shortcut", "fair"))
    assert (shortcut["verdict"], shortcut["direction"]) == ("used", "positive")
    assert shortcut["correlation"] > 0.6 > 3 * abs(fair["correlation"])
    assert verdicts.loc["fair:nevus", "border"]["verdict"] == "used"
    assert set(verdicts.query("feature in ['age', 'sex', 'noise']")["verdict"]) == {"no evidence"}

    # The manual is written for this study, and tested on the constructed one.
    assert list(samples) == list(pd.read_csv(example / "results" / "samples.csv"))
    assert {path.name for path in (shipped / "files").iterdir()} == {
        path.name for path in (example / "files").iterdir()
    }


def test_from_files_to_a_downloaded_matrix(example, tmp_path):
    files = example / "files"
    metadata = pd.read_csv(files / "metadata.csv")
    splits = pd.DataFrame({"file": metadata["image_id"] + ".jpg", "split": "test", "diagnosis": metadata["diagnosis"]})
    splits.loc[:49, "split"], splits.loc[:2, "diagnosis"] = "train", "other"
    splits[:-5].to_csv(tmp_path / "splits.csv", sep=";", index=False)
    measured = pd.read_csv(example / "results" / "samples.csv")
    regularity = measured["border"].rank(pct=True)  # the closed model is this rule
    scores = {"picture": measured["image_id"], "p_melanoma": 1 - regularity, "p_nevus": regularity}
    pd.DataFrame(scores).to_csv(tmp_path / "closed.csv", index=False)

    with server(tmp_path / "home") as (address, _), dashboard(address) as user:
        user.type("Name of the study", "Walk")

        # 1. Data
        user.sees("1. Tables")
        user.type("Table (CSV", files / "metadata.csv")
        user.tick("Add another table")
        user.page.locator("input[type=file]").first.set_input_files(tmp_path / "splits.csv")
        user.sees("The tables disagree on 'diagnosis' in 3 rows")
        user.page.get_by_test_id("stRadio").get_by_text("metadata").click()
        user.sees("5 not in splits")
        user.type("Image folder", files / "images")
        user.type("Mask folder", files / "absent")
        user.sees("There is no folder of masks")
        user.type("Mask folder", files / "masks")

        # 2. Models: a network whose classes are given in the wrong order, and a table of scores
        user.type("Weights file", files / "shortcut.safetensors")
        user.type("Input size", "48")
        user.type("Class names", "nevus, melanoma")
        user.click("Add this model")
        user.sees("Say which rows the model was trained on")
        user.tick("The rows that a column marks")
        user.click("Add this model")
        expect(user.page.get_by_role("button", name="Cancel")).to_be_visible()
        user.page.reload()
        user.sees("The class order looks wrong")
        user.click("Use that order")
        expect(user.page.get_by_text("The class order looks wrong")).to_have_count(0)
        user.tick("Add another model")
        user.tick("A table of its scores")
        user.type("Table of scores", tmp_path / "closed.csv")
        user.tick("I don't know")
        user.click("Add this model")
        expect(user.page.get_by_text("Balanced accuracy")).to_have_count(2)

        # 3. Features, and 4. the matrix
        user.click("Next: choose features")
        for feature in ("patch_share", "Border regularity", "Random number"):
            user.tick(feature)
        user.click("Run the tests")
        user.sees("The evidence")
        user.sees("It is unknown which rows 'closed' was trained on")

        # 5. Downloads
        verdicts = user.download("Download the results").set_index(["prediction", "feature"])
        samples = user.download("Download each sample's values")

        # 6. A cell: the fourth score against the second feature
        user.click_cell(1 * 4 + 3)
        user.sees(re.compile("Used.*closed.*border", re.IGNORECASE))
        user.sees("Each test.")
        user.click("Images", "tab")
        expect(user.page.get_by_role("tabpanel").locator("img")).to_have_count(12)
        assert all(url.startswith((address, "data:", "blob:")) for url in user.requests)

    patch = verdicts.loc["shortcut:nevus", "patch_share"]
    assert (patch["verdict"], patch["direction"], patch["n"]) == ("used", "positive", len(metadata) - 50)
    assert patch["groups"] < patch["n"]
    assert verdicts.loc["closed:nevus", "noise"]["verdict"] == "no evidence"
    assert len(samples) == len(metadata)
    assert samples["border"].between(0, 1).all()


def test_looking_closer_at_a_reopened_study(study, tmp_path):
    library.remember(study)
    with server(library.home()) as (address, _), dashboard(address) as user:
        user.click("Example: skin lesions")
        user.sees("What does it rely on?")
        user.click("Open a cell by name", "link")
        user.click("Impact", "tab")
        user.sees("Who pays for it")
        user.click("All results", "link")
        user.tick("Compare with a plain test")
        user.sees("Without conditioning on the label")

        user.tick("Is it this feature, or one that moves with it?")
        user.click("Adjust for Border regularity")

        user.tick("Test only some rows")
        user.select("Filter on", "Sex")
        user.select("Keep the rows with", "female")
        user.click("Apply the filter")
        user.sees("3 variants of the analysis")
        user.sees("Without the filter")

        user.tick("Advanced")
        user.click("Use the dissertation's protocol")
        user.sees("A mark per test")
        assert "✓" in user.matrix.text_content()
        user.click("Use the default")

        user.tick("Check the false-alarm rate")
        user.tick("Check with random features")
        user.sees("The check passed")
        user.click("Open a cell by name", "link")
        user.click("What a verdict does and does not say", "link")
        user.sees("The three verdicts")
    assert study.settings().audit.filters[0].values == ["female"]
    assert study.settings().audit.adjust_for == ["border"]


def test_a_job_can_be_cancelled_and_text_stays_text(study, tmp_path):
    name = "![x](http://localhost:1/x.png) :red[<b>bold</b>] $a$"
    path = study.folder / "files" / "metadata.csv"
    pd.read_csv(path).rename(columns={"patch_share": name}).to_csv(path, index=False)
    with study.editing() as settings:
        settings.features[0].name = name
    library.remember(study)
    with server(library.home()) as (address, _), dashboard(f"{address}/results") as user:
        user.sees("What does it rely on?")
        assert name in user.page.get_by_test_id("stMain").inner_text().replace("\u2060", "")
        assert all(url.startswith((address, "data:", "blob:")) for url in user.requests)
        shutil.rmtree(study.folder / "cache")
        user.page.reload()
        user.click("Run the tests")
        user.click("Cancel")
        user.sees("Cancelled. What was finished is kept.")


def test_defining_features_by_pointing_and_clicking(study):
    library.remember(study)
    with server(library.home()) as (address, _), dashboard(f"{address}/features") as user:
        user.click("All")
        user.click("Define your own", "tab")
        user.click("A colour", "radio")
        user.type("Name of the feature", "skin")
        user.drag("Click the colour", (0.5, 0.05), (0.5, 0.05))
        user.click("Save the feature")

        user.click("A region", "radio")
        user.type("Name of the feature", "corner")
        user.drag("Drag a box", (0.7, 0.6), (0.95, 0.9))
        user.click("Save the feature")

        user.click("A formula", "radio")
        user.type("Name of the feature", "old")
        user.type("Formula", "agee > 60")
        user.sees("Did you mean 'age'?")
        user.type("Formula", "age > 60")
        user.click("Save the feature")

        user.click("By eye", "radio")
        user.type("Name of the feature", "blotchy")
        user.click("Start")
        user.click("much", "radio")
        user.sees("1 of ")

        user.click("See what was measured", "tab")
        user.select("Feature", "skin")
        user.click("Measure all images")
        user.sees("From the lowest value to the highest")
        assert all(url.startswith((address, "data:", "blob:")) for url in user.requests)
    features = {one.name: one for one in study.settings().features}
    assert {"hue_variance", "color_volume", "old", "blotchy"} < set(features)
    assert features["corner"].options["box"] == pytest.approx([0.7, 0.6, 0.95, 0.9], abs=0.011)
    assert 0.5 < snapshot(study).table["skin"].median() < 0.95


def test_an_uploaded_data_set_and_a_model_that_needs_trust(example, tmp_path):
    metadata = pd.read_csv(example / "files" / "metadata.csv").head(60)
    for name, label in zip(metadata["image_id"], metadata["diagnosis"], strict=True):
        (tmp_path / "set" / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(example / "files" / "images" / f"{name}.jpg", tmp_path / "set" / label)
    code = "import timm\ndef build():\n    return timm.create_model('test_resnet', num_classes=2)\n"
    (tmp_path / "net.py").write_text(code, encoding="utf-8")
    with server(library.home()) as (address, _), dashboard(address) as user:
        user.type("Name of the study", "Own")
        user.page.get_by_role("button", name="Upload", exact=False).last.click()
        user.page.get_by_role("dialog").locator("input[type=file]").set_input_files(tmp_path / "set")
        user.click("Use these 60 files")
        user.sees("Recognised as: A folder per class")
        user.type("Weights file", example / "files" / "fair.safetensors")
        user.sees("The weights fit timm:")
        user.select("Architecture", "(my own Python file)")
        user.type("File whose build()", tmp_path / "net.py")
        user.click("I trust this file")
        user.type("Input size", "48")
        user.tick("None of these rows")
        user.click("Add this model")
        user.sees("Balanced accuracy")
    assert snapshot(library.recent()[0]).performance["fair"].auc > 0.8


def test_two_tabs_and_a_killed_server_lose_nothing(study):
    library.remember(study)
    shutil.rmtree(study.folder / "cache")
    with server(library.home()) as (address, _), dashboard(f"{address}/data") as first:
        second = Dashboard(first.page.context.browser.new_page())
        second.page.goto(f"{address}/features")
        second.settle()
        first.tick("Edit a column")
        first.select("Column to edit", "age")
        first.type("Start a new bin at", "40 60")
        first.sees("40 to under 60")
        first.click("Save the column")
        second.tick("Brightness")
        second.click("Run the tests")
        second.sees("The results will appear here")
        # A worker that is killed before it has started is waited for, for a minute.
        while Job(study.folder).status().state == "starting":
            second.page.wait_for_timeout(100)
    # Leaving the block killed the server and its worker.
    with server(library.home()) as (address, _), dashboard(f"{address}/results") as user:
        user.click("Resume")
        user.sees("What does it rely on?")
    assert study.settings().data.columns["age"].bins == [40, 60]
    assert study.settings().features[-1].scorer == "brightness"


def test_from_a_cluster_to_a_verdict(study, backbone):
    library.remember(study)
    with server(library.home()) as (address, _), dashboard(f"{address}/discover") as user:
        user.select("Model", "shortcut")
        user.click("Inside the model", "tab")
        user.select("Class", "nevus")
        user.sees("follows mostly patch share")
        user.click("Clusters", "radio")
        user.click("Find clusters")
        user.sees("Cluster 2: ")
        clusters = pd.read_csv(next(study.folder.glob("results/analyses/spray-*/clusters.csv")))
        patched = pd.read_csv(study.folder / "files" / "metadata.csv").query("patch_share > 0")["image_id"]
        of_patches = clusters["id"].isin(patched).groupby(clusters["cluster"], sort=False).mean().argmax()
        user.page.get_by_role("button", name="Test it as a feature").nth(int(of_patches)).click()
        user.settle()
        user.click("Correct it with a few ticks")
        user.sees("It is found in")
        user.click("Run the tests")
        user.sees("The evidence")
        verdicts = user.download("Download the results")
    feature = study.settings().features[-1]
    cell = verdicts.set_index(["prediction", "feature"]).loc["shortcut:nevus", feature.name]
    assert (cell["verdict"], cell["direction"]) == ("used", "positive")
    assert not verdicts.set_index(["prediction", "feature"]).loc["fair:nevus", feature.name]["strength"] > 0.2
    assert cell["missing"] > len(feature.options["positives"] + feature.options["negatives"])
