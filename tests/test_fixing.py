"""Confirm and Fix, counted in diagnoses."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import constructed
import featureuse
from featureuse.analyses.fixing.comparison import evidence_of
from featureuse.evaluation.stopping import look
from featureuse.explain import edits
from featureuse.explain.effects import mean_change
from featureuse.features.recipe import Recipe
from featureuse.features.sample import Sample
from featureuse.features.scorers import SCORERS
from featureuse.models.described import loading_lines
from featureuse.storage.folder import StudyFolder
from featureuse.training import trainer
from featureuse.usage.gate import BELOW
from featureuse.usage.gate import BEYOND as BEYOND_TOLERANCE

pytestmark = pytest.mark.filterwarnings("ignore::featureuse.AuditWarning")
PATCH = {"target": "nevus", "feature": "patch_share"}


@pytest.mark.parametrize(
    "edit", [edit for edit in edits.EDITS.values() if getattr(edit, "graded", False)], ids=lambda edit: edit.name
)
def test_an_edit_moves_the_feature_that_it_is_offered_for(edit, lesions):
    sample = Sample("000", str(lesions / "images" / "000.png"), str(lesions / "masks" / "000_segmentation.png"))
    edited = [sample.edited(edit.load()(sample, strength)) for strength in edit.strengths]
    for scorer in edit.moves[:1]:
        assert (np.diff([Recipe.checked(SCORERS[scorer], {}, True).measure(one, None) for one in edited]) > 0).all()
    assert not edit.gauge or (np.diff([edit.gauge(one) for one in edited]) > 0).all()
    assert all((one.image != sample.image).any() and one.image.shape == sample.image.shape for one in edited)


def test_a_harmless_edit_has_the_same_size_and_none_of_the_patch():
    image = np.random.default_rng(0).integers(100, 150, (60, 80, 3), np.uint8)
    place = np.zeros((60, 80), np.uint8)
    place[:20, :20] = 1
    pasted = edits.transplant(image, edits.Donor(np.full_like(image, 255), place, None))
    control = edits.harmless(image, pasted)
    assert (pasted[:20, :20] == 255).all()
    changed = (control != image).any(axis=2)
    assert changed[:20, :20].all() and not changed[23:].any() and not changed[:, 23:].any()  # but for a soft rim
    assert control.max() < 150


def test_painting_out_fills_the_place_from_its_surroundings_and_leaves_the_rest():
    skin = np.random.default_rng(0).integers(120, 130, (60, 80, 3), np.uint8)
    patched, place = skin.copy(), np.zeros((60, 80), np.uint8)
    patched[10:30, 10:30], place[11:29, 11:29] = 255, 1  # the mask misses the patch's rim
    patched[10:30:19, 10:30:19] = skin[10:30:19, 10:30:19]
    painted = edits.painted_out(patched, place)
    assert 110 < painted.min() <= painted.max() < 140
    assert (painted[32:] == skin[32:]).all() and (painted[:, 32:] == skin[:, 32:]).all()


def test_an_interval_stays_within_what_is_possible():
    assert mean_change(pd.Series([0.1, 0.9]), pd.Series([0, 1]), 1)["high"] == 1


def strengths(before, after, gate="undecided", error=0.1):
    values = np.array([before, after])
    ends = {"strength_low": values - error, "strength_high": values + error}
    return pd.DataFrame({"Model": ["Before", "After"], "class": "nevus", "gate": [BEYOND_TOLERANCE, gate], **ends})


def losses(before, after, images):
    """The effects of an edit that makes each model miss these shares of the cases."""
    rows = []
    for side, share in {"Before": before, "After": after}.items():
        kept = np.arange(images) >= share * images
        found = look(np.ones(images, bool), kept, np.arange(images), 0.05, part=1, checks=2)
        rows.append(
            {"Model": side, "edit": "patch", "how": "paste", "strength": 1, "measure": "sensitivity", **vars(found)}
        )
    return pd.DataFrame(rows)


@pytest.mark.parametrize(
    ("before", "after", "images", "unedited", "outcome"),
    [
        (0.6, 0.01, 300, "within", "fixed"),
        (0.6, 0.01, 300, "undecided", "partly fixed"),
        (0.6, 0.01, 300, "beyond", "not fixed"),
        (0.6, 0, 30, "within", "partly fixed"),
        (0.6, 0.15, 300, "within", "partly fixed"),
        (0.6, 0.55, 300, "within", "not fixed"),
        (0.3, 0.4, 40, "within", "not fixed"),
        (0.3, 0.1, 10, "within", "undecided"),
    ],
)
def test_fixed_needs_evidence_of_both_a_small_effect_and_no_loss(before, after, images, unedited, outcome):
    assert evidence_of(strengths(0.7, 0.1), losses(before, after, images), unedited).outcome == outcome


def test_real_images_that_still_show_the_shortcut_outweigh_our_own_edit():
    real = strengths(0.7, 0.4, BEYOND_TOLERANCE)
    assert evidence_of(real, losses(0.6, 0, 300), "within").outcome == "partly fixed"


@pytest.mark.parametrize(
    ("before", "after", "gate", "outcome"),
    [
        (0.7, 0.02, BELOW, "fixed"),
        (0.7, 0.3, BEYOND_TOLERANCE, "partly fixed"),
        (0.3, 0.35, "undecided", "undecided"),
        (0.5, 0.8, BEYOND_TOLERANCE, "not fixed"),
    ],
)
def test_where_no_edit_moves_the_feature_the_outcome_goes_by_the_gate(before, after, gate, outcome):
    assert evidence_of(strengths(before, after, gate), pd.DataFrame(), "within").outcome == outcome


@pytest.mark.parametrize(("reliance_left", "outcome"), [(0, "fixed"), (0.2, "partly fixed"), (1, "not fixed")])
def test_the_outcome_follows_how_much_of_the_shortcut_is_left(study, opened, reliance_left, outcome):
    constructed.save_network(reliance_left * constructed.PATCH_WEIGHT, study.folder / "files" / "new.safetensors")
    with study.editing() as settings:
        new = settings.models[1].model_copy(deep=True, update={"name": "new", "derived_from": "shortcut"})
        new.network.weights = "files/new.safetensors"
        settings.models, settings.features = [settings.models[1], new], settings.features[:1]
        settings.use.margin = 0.15  # the example has too few cases for less
    judged = opened.analyse("comparison", model="new", **PATCH)
    assert judged.outcome == outcome
    painted = judged.effects.query("Model == 'Before' and how == 'paint_out' and measure == 'sensitivity'").iloc[0]
    assert painted["change"] > 0.5 and painted["evidence"] == "beyond"  # a gain, which the real patch had cost


def test_painting_patches_out_gives_the_shortcut_its_melanomas_back(opened):
    shortcut, fair = (
        opened.analyse("intervention", model=name, edit="paint_out", images=30, **PATCH)
        for name in ("shortcut", "fair")
    )
    patched = opened.samples.query("patch_share > 0")["image_id"]
    assert shortcut.each_image["id"].nunique() == 30 and shortcut.each_image["id"].isin(patched).all()
    assert shortcut.feature_after < shortcut.feature_before / 10
    assert shortcut.flips.iloc[0][["label", "before", "after"]].to_list() == ["melanoma", "nevus", "melanoma"]
    assert shortcut.flips_by_label.set_index("label").loc["melanoma", "flipped"] > 0.6
    assert fair.flips_by_label["flipped"].max() < 0.1


def test_confirm_counts_flips_beside_a_harmless_edit(opened):
    shortcut, fair = (
        opened.analyse("intervention", model=name, edit="paste", **PATCH) for name in ("shortcut", "fair")
    )
    labels = shortcut.flips_by_label.set_index("label")
    assert labels["images"].to_list() == [50, 50]
    assert labels.loc["melanoma", "flipped"] > 0.4 > 2 * labels.loc["melanoma", "harmless"]
    assert shortcut.feature_after > shortcut.feature_before + 0.01
    assert "went from melanoma to nevus" in repr(shortcut)
    assert fair.flips_by_label["flipped"].mean() < 0.1


@pytest.mark.small_example
def test_strengths_follow_the_features_range_and_an_idle_edit_is_said(opened):
    opened.add_feature("brightness")
    asked = {"model": "fair", "target": "nevus", "feature": "brightness", "images": 20}
    found = opened.analyse("intervention", edit="brightness", **asked)
    low, usual, high = opened.samples["brightness"].quantile([0.05, 0.5, 0.95])
    strengths = found.change_by_strength["strength"]
    assert [strengths.min(), strengths.max()] == pytest.approx(
        [100 * (end / usual - 1) for end in (low, high)], rel=0.3
    )
    assert not found.warnings
    assert "hardly changed" in opened.analyse("intervention", edit="sharpness", **asked).warnings[0]


@pytest.mark.slow
def test_pairs_fix_the_shortcut_and_the_weights_describe_themselves(opened, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened.configure(margin=0.4)  # the test rows hold few cases
    asked = "--model", "shortcut", "--feature", "patch_share", "--epochs", 2, "--rate", 1e-3
    code, out, error = cli("debias", opened.path, *asked, "--out", "new.safetensors")
    assert code == 0, error
    title, judged = next(pair for pair in opened.analyses.items() if pair[0].startswith("Before and after"))
    before, after = judged.flips["edit"]
    assert after < before / 3 and judged.outcome == "fixed" and "Fixed, judged on" in out

    opened.analyse("intervention", model="shortcut", edit="paste", images=20, **PATCH)
    first_page = opened.report().read_text(encoding="utf-8").partition("cells are used")[0]
    assert "Editing patch share. The edit changes" in first_page
    assert "Fixed, judged on" in first_page

    model, images = StudyFolder(opened.path).settings().models[-1], opened.path / "files" / "images"
    scores = featureuse.predict("new.safetensors", images)
    ours = opened.samples[model.columns].dropna()
    np.testing.assert_allclose(scores.loc[ours.index, model.classes], ours, atol=1e-4)
    exec(loading_lines(model.network, model.classes, "new.safetensors"), loaded := {})
    assert loaded["model"](torch.zeros(1, 3, 48, 48)).shape == (1, 2)

    opened.configure(filters=["sex=female"], adjust_for="patch_share")
    opened.run()
    filtered = opened.analyses[title]
    assert len(filtered.decisions) == filtered.sensitivity["images"].sum() < len(judged.decisions)
    assert "nan" not in repr(filtered).split()
    opened.undo()
    assert opened.analyses[title].decisions.equals(judged.decisions)


def nevus_shares_in_training_on_pairs(opened, monkeypatch, leave_out):
    """Among the training images, and among those that are drawn. Nothing is learnt."""
    path = opened.path / "files" / "metadata.csv"
    pd.read_csv(path).query(f"not ({leave_out})").to_csv(path, index=False)
    train, offered, drawn = trainer.train, [], []

    def count_draws(network, examples, schedule, **options):
        def losses(_, rows):
            drawn.extend(examples.classes[rows])
            return torch.zeros((), requires_grad=True), torch.zeros(())

        offered.extend(examples.classes)
        return train(network, replace(examples, losses=losses), schedule, **options)

    monkeypatch.setattr(trainer, "train", count_draws)
    opened.analyse("debias", model="shortcut", epochs=2, **PATCH)
    return np.mean(offered), np.mean(drawn)


def test_where_the_original_network_teaches_every_image_is_drawn_equally_often(opened, monkeypatch):
    offered, drawn = nevus_shares_in_training_on_pairs(opened, monkeypatch, "diagnosis == 'nevus' and index > 80")
    assert offered < 0.35 and drawn == pytest.approx(offered, abs=0.04)


def test_where_the_labels_teach_every_class_is_drawn_equally_often(opened, monkeypatch):
    offered, drawn = nevus_shares_in_training_on_pairs(opened, monkeypatch, "diagnosis == 'nevus' and patch_share == 0")
    assert offered < 0.4 and drawn == pytest.approx(0.5, abs=0.04)


@pytest.mark.slow
def test_a_model_with_several_findings_is_fixed_too(opened):
    opened.add_model(opened.path / "files" / "shortcut.safetensors", name="findings", size=48, activation="sigmoid")
    opened.add_model(opened.analyse("debias", model="findings", weights=[16], epochs=3, **PATCH).models[0], name="new")
    reliance = opened.analyse("comparison", model="new", **PATCH).reliance.query("`class` == 'nevus'")["strength"]
    assert reliance.iloc[1] < reliance.iloc[0] / 1.5


def test_a_concepts_images_stay_out_of_the_audit_of_the_model_without_it(opened):
    found = opened.analyse("drsa", model="shortcut", target="nevus", concepts=2)
    name = opened.add_model(found.models[0])
    opened.run()
    tested = opened.samples.dropna(subset=f"{name}:nevus")
    assert not set(tested["image_id"]) & set(found.concept_relevance["id"])
    assert (tested["diagnosis"] == "nevus").sum() > 50
