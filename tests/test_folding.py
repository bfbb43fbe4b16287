"""Tables with other than one row an image."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import featureuse
from featureuse import AuditWarning, InputError
from featureuse.data.folding import fold
from featureuse.data.images import read_mask
from featureuse.data.join import join
from featureuse.data.proposals import propose_ids
from featureuse.data.tables import Table
from pages import Page

FINDINGS = np.array(["Mass", "Nodule", "Edema"])


@pytest.fixture
def images():
    rng = np.random.default_rng(0)
    has = (rng.random((300, 1)) < 0.5) & (rng.random((300, 3)) < 0.7)
    return pd.DataFrame(
        {
            "image_id": [f"i{number}" for number in range(300)],
            "patient_id": [f"p{number // 3}" for number in range(300)],
            "finding": ["|".join(sorted(FINDINGS[row])) or "No finding" for row in has],
            "view": rng.choice(["AP", "PA"], 300),
            "Mass": 1 / (1 + np.exp(1.5 - 3 * has[:, 0] + rng.normal(size=300))),
        }
    )


def per_finding(images):
    return images.assign(finding=images["finding"].str.split("|")).explode("finding", ignore_index=True)


def joined(*frames):
    return join([Table(f"t{place}", frame) for place, frame in enumerate(frames)], propose_ids(frames))


@pytest.mark.parametrize("order", [1, -1])
def test_rows_per_box_and_finding_become_the_images(images, order):
    boxes = per_finding(images)[["image_id", "finding"]].loc[lambda rows: rows.index.repeat(2)]
    boxes = boxes.assign(x=np.random.default_rng(0).random(len(boxes))).reset_index(drop=True)
    found = joined(*[boxes, images.drop(columns="finding")][::order])
    pd.testing.assert_frame_equal(found.frame[images.columns], images, check_dtype=False)
    assert "folded into 300, one for each 'image_id'" in found.notes[0]
    with pytest.raises(InputError, match="'x' differs between the rows of one 'image_id'"):
        found.resolve("x")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", ["patient_id", "subject"])
def test_a_row_per_patient_goes_to_each_image(images, order, name):
    patients = pd.DataFrame({name: [f"p{number}" for number in range(101)], "age": np.arange(101) % 50})
    found = joined(*[images, patients][::order])
    assert found.ids.tolist() == images["image_id"].tolist()
    assert found.frame["age"].tolist() == (np.arange(300) // 3 % 50).tolist()
    assert "1 of its 101 rows have no sample" in found.notes[0]


@given(st.lists(st.integers(1, 4), min_size=1, max_size=20), st.randoms())
def test_copies_of_rows_fold_back_in_any_order(copies, random):
    table = pd.DataFrame({"id": [f"i{number:02d}" for number in range(len(copies))], "age": copies})
    rows = table.index.repeat(copies).tolist()
    random.shuffle(rows)
    back = fold(table.loc[rows].reset_index(drop=True), "id", "t").frame.sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(back, table)


def test_no_finding_gives_way_to_a_finding():
    readers = pd.DataFrame({"id": list("aabbcc"), "seen": ["No finding", "Mass", *["No finding"] * 4]})
    assert fold(readers, "id", "t").frame["seen"].tolist() == ["Mass", "No finding", "No finding"]


@pytest.mark.parametrize("group", [None, "image_id", "patient_id"])
def test_audit_counts_images_in_a_merged_table(images, group):
    asked = {"label": "finding", "predictions": "Mass", "features": "view", "group": group}
    with pytest.warns(AuditWarning) as heard:
        folded = featureuse.audit(per_finding(images), **asked)
        plain = featureuse.audit(images, **asked)
    assert "differ in 'finding', it has all of those findings" in str(heard[0].message)
    pd.testing.assert_frame_equal(folded.impact("Mass", "view"), plain.impact("Mass", "view"))


def test_a_score_per_class_gets_a_column_each(table, tmp_path):
    wide = table.rename(columns={"id": "image"}).assign(dx=np.where(table["dx"] == "mel", "mel", "nv"))
    long = pd.concat(
        [wide.assign(name="mel", score=wide["net:mel"]), wide.assign(name="nv", score=1 - wide["net:mel"])]
    ).drop(columns="net:mel")
    right = featureuse.audit(wide, label="dx", predictions="net:mel", features="used").verdicts["strength"].item()
    with pytest.warns(AuditWarning, match="Each 'name' has a column of its own"):
        found = featureuse.audit(long, label="dx", predictions="score", features="used").verdicts
    assert found["prediction"].tolist() == ["score:mel", "score:nv"]
    assert found["strength"].tolist() == pytest.approx([right, right])

    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(wide.drop(columns="net:mel"), label="dx")
    study.add_model(long[["image", "name", "score"]], name="net")
    study.add_feature("used")
    assert study.result.verdicts["strength"].tolist() == pytest.approx([right, right])
    assert "1,200 rows are folded into 600" in study.summary


def test_a_score_per_patient_goes_to_each_image(images, tmp_path):
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(images.drop(columns="Mass"), label="finding")
    study.add_model(scores := images.groupby("patient_id", as_index=False)["Mass"].max(), name="net")
    study.add_feature("view")
    assert study.samples["net:Mass"].tolist() == images[["patient_id"]].merge(scores)["Mass"].tolist()


def test_the_page_says_how_rows_were_folded_and_counts_findings(images, tmp_path):
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(per_finding(images), label="finding")
    text = Page(study.path, "data").text
    assert "are folded into 300" in text and "300 rows with 3 findings" in text


def test_task_numbers_are_not_taken_for_image_names():
    order = np.random.default_rng(0).permutation(50) + 1
    export = pd.DataFrame({"id": np.arange(1, 51), "image": [f"/upload/3/0a1b2c3d-{n}.jpg" for n in order], "n": order})
    scores = pd.DataFrame({"file": [f"{n}.jpg" for n in range(1, 51)], "score": np.arange(1, 51) / 100})
    frame = joined(export.assign(n=order / 100), scores).frame
    assert frame["n"].tolist() == frame["score"].tolist()
    assert "match by chance" in joined(export[["id"]], scores).notes[0]


def test_minus_one_among_grades_is_pointed_out(table):
    table["skin"] = np.resize([-1, 1, 2, 3, 4], len(table))
    with pytest.warns(AuditWarning, match="'skin' is -1 in 120 rows"):
        result = featureuse.audit(table, label="dx", predictions="net:mel", features=["skin", "used"])
    assert result.verdicts["note"].str.contains("not known").tolist() == [True, False]


def test_several_masks_of_an_image_are_one_region(tmp_path):
    left, right = np.zeros((2, 40, 40), bool)
    left[5:15, 5:15] = right[20:30, 20:35] = True
    for name, pixels in {
        "a": np.random.default_rng(0).integers(255, size=(40, 40), dtype="u1"),
        "a_mask": left,
        "a_mask_1": right,
    }.items():
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    found = featureuse.score(tmp_path, masks=tmp_path, features=["area"])
    assert found["area"].tolist() == pytest.approx([250 / 1600])
    assert "1 image has several masks" in " ".join(found.attrs["notes"])


@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_each_colour_of_a_mask_counts(tmp_path, mode):
    colours = np.uint8([[[0, 0, 0], [100, 0, 0], [0, 255, 0], [0, 0, 128]]])
    Image.fromarray(colours).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / "mask.png")
    assert read_mask(tmp_path / "mask.png").tolist() == [[False, True, True, True]]
