import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image

import featureuse
from featureuse import InputError
from featureuse._base.cluster import Machine
from featureuse._base.errors import Cancelled
from featureuse._base.progress import silent
from featureuse.answer import findings
from featureuse.data.filters import Filter
from featureuse.data.images import read_image
from featureuse.runner.run import run
from featureuse.storage import cache
from featureuse.storage.folder import StudyFolder
from featureuse.storage.jobs import Job
from featureuse.storage.settings import Data, Feature, Model, ScoreColumns, Settings, TableFile, Training
from featureuse.study.results import results_of
from featureuse.study.snapshot import snapshot


def verdicts_of(folder):
    return pd.read_csv(folder / "results" / "verdicts.csv").set_index(["prediction", "feature"])


def work_done(study):
    """Run the study, and return the number of rows in each step."""
    steps = {}
    run(study, lambda step, done, total: steps.update({step: total}))
    return steps


def wait_for(condition):
    for _ in range(2400):
        if result := condition():
            return result
        time.sleep(0.05)
    pytest.fail("the condition never held")


def test_a_study_exposes_the_shortcut_and_nothing_that_is_not_there(example):
    verdicts = verdicts_of(example)
    shortcut, fair = (verdicts.loc[f"{model}:nevus", "patch_share"] for model in ("shortcut", "fair"))
    assert (shortcut["verdict"], shortcut["direction"]) == ("used", "positive")
    assert shortcut["correlation"] > 0.6 > 3 * abs(fair["correlation"])
    assert verdicts.loc["fair:nevus", "color_count"]["verdict"] == "used"
    assert set(verdicts.query("feature in ['age', 'sex', 'noise']")["verdict"]) == {"no evidence"}


@pytest.mark.small_example
def test_a_moved_study_recomputes_to_the_same_verdicts(study, example, cli):
    for folder in ("cache", "jobs", "results"):
        shutil.rmtree(study.folder / folder)
    assert cli("run", study.folder)[0] == 0
    pd.testing.assert_frame_equal(verdicts_of(study.folder), verdicts_of(example), rtol=1e-3)


@pytest.mark.small_example
def test_only_what_changed_is_recomputed(study):
    assert work_done(study) == {}
    image = study.folder / "files" / "images" / "IMG_0003.jpg"
    Image.open(image).rotate(90).save(image)
    assert snapshot(study).pending
    steps = work_done(study)
    assert steps["Running the models"] == 1
    assert "Measuring features" not in steps  # they were measured in the same pass
    with study.editing() as settings:
        settings.models[0] = settings.models[0].with_classes(["nevus", "melanoma"])
    assert list(work_done(study)) == ["Testing"]
    assert snapshot(study).performance["fair"].better_order == ["melanoma", "nevus"]


@pytest.mark.small_example
@pytest.mark.parametrize("changed", [None, "files/metadata.csv", "files/images/IMG_0003.jpg", "results/gaps.csv"])
def test_a_run_is_skipped_only_where_nothing_has_changed(study, cli, changed):
    first, table = cli("run", study.folder), study.folder / "results" / "verdicts.csv"
    written = table.stat()
    if changed:
        (study.folder / changed).touch()
    assert cli("run", study.folder)[:2] == first[:2]
    assert (table.stat().st_mtime_ns == written.st_mtime_ns) == (changed is None)


def test_many_small_parts_of_the_cache_become_one(tmp_path):
    store, keys = cache.Store(tmp_path, "recipe"), pd.Series(list(map(str, range(cache.MOST_PARTS))))
    with store.adding() as writer:
        for number, key in enumerate(keys):
            writer.add(key, problem="", **({"number": number} if number % 2 else {"text": key}))
            writer.save()
        before = store.look_up(keys)[0]
    assert len(list(store.folder.iterdir())) == 1
    pd.testing.assert_frame_equal(store.look_up(keys)[0], before, check_like=True)


@pytest.mark.small_example
def test_a_changed_table_is_never_answered_from_the_old_results(study):
    path = study.folder / "files" / "metadata.csv"
    pd.read_csv(path).assign(patch_share=0).to_csv(path, index=False)
    assert results_of(snapshot(study)).table("verdicts") is None
    cells = run(study, silent).audit.verdicts.query("feature == 'patch_share'")
    assert set(cells["verdict"]) == {"not testable"}
    assert "constant" in cells["note"].iloc[0]


@pytest.mark.small_example
def test_training_rows_are_left_out_and_the_answer_travels_with_the_results(study):
    with study.editing() as settings:
        settings.models[0].trained_on = Training(rows="column", column="sex", values=["male"])
    sexes = pd.read_csv(study.folder / "files" / "metadata.csv")["sex"]
    cells = run(study, silent).audit.verdicts.query("feature == 'age'").groupby("model").first()
    assert cells["n"].to_dict() == {"fair": (sexes == "female").sum(), "shortcut": len(sexes)}
    assert "where sex is male" in cells.loc["fair", "trained_on"]


@pytest.mark.small_example
def test_a_filter_keeps_the_unfiltered_result_and_counts_as_a_variant(study):
    with study.editing() as settings:
        settings.audit.filters = [Filter(column="age", low=50)]
    results = run(StudyFolder.open(study.folder), silent)
    ages = pd.read_csv(study.folder / "files" / "metadata.csv")["age"]
    assert set(results.audit.verdicts["n"]) == {(ages >= 50).sum()}
    assert set(results.table("unfiltered")["n"]) == {len(ages)}
    assert results.variants_tried == 2


