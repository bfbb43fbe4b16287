"""Real processes that are killed, run out of disk or compete."""

import shutil
import subprocess
import sys
import time
from contextlib import ExitStack

import pandas as pd
import psutil
import pytest

from browsing import free_port
from featureuse._base.cluster import Machine
from featureuse._base.progress import silent
from featureuse.runner.run import run
from featureuse.storage.folder import StudyFolder
from featureuse.storage.jobs import Job
from featureuse.study.snapshot import snapshot

# Saves and reports at every step, so that a small study has moments in which it is half done.
EAGER = """
import sys
from featureuse.cli.main import main
from featureuse.storage import cache, jobs
cache.SAVE_SECONDS, jobs.REPORT_SECONDS = 0.2, 0
main(sys.argv[1:])
"""


def samples_of(folder):
    return pd.read_csv(folder / "results" / "samples.csv")


def start(stack, *arguments):
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    stack.callback(lambda: (process.poll() is None and process.kill(), process.wait()))
    return process


@pytest.mark.slow
def test_a_killed_worker_keeps_what_it_finished(study, example):
    shutil.rmtree(study.folder / "cache")
    with ExitStack() as stack:
        worker = start(stack, "-c", EAGER, "run", study.folder)
        while snapshot(study).features["border"].values.count().item() == 0:
            assert worker.poll() is None
            time.sleep(0.05)
    assert "interrupted" in Job(study.folder).status().message
    steps = {}
    run(StudyFolder.open(study.folder), lambda step, done, total: steps.update({step: total}))
    assert steps.get("Measuring features", 0) < len(samples_of(example))
    pd.testing.assert_frame_equal(samples_of(study.folder), samples_of(example), atol=1e-5)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.small_example
def test_a_full_disk_damages_nothing(study, example):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))\n"
    settings = (study.folder / "study.toml").read_bytes()
    edit = "import sys, pathlib\nfrom featureuse.storage.folder import StudyFolder\n"
    edit += "with StudyFolder(pathlib.Path(sys.argv[1])).editing() as settings: settings.seed = 5"
    failed = subprocess.run([sys.executable, "-B", "-c", full + edit, study.folder], capture_output=True, text=True)
    assert "too large" in failed.stderr
    assert (study.folder / "study.toml").read_bytes() == settings

    shutil.rmtree(study.folder / "cache")
    failed = subprocess.run(
        [sys.executable, "-B", "-c", full + EAGER, "run", study.folder], capture_output=True, text=True
    )
    assert (failed.returncode, "free space" in failed.stderr, "Traceback" in failed.stderr) == (1, True, False)
    assert not list((study.folder / "results").glob("*.csv"))  # none is left that could be out of date, or cut short
    run(study, silent)
    pd.testing.assert_frame_equal(samples_of(study.folder), samples_of(example), atol=1e-5)


@pytest.mark.small_example
def test_a_part_cut_short_is_computed_again(study, example, tmp_path):
    for part in snapshot(study).features["border"].store.folder.glob("*.parquet"):
        part.write_bytes(part.read_bytes()[:100])
    moved = StudyFolder.open(study.folder.rename(tmp_path / "moved"))
    assert snapshot(moved).pending
    run(moved, silent)
    pd.testing.assert_frame_equal(samples_of(moved.folder), samples_of(example))


@pytest.mark.slow
@pytest.mark.small_example
def test_two_processes_editing_at_once_lose_no_edit(study):
    edits = """
import sys, pathlib
from featureuse.storage.folder import StudyFolder
for _ in range(25):
    with StudyFolder(pathlib.Path(sys.argv[1])).editing() as settings:
        settings.seed += 1
"""
    with ExitStack() as stack:
        editors = [start(stack, "-c", edits, study.folder) for _ in range(2)]
        while any(editor.poll() is None for editor in editors):
            assert study.settings().models
            time.sleep(0.01)
    assert study.settings().seed == 50


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_numbers(study, example):
    from distributed import Client

    shutil.rmtree(study.folder / "cache")
    address, local = (
        f"tcp://127.0.0.1:{free_port()}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    with ExitStack() as stack:
        start(stack, "-m", "distributed.cli.dask_scheduler", *local, "--port", address.rpartition(":")[2])
        workers = [
            start(stack, "-m", "distributed.cli.dask_worker", address, *local, "--nthreads", 1, "--no-nanny")
            for _ in range(2)
        ]
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)

        def kill_midway(step, done, total):
            if step == "Running the models" and done < total and workers[0].poll() is None:
                workers[0].kill()
                workers[0].wait()

        run(study, kill_midway, Machine(scheduler=address))
        assert len(client.nthreads()) == 1
        loaded = client.run(lambda: {"featureuse.models.predict", "featureuse.features.shape"} <= set(sys.modules))
        assert list(loaded.values()) == [True]
    pd.testing.assert_frame_equal(samples_of(study.folder), samples_of(example), atol=1e-6)
