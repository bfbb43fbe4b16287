"""Features that users define."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from featureuse import InputError
from featureuse._base.files import write_bytes
from featureuse._base.progress import silent
from featureuse.data.coco import Annotated
from featureuse.examples import birds
from featureuse.features.concepts import learn
from featureuse.features.formula import Parsed
from featureuse.runner.run import run
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Feature, Settings
from featureuse.study.changes.features import _ratings_file, mark_examples, put_feature, rate
from featureuse.study.previews import browsing_order, previews
from featureuse.study.snapshot import snapshot

PEOPLE = pd.DataFrame({"age": [30, 70, np.nan], "sex": ["male", "Female", None], "net:mel": [0.1, 0.5, 0.9]})
YELLOW = {"hue": [40, 70], "saturation": [50, 100], "value": [50, 100]}


@pytest.fixture
def flags(tmp_path):
    """Two blue images of 100 x 50, each with a yellow square of 20 x 20 at the top left. The mask is the left half."""
    pixels = np.full((50, 100, 3), (0, 0, 255), np.uint8)
    pixels[:20, :20] = (255, 255, 0)
    for folder, content in (("images", pixels), ("masks", np.tile(np.uint8(np.arange(100) < 50) * 255, (50, 1)))):
        (tmp_path / folder).mkdir()
        for name in "ab":
            Image.fromarray(content).save(tmp_path / folder / f"{name}.png")
    (tmp_path / "table.csv").write_text(
        "id,dx,p,left_eye_x,left_eye_y,beak_x,beak_y\na,x,0.1,5,10,15,10\nb,y,0.2,0,0,15,10\n", encoding="utf-8"
    )
    square = {"image_id": 1, "category_id": 7, "segmentation": [[60, 10, 80, 10, 80, 20, 60, 20]]}
    coco = {
        "images": [
            {"id": index, "file_name": f"{name}.png", "height": 50, "width": 100} for index, name in enumerate("ab", 1)
        ],
        "categories": [{"id": 7, "name": "kite"}],
        "annotations": [square],
    }
    (tmp_path / "coco.json").write_text(json.dumps(coco), encoding="utf-8")
    data = {"tables": [{"path": "table.csv", "id": "id"}], "label": ["dx"], "images": "images", "masks": "masks"}
    return StudyFolder.create(tmp_path, Settings(data=data, models=[{"name": "m", "scores": {"columns": {"x": "p"}}}]))


def values_of(study, scorer, **options):
    put_feature(study, Feature(name="own", scorer=scorer, options=options))
    return run(study, silent).state.table["own"]


@pytest.mark.parametrize(
    ("scorer", "options", "expected"),
    [
        ("color", YELLOW, [0.08, 0.08]),
        ("color", YELLOW | {"where": "inside"}, [0.16, 0.16]),
        ("color", YELLOW | {"where": "outside"}, [0, 0]),
        ("color", YELLOW | {"hue": [300, 61], "measure": "hue"}, [60, 60]),
        ("color", YELLOW | {"where": "between", "keypoints": ["eye", "beak"]}, [1, np.nan]),
        ("color", YELLOW | {"where": "around", "keypoints": ["beak"], "radius": 0.06}, [1, 1]),
        ("region", {"box": [0.5, 0, 1, 1], "measure": "hue"}, [240, 240]),
        ("region", {"box": [0, 0, 0.2, 0.4], "measure": "similarity", "color": "#ffff00"}, [1, 1]),
        ("region", {"folder": "masks", "measure": "area"}, [0.5, 0.5]),
        ("object", {"file": "coco.json", "category": "kite"}, [0.04, 0]),
        ("object", {"file": "coco.json", "category": "kite", "measure": "x"}, [0.7, np.nan]),
        ("object", {"file": "coco.json", "category": "kite", "measure": "side"}, ["right", np.nan]),
        ("object", {"file": "coco.json", "category": "kite", "measure": "angle"}, [np.degrees(np.arctan(0.5)), np.nan]),
    ],
)
def test_definitions_with_known_answers(flags, scorer, options, expected):
    assert values_of(flags, scorer, **options).to_list() == pytest.approx(expected, abs=1e-3, nan_ok=True)
    first, second = previews(snapshot(flags).dataset, flags.settings().features[0], [0, 1], 0)
    assert first.measured.value == pytest.approx(expected[0], abs=1e-3)
    assert second.picture.shape == (200, 400, 3)


def test_a_changed_part_mask_is_measured_again(flags):
    values_of(flags, "region", folder="masks", measure="area")
    Image.new("L", (100, 50)).save(flags.folder / "masks" / "b.png")
    assert snapshot(flags).pending_rows.tolist() == [False, True]
    assert run(flags, silent).state.table["own"].to_list() == [0.5, 0]


def test_a_wrong_definition_stops_only_itself(flags):
    put_feature(flags, Feature(name="loop", scorer="formula", options={"formula": "loop + 1"}))
    put_feature(flags, Feature(name="odd", scorer="color", options={"where": "around"}))
    put_feature(flags, Feature(name="out", scorer="rating", options={"file": "../x.json", "levels": ["a", "b"]}))
    assert values_of(flags, "formula", formula="p * 10").to_list() == [1, 2]
    errors = snapshot(flags).errors
    assert ["itself" in errors["loop"], "keypoint" in errors["odd"], "file" in errors["out"]] == [True] * 3


def test_run_lengths_of_crowds():
    expected = np.array([[0, 1, 0], [1, 1, 0]])
    for counts in ([1, 3, 2], "132"):
        assert (Annotated(2, 3, [{"counts": counts}]).mask() == expected).all()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("age / 10 - 2^2", [-1, 3, np.nan]),
        ('age > 60 and sex = "female"', [0, 1, np.nan]),
        ("where(`net:mel` >= 0.5, 1, -1) * missing(age)", [0, 0, 1]),
        ("log(age - 30)", [np.nan, np.log(40), np.nan]),
        ("20 < age < 40", [1, 0, np.nan]),
    ],
)
def test_formulas(text, expected):
    assert Parsed(text).values(PEOPLE).to_list() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "age.real",
        "[age]",
        "lambda: 1",
        "age +",
        "agee",
        "sex = 'mal'",
        "sex + 1",
        "-" * 900 + "1",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError):
        Parsed(text).values(PEOPLE)


@given(
    st.lists(
        st.sampled_from([*"()+-*/^<=,`'9. ", "age", "sex", "1e999", "min", "not ", " or ", "missing", "where"]),
        max_size=12,
    )
)
def test_any_text_gives_finite_values_or_a_message(words):
    try:
        assert not np.isinf(Parsed("".join(words)).values(PEOPLE)).any()
    except InputError as error:
        assert str(error)


@pytest.mark.small_example
def test_origin_passes_through_formulas(study):
    with study.editing() as settings:
        settings.data.masks = None
        settings.features = [
            Feature(name="ratio", scorer="formula", options={"formula": "area / age"}),
            Feature(name="area", scorer="area"),
            Feature(name="doubt", scorer="formula", options={"formula": "abs(`fair:nevus` - 0.5)"}),
        ]
    verdicts = run(study, silent).audit.verdicts.set_index(["prediction", "feature"])
    assert verdicts.loc["fair:nevus", "origin"].to_list() == ["estimated", "estimated", "derived from fair"]
    assert verdicts.loc["fair:nevus", "area"]["title"] == "Lesion area (estimated)"
    assert "by construction" in verdicts.loc["fair:nevus", "doubt"]["finding"]
    assert "by construction" not in verdicts.loc["shortcut:nevus", "doubt"]["finding"]


def test_ratings_of_a_balanced_sample_become_a_column(study):
    state = snapshot(study)
    sample = state.table.loc[browsing_order(state)[:100]]
    assert sample["diagnosis"].value_counts().to_list() == [50, 50]
    assert sample["lesion_id"].is_unique
    file = _ratings_file(study, "own", ["none", "some"])
    assert file != _ratings_file(study, "own", ["absent", "present"])
    released = dict(zip(sample["image_id"], np.where(sample["patch_share"] > 0, "some", "none"), strict=True))
    write_bytes(study.path(file), json.dumps(released).encode())
    assert values_of(study, "rating", file=file, levels=["none", "some"]).notna().sum() == 100
    rate(study, "own", {sample["image_id"].iloc[0]: "Cannot tell", sample["image_id"].iloc[1]: None})
    assert snapshot(study).table["own"].notna().sum() == 98
    cell = run(study, silent).audit.verdicts.set_index(["prediction", "feature"]).loc["shortcut:nevus", "own"]
    assert (cell["kind"], cell["verdict"], cell["direction"]) == ("ordinal", "used", "positive")


def test_a_concept_is_learned_from_a_few_examples_which_stay_out_of_its_test(study, backbone):
    table = snapshot(study).table
    patched = table["patch_share"] > 0
    marked = pd.concat([table[side].drop_duplicates("lesion_id").head(8) for side in (patched, ~patched)])
    put_feature(study, Feature(name="own", scorer="examples"))
    assert "Mark at least 4" in run(study, silent).state.errors["own"]
    mark_examples(study, "own", {row.image_id: row.patch_share > 0 for row in marked.itertuples()})
    assert not snapshot(study).pending
    values = run(study, silent).state.table["own"]
    assert values.isna().equals(table["lesion_id"].isin(marked["lesion_id"]))
    assert ((values > 0.5) == patched)[values.notna()].mean() > 0.9


def test_a_concept_without_signal_is_called_poor():
    rng = np.random.default_rng(0)
    # Both images of a group look the same, so a fold that split a group would recognise its other half.
    embeddings, groups = rng.normal(size=(40, 200)).repeat(2, axis=0), pd.Series(np.arange(80) // 2)
    positive = (groups % 2 == 0).to_numpy()
    assert "poor" in learn(embeddings, positive, ~positive, groups).summary()
    assert not learn(embeddings + positive[:, None], positive, ~positive, groups).poor


@pytest.mark.slow
def test_an_entry_point_adds_a_scorer(lesions):
    (lesions / "mine.py").write_text("def width(image):\n    return image.shape[1]\n", encoding="utf-8")
    info = lesions / "mine-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n", encoding="utf-8")
    (info / "entry_points.txt").write_text("[featureuse.scorers]\nwidth = mine:width\n", encoding="utf-8")
    command = [sys.executable, "-m", "featureuse", "score", lesions / "images", "--feature", "width"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(lesions)}, text=True)
    assert output.splitlines()[:2] == ["id,width", "000,96.0"]


@pytest.mark.slow
def test_the_birds_example_finds_who_looks_at_the_lores(cli, tmp_path, seed):
    assert cli("run", birds.build(tmp_path / "birds", silent, seed).folder)[0] == 0
    verdicts = pd.read_csv(tmp_path / "birds" / "results" / "verdicts.csv").query("feature == 'yellow lores'")
    strength = verdicts.groupby("model")["strength"].max()
    assert strength["field-guide"] > 0.5 > 0.2 > strength["throat-only"]