@pytest.mark.small_example
def test_one_bad_image_is_listed_and_one_bad_model_stops_no_other(study, cli):
    (study.folder / "files" / "images" / "IMG_0001.jpg").write_bytes(b"")
    (study.folder / "files" / "fair.safetensors").unlink()
    code, _, error = cli("run", study.folder)
    assert code == 2
    assert "The weights of 'fair'" in error
    assert set(verdicts_of(study.folder)["model"]) == {"shortcut"}
    assert pd.read_csv(study.folder / "results" / "problems.csv")["id"].tolist() == ["IMG_0001"]


@pytest.mark.small_example
@pytest.mark.parametrize("stopped", ["Running the models", "Measuring features"])
def test_cancelled_work_resumes_where_it_stopped(study, stopped, monkeypatch):
    monkeypatch.setattr("featureuse.models.predict.CPU_PIXELS", 10 * 48 * 48)
    state = snapshot(study)
    for part in [state.features["border"], *(state.models.values() if stopped == "Running the models" else [])]:
        shutil.rmtree(part.store.folder)

    def cancel(step, done, total):
        if step == stopped and done == 20:
            raise Cancelled

    with pytest.raises(Cancelled):
        run(study, cancel)
    assert snapshot(study).features["border"].values.count().item() == 20
    assert work_done(study)[stopped] == len(state.table) - 20


@pytest.mark.small_example
def test_models_and_scorers_share_one_decode(study, monkeypatch):
    before, decoded = snapshot(study).table, []
    shutil.rmtree(study.folder / "cache")
    for module in ("models.predict", "features.sample"):
        monkeypatch.setattr(f"featureuse.{module}.read_image", lambda path: decoded.append(path) or read_image(path))
    run(study, silent, Machine("cpu"))
    assert len(decoded) == len(before)
    pd.testing.assert_frame_equal(snapshot(study).table, before, atol=1e-5)


@pytest.mark.slow
def test_a_worker_can_be_cancelled_killed_and_started_again(study, example):
    shutil.rmtree(study.folder / "cache")
    job = Job(study.folder)
    job.start("run", str(study.folder))
    job.cancel()
    wait_for(lambda: job.status().state == "cancelled")

    job.start("run", str(study.folder))
    wait_for(lambda: job.status().state == "running")
    with pytest.raises(InputError, match="already being computed"), job.working(silent):
        pass
    for worker in psutil.Process().children():
        if worker.status() != psutil.STATUS_ZOMBIE and str(study.folder) in worker.cmdline():
            worker.kill()
    assert "interrupted" in wait_for(lambda: job.status().message)

    job.start("run", str(study.folder))
    wait_for(lambda: not job.status().active)
    assert job.status().state == "done"
    assert verdicts_of(study.folder)["verdict"].equals(verdicts_of(example)["verdict"])


@pytest.mark.small_example
def test_edits_keep_comments_and_never_overwrite_each_other(study):
    file = study.folder / "study.toml"
    file.write_text("# Reviewed in March\n" + file.read_text(encoding="utf-8"), encoding="utf-8")

    def add(number):
        with StudyFolder.open(study.folder).editing() as settings:
            settings.features = [*settings.features, Feature(name=f"extra {number}")]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(8)))
    assert sum(feature.name.startswith("extra") for feature in study.settings().features) == 8
    assert file.read_text(encoding="utf-8").startswith("# Reviewed in March")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "Update FeatureUse"),
        ("seed = 0", "sead = 0", "sead"),
        ("seed = 0", "seed = ", "not valid TOML"),
    ],
)
@pytest.mark.small_example
def test_a_study_file_that_cannot_be_read_says_why(study, old, new, message):
    file = study.folder / "study.toml"
    file.write_text(file.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        StudyFolder.open(study.folder)


@pytest.mark.small_example
def test_an_upload_stays_in_the_study_and_replaces_nothing(study):
    first, second = study.keep("../../metadata.csv", b"new"), study.keep("metadata.csv", b"new")
    assert first == second == study.folder / "files" / "metadata-2.csv"


def test_a_finding_gives_mean_scores_only_where_they_agree_with_its_direction(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(600), "dx": rng.choice(["a", "b"], 600), "patch": rng.choice([0, 0, 2], 600)})
    steady = rng.random(600) / 100 + table["patch"] / 200
    outliers = (table["patch"] == 0) & (rng.random(600) < 0.06)
    table.assign(a=steady, b=steady + 0.9 * outliers).to_csv(tmp_path / "table.csv", index=False)
    file = TableFile(path=str(tmp_path / "table.csv"), id="id")
    model = Model(name="closed", scores=ScoreColumns(columns={"a": "a", "b": "b"}), trained_on=Training(rows="none"))
    data = Data(tables=[file], label=["dx"])
    made = StudyFolder.create(
        tmp_path / "study", Settings(name="s", data=data, models=[model], features=[Feature(name="patch")])
    )
    agreeing, turned = run(made, silent).audit.verdicts.itertuples()
    assert "higher where patch is 2 (0.015 on average) than where patch is 0 (0.005)" in agreeing.finding
    assert (turned.direction, turned.highest) == ("positive", "0")
    assert "is higher where" in turned.finding and "on average" not in turned.finding


def test_finding_nothing_says_how_many_cells_could_not_have_shown_anything():
    verdicts = pd.DataFrame({"verdict": ["no evidence"] * 2 + ["not testable"], "detectable": [0.1, 1, np.nan]})
    assert "Of 3 cells, 1 cannot be tested and 1 could have missed" in findings.nothing_used(verdicts)
    assert "A weak reliance" in findings.nothing_used(verdicts[:1])


def test_a_link_into_a_cache_keeps_its_suffix(tmp_path, table):
    table.to_parquet(tmp_path / "3f2a9c")
    (tmp_path / "labels.parquet").symlink_to(tmp_path / "3f2a9c")
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(tmp_path / "labels.parquet", label="dx")
    assert "Tables: ../labels.parquet" in repr(study)
