"""Edits know what depends on them, can be undone, and leave a study that opens."""

import shutil
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import featureuse
from featureuse import InputError
from featureuse.features.formula import Parsed, renamed
from featureuse.storage import copies, library
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Feature
from featureuse.study import dependencies
from featureuse.study.changes.features import put_feature, remove_features, tick_features
from featureuse.study.changes.locating import locate
from featureuse.study.changes.models import put_model
from featureuse.study.snapshot import snapshot
from pages import Page

pytestmark = pytest.mark.filterwarnings("ignore::featureuse.AuditWarning")


def write_tables(folder):
    rng, ids = np.random.default_rng(0), [f"r{number}" for number in range(120)]
    dx, age = rng.choice(["mel", "nv"], 120), rng.normal(55, 15, 120).round(1)
    score = 1 / (1 + np.exp(-2.0 * (dx == "mel") - (age - 55) / 15 - rng.normal(size=120)))
    columns = {
        "main": {"dx": dx, "mel": score},
        "demo": {"age": age, "sex": rng.choice(["female", "male"], 120)},
        "other": {"age": age + 1, "size": rng.normal(size=120)},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, own in columns.items():
        pd.DataFrame({"id": ids, **own}).to_csv(folder / f"{name}.csv", index=False)


def small_study(folder):
    write_tables(folder / "tables")
    study = featureuse.Study(folder / "study", create=True)
    study.add_data(folder / "tables" / "main.csv", label="dx")
    study.add_data(folder / "tables" / "demo.csv")
    study.add_model(name="net", columns=["mel"], trained_on="none")
    study.add_feature("age")
    return study


@pytest.fixture
def small(tmp_path):
    return small_study(tmp_path)


def outcome(study):
    with suppress(InputError):  # a part may be waiting
        study.run()
    try:
        return study.result.verdicts[["prediction", "feature", "verdict", "n", "p_value"]].to_csv()
    except InputError:
        return None


TABLES, NAMES = st.sampled_from(["main", "demo", "other"]), st.sampled_from(["age", "sex", "size", "old", "twice"])


class Editing(RuleBasedStateMachine):
    @initialize()
    def start(self):
        self.root = Path(tempfile.mkdtemp())
        self.study = small_study(self.root)
        self.folder, self.earlier = StudyFolder(self.study.path), []

    def teardown(self):
        shutil.rmtree(getattr(self, "root", ""), ignore_errors=True)

    def edit(self, change):
        before = self.state()
        try:
            change()
        except InputError:
            assert self.state() == before
        if self.state() != before:
            self.earlier.append(before)

    def state(self):
        """The settings, and the values in every table that they name."""
        saved = self.folder.settings()
        return saved, [self.folder.path(table.path).read_bytes() for table in saved.tables]

    @rule(name=st.sampled_from(["kept", "kept+"]), seed=st.integers(0, 2), as_model=st.booleans(), typo=st.booleans())
    def in_memory(self, name, seed, as_model, typo):
        frame = pd.DataFrame({"id": [f"r{row}" for row in range(120)], "nv": np.random.default_rng(seed).random(120)})
        others = {model.name: model.scores.table for model in self.folder.settings().models if model.name != name}
        values = {table.path: self.folder.path(table.path).read_bytes() for table in others.values() if table}
        if as_model:
            self.edit(lambda: self.study.add_model(frame, name=name, columns=["typo" if typo else "nv"]))
        else:
            self.edit(lambda: self.study.add_data(frame, name=name, id="typo" if typo else "id"))
        assert {path: self.folder.path(path).read_bytes() for path in values} == values

    @rule(name=TABLES, add=st.booleans())
    def table(self, name, add):
        path = self.root / "tables" / f"{name}.csv"
        self.edit(lambda: self.study.add_data(path) if add else self.study.remove(self.folder.stored(path)))

    @rule(name=NAMES, formula=st.sampled_from([None, "age > 60", "2 * old", "`net:mel` * size", "twice + 1"]))
    def feature(self, name, formula):
        self.edit(
            lambda: self.study.add_feature(name, **({"scorer": "formula", "formula": formula} if formula else {}))
        )

    @rule(name=st.one_of(NAMES, st.just("net")))
    def remove(self, name):
        self.edit(lambda: self.study.remove(name))

    @rule(name=st.sampled_from(["net", "second"]))
    def model(self, name):
        self.edit(lambda: self.study.add_model(name=name, columns=["mel"]))

    @rule(old=NAMES, new=NAMES)
    def rename(self, old, new):
        for feature in (one for one in self.folder.settings().features if one.name == old and one.scorer):
            renamed = feature.model_copy(update={"name": new})
            self.edit(lambda renamed=renamed: put_feature(self.folder, renamed, old))

    @rule(
        values=st.one_of(
            st.fixed_dictionaries({"adjust_for": st.lists(NAMES, max_size=1)}),
            st.fixed_dictionaries({"filters": st.sampled_from([[], ["sex=male"], ["old=0..0"]])}),
            st.fixed_dictionaries({"label": st.sampled_from(["dx", "sex"]), "alpha": st.sampled_from([0.05, 2])}),
        )
    )
    def configure(self, values):
        self.edit(lambda: self.study.configure(**values))

    @precondition(lambda self: self.earlier)
    @rule()
    def undo(self):
        self.study.undo()
        assert self.state() == self.earlier.pop()

    @rule()
    def equals_a_fresh_study(self):
        fresh = Path(tempfile.mkdtemp(dir=self.root))
        shutil.copy(self.study.path / "study.toml", fresh)
        if (self.study.path / "files").exists():
            shutil.copytree(self.study.path / "files", fresh / "files")
        assert outcome(self.study) == outcome(featureuse.Study(fresh))

    @invariant()
    def opens(self):
        assert "Features:" in repr(featureuse.Study(self.study.path))


TestEditing = pytest.mark.slow(Editing.TestCase)
TestEditing.settings = settings(max_examples=15, stateful_step_count=20, suppress_health_check=list(HealthCheck))


def test_what_loses_its_table_waits_for_it(small, tmp_path):
    small.add_feature("old", scorer="formula", formula="age > 60")
    small.add_feature("noise")
    small.configure(filters=["sex=male"])
    folder, before = StudyFolder(small.path), outcome(small)
    said = dependencies.of_removing_table(snapshot(folder).dataset, folder.settings(), "../tables/demo.csv")
    assert all(part in said for part in ("“Age”", "“old”", "sex = male"))
    small.remove("../tables/demo.csv")
    assert "waiting" in snapshot(folder).errors["age"]
    assert any("sex = male is not applied" in message for message in small.result.warnings)
    small.add_data(tmp_path / "tables" / "demo.csv")
    assert outcome(small) == before


def test_a_data_set_that_is_added_again_gives_the_same_study(lesions, tmp_path):
    for number, image in enumerate(sorted((lesions / "images").iterdir())):
        (place := tmp_path / "set" / ["mel", "nv"][number % 2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(image, place)
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(tmp_path / "set", masks=lesions / "masks")
    study.add_feature("border")
    before = StudyFolder(study.path).settings()
    study.remove("../set")
    study.add_data(tmp_path / "set")
    assert StudyFolder(study.path).settings() == before


def test_a_feature_under_its_tables_name_outlives_another_table(small, tmp_path):
    small.add_data(tmp_path / "tables" / "other.csv")
    small.remove("age")
    small.add_feature("demo:age")
    small.remove("../tables/other.csv")
    assert small.result.verdicts[["feature", "verdict"]].to_numpy().tolist() == [["demo:age", "used"]]


def test_renames_are_followed(small):
    folder = StudyFolder(small.path)
    small.add_feature("old", scorer="formula", formula="age > 60")
    small.add_feature("both", scorer="formula", formula='old and sex = "male" and `net:mel` > 0.5')
    small.configure(adjust_for="old", filters=["old=0..1"])
    put_feature(folder, folder.settings().features[1].model_copy(update={"name": "over 60"}), "old")
    put_model(folder, folder.settings().models[0].model_copy(update={"name": "new"}), "net")
    now = folder.settings()
    assert now.features[2].options["formula"] == '`over 60` and sex = "male" and `new:mel` > 0.5'
    assert (now.audit.adjust_for, now.audit.filters[0].column) == (["over 60"], "over 60")
    assert not snapshot(folder).errors
    assert renamed('log(log) + "log" + logs', {"log": "x"}) == 'log(x) + "log" + logs'


def test_ticking_again_brings_back_the_options(small):
    folder = StudyFolder(small.path)
    feature = Feature(name="patch_area", scorer="patch_area", role="unwanted", options={"folder": "patches"})
    (small.path / "patches").mkdir()
    tick_features(folder, [feature])
    remove_features(folder, ["patch_area"])
    tick_features(folder, [Feature(name="patch_area", scorer="patch_area")])
    assert folder.settings().features[-1] == feature


def test_an_own_feature_may_have_a_scorers_name(small):
    small.add_feature("noise", scorer="formula", formula="age")
    page = Page(small.path, "features")
    page.app.button(key="all Control").click()
    page.run()
    assert "noise" in {feature.scorer for feature in StudyFolder(small.path).settings().features}


def test_ordered_ratings_calculate_and_mistakes_name_their_cure():
    hair = pd.Categorical(["none", "much", None], ["none", "some", "much"], ordered=True)
    table = pd.DataFrame({"hair": hair, "kind": hair.as_unordered(), "sex": "male"})
    np.testing.assert_equal(Parsed("hair > 0").values(table).to_numpy(), [0, 1, np.nan])
    for formula, cure in {"hair AND hair": "small letters", "sex = male": 'sex = "male"', "kind > 0": "kind"}.items():
        with pytest.raises(InputError, match=cure):
            Parsed(formula).values(table)


def test_a_mistaken_option_is_named_by_its_title(small):
    with pytest.raises(InputError, match="“Folder of checkpoints” is needed"):
        small.analyse("checkpoints", target="mel")
    with pytest.raises(InputError, match="“Pairs of images” must be at least 10, and is 1"):
        small.analyse("tau0", pairs=1)


def test_undo_in_the_sidebar_takes_back_one_change_however_often_it_is_clicked(small):
    folder, before = StudyFolder(small.path), StudyFolder(small.path).settings()
    page = Page(small.path, "features").set("checkbox", "sex", True)
    assert "Added the feature 'Sex'" in page.text
    step = folder.history()[0]
    page.click("Undo")
    folder.undo(step)
    assert folder.settings() == before
    assert not page.widget("checkbox", "sex").value


def test_redo_brings_back_what_was_undone_until_something_else_changes(small):
    folder = StudyFolder(small.path)
    page = Page(small.path, "features").set("checkbox", "sex", True)
    wanted, steps = folder.settings(), [step.description for step in folder.history()]
    assert "Undone: Added the feature 'Sex'" in page.click("Undo").text
    assert page.click("Redo").widget("checkbox", "sex").value
    assert (folder.settings(), [step.description for step in folder.history()]) == (wanted, steps)

    undone = folder.undo(folder.history()[0])
    small.configure(alpha=0.05)
    folder.redo(undone)
    assert folder.settings().audit.alpha == 0.05


def test_ordered_answers_compare_by_name():
    hair = pd.Categorical(["none", "much", None, "some"], ["none", "some", "much"], ordered=True)
    table = pd.DataFrame({"hair": hair, "sex": ["male", "female"] * 2})
    np.testing.assert_array_equal(Parsed('hair > "None"').values(table), [0, 1, np.nan, 1])
    with pytest.raises(InputError, match="have no order"):
        Parsed('sex > "male"').values(table)


def test_one_table_with_the_scores_of_two_models_is_added_one_model_at_a_time(small, tmp_path):
    mel = pd.read_csv(tmp_path / "tables" / "main.csv").set_index("id")["mel"]
    scores = {"old_mel": mel, "old_nv": 1 - mel, "new_mel": mel**2, "new_nv": 1 - mel**2}
    pd.DataFrame(scores).to_csv(file := tmp_path / "scores.csv")
    page = Page(small.path, "data")
    for _ in range(2):
        page.set("radio", "What do you have", "table").set("text_input", "Table of scores", str(file))
        page.set("radio", "trained on", "none").click("Add this model")
    added = {model.name: model.scores.columns for model in StudyFolder(small.path).settings().models[-2:]}
    assert added == {name: {"mel": f"{name}_mel", "nv": f"{name}_nv"} for name in ("old", "new")}

    page.set("radio", "What do you have", "table").set("text_input", "Table of scores", str(file))
    page.set("multiselect", "Score columns", list(scores)).set("radio", "trained on", "none")
    assert "Two columns are scores for 'mel'" in page.click("Add this model").text


def test_an_edit_by_hand_is_a_step_of_its_own(small):
    folder, file = StudyFolder(small.path), small.path / "study.toml"
    small.add_feature("sex")
    written = file.read_text(encoding="utf-8")
    file.write_text(f"# my note\n{written}", encoding="utf-8")
    small.configure(alpha=0.05)
    assert [step.description for step in folder.history()[1:3]] == [
        "Edited study.toml by hand",
        "Added the feature 'Sex'",
    ]
    small.undo()
    assert "my note" in file.read_text(encoding="utf-8")
    small.undo()
    assert file.read_text(encoding="utf-8") == written


def test_a_moved_folder_is_located_once_for_all_its_files(small, tmp_path):
    before = outcome(small)
    (tmp_path / "far").mkdir()
    (tmp_path / "tables").rename(tmp_path / "far" / "renamed")
    page = Page(small.path, "results")
    assert "cannot find 'main.csv', 'demo.csv'" in page.text
    page.set("text_input", "Locate it", str(tmp_path / "far" / "renamed"))
    assert StudyFolder(small.path).missing() == []
    assert outcome(small) == before


def test_a_folder_of_other_images_is_not_taken_for_the_lost_one(small, lesions):
    shutil.copytree(lesions / "images", lesions / "others")
    for number, image in enumerate(sorted((lesions / "images").iterdir())):
        image.rename(image.with_stem(f"r{number}"))
    small.configure(images=lesions / "images")
    (lesions / "images").rename(lesions / "renamed")
    folder = StudyFolder(small.path)
    with pytest.raises(InputError, match="is named after an id"):
        locate(folder, lesions / "images", lesions / "others")
    locate(folder, *folder.missing(), lesions / "renamed")
    assert folder.missing() == []


def test_a_copy_waits_for_other_data(small, tmp_path):
    copy = featureuse.Study(copies.duplicate(StudyFolder(small.path), tmp_path / "a" / "b", "Next", data=False).folder)
    write_tables(tmp_path / "next")
    for name in ("main", "demo"):
        copy.add_data(tmp_path / "next" / f"{name}.csv")
    assert outcome(copy) == outcome(small)


def test_start_lists_every_study_and_makes_no_second_empty_one():
    made = [library.started(f"Study {number}") for number in range(12)]
    assert library.started("Study 3") == made[3]
    page = Page(None, "start")
    assert sum(button.label.startswith("Study ") for button in page.app.button) == 12
    library.remove(made[0])
    assert (len(library.recent()), made[0].settings().name) == (11, "Study 0")
    library.remember(made[0])
    assert len(library.recent()) == 12


def test_a_tab_of_an_unknown_study_never_shows_another(small):
    page = Page(small.path, "data")
    del page.app.session_state["study"]
    page.app.query_params["study"] = "/gone"
    assert "No study is open" in page.run().text


def test_a_started_feature_outlives_a_visit_to_another_tab(small):
    page = Page(small.path, "features", features_tab="Define your own")
    page.set("button_group", "A new feature from", "formula").set("text_input", "Formula", "age > 60")
    assert "is not saved" in page.open("features tab", "Choose").run().text
    assert page.open("features tab", "Define your own").widget("text_input", "Formula").value == "age > 60"


def test_a_table_in_memory_replaces_only_the_one_of_its_name(small):
    ids = [f"r{number}" for number in range(120)]
    for name, column, value in [("extra", "a", 1), ("extra+", "b", 2), ("extra", "a", 3)]:
        small.add_data(pd.DataFrame({"id": ids, column: value}), id="id", name=name)

    def values():
        return snapshot(StudyFolder(small.path)).dataset.frame.filter(["a", "b"]).iloc[0].to_list()

    assert values() == [3, 2]
    small.undo()
    assert values() == [1, 2]
    small.remove("files/tables/extra.parquet")  # as release 0271ae3 printed it
    assert len(values()) == 1


def test_the_label_follows_the_table_that_is_right(small, tmp_path):
    corrected = pd.read_csv(tmp_path / "tables" / "main.csv")[["id", "dx"]]
    corrected.loc[:19, "dx"] = corrected["dx"][:20].map({"mel": "nv", "nv": "mel"})
    small.add_data(corrected, id="id", name="corrected")
    with pytest.warns(featureuse.AuditWarning, match="disagree on 'dx' in 20 rows, and the label follows 'main'"):
        small.run()
    small.configure(prefer={"dx": "corrected"})
    assert small.samples["dx"].to_list() == corrected["dx"].to_list()
    assert not [message for message in small.result.warnings if "disagree" in message]


@pytest.mark.parametrize("images", [False, True])
def test_a_pack_opens_elsewhere_and_holds_images_only_if_asked(small, lesions, tmp_path, images):
    for number, image in enumerate(sorted((lesions / "images").iterdir())):
        image.rename(image.with_stem(f"r{number}"))
    small.configure(images=lesions / "images")
    before = outcome(small)
    small.pack(tmp_path / "sent.zip", images=images)
    shutil.rmtree(tmp_path / "tables")
    with zipfile.ZipFile(tmp_path / "sent.zip") as archive:
        assert sum(name.endswith(".png") for name in archive.namelist()) == 6 * images
        archive.extractall(tmp_path / "there")
    assert outcome(featureuse.Study(tmp_path / "there" / "sent")) == before
