"""Locked files, small memory, and services that refuse, hang or go away."""

import io
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import featureuse
from browsing import free_port
from featureuse import AuditWarning, InputError
from featureuse._base.cluster import on_cluster
from featureuse.data import export
from featureuse.models import devices
from featureuse.training import trainer


def test_excel_gets_accents_and_quotes(monkeypatch):
    frame = pd.DataFrame({"site": ['Zürich "Nord", 2', "=1+1"], "score": [0.1, np.nan]})
    for large in (100, 1):
        monkeypatch.setattr(export, "LARGE", large)
        content = export.csv_bytes(frame)
        assert content.startswith(b"\xef\xbb\xbf")
        read = pd.read_csv(io.BytesIO(content))
        pd.testing.assert_frame_equal(read, frame.assign(site=['Zürich "Nord", 2', "'=1+1"]))


def test_a_table_that_is_open_in_excel_does_not_fail_the_run(table, tmp_path, monkeypatch):
    study = featureuse.Study(tmp_path / "study", create=True)
    study.add_data(table, label="dx")
    study.add_model(name="net")
    study.add_feature("used")
    replace = Path.replace

    def locked(source, target):
        if target.name == "verdicts.csv":
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.warns(AuditWarning, match="verdicts.csv' is open in another program"):
        study.run()
    assert study.result.verdicts["verdict"].item() == "used"
    assert (study.path / "results" / "samples.csv").exists()


def test_the_device_setting_stands_in_for_auto(monkeypatch):
    monkeypatch.setenv("FEATUREUSE_DEVICE", "cuda:99")
    with pytest.raises(InputError, match="no device 'cuda:99'"):
        devices.pick("auto")
    assert devices.pick("cpu").type == "cpu"


def trained(most_rows, **options):
    class Cramped(torch.nn.Linear):
        def forward(self, inputs):
            if len(inputs) > most_rows:
                raise RuntimeError("CUDA out of memory")
            return super().forward(inputs)

    torch.manual_seed(0)
    inputs, module = torch.randn(64, 5), Cramped(5, 2)
    examples = trainer.TrainingSet(lambda rows: inputs[rows], (inputs[:, 0] > 0).long().numpy())
    trainer.train(module, examples, trainer.Schedule(2, 0.1, batch=32, decay=0.01), 0, **options)
    return module


def test_training_halves_its_batch_and_learns_the_same():
    torch.testing.assert_close(trained(10).weight, trained(32).weight)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's memory maps")
def test_resumed_training_does_not_map_the_file_that_it_replaces(tmp_path):
    def stop(curve):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(32, checkpoint=tmp_path / "kept", on_epoch=stop)
    mapped = []
    trained(32, checkpoint=tmp_path / "kept", on_step=lambda *_: mapped.append(Path("/proc/self/maps").read_bytes()))
    assert len(mapped) == 2
    assert bytes(tmp_path) not in mapped[-1]


@pytest.mark.slow
@pytest.mark.parametrize("hangs", [False, True], ids=["refused", "hanging"])
def test_a_download_that_fails_gets_a_plain_message(lesions, tmp_path, hangs):
    released = threading.Event()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            released.wait() if hangs else self.send_error(403)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub, ExitStack() as stack:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        stack.callback(hub.shutdown)
        stack.callback(released.set)
        local = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": str(tmp_path / "hub")}
        local |= {"HF_HUB_ETAG_TIMEOUT": "1", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        command = [
            sys.executable,
            "-m",
            "featureuse",
            "predict",
            lesions / "images",
            "--model",
            "timm/resnet18.a1_in1k",
        ]
        done = subprocess.run(command, env=os.environ | local, capture_output=True, text=True, timeout=200)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert "internet connection" in done.stderr


@pytest.mark.slow
def test_a_lost_scheduler_gets_a_plain_message():
    port, quiet = free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    address, local = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        processes = [
            stack.enter_context(
                subprocess.Popen([sys.executable, "-m", f"distributed.cli.{role}", *own, *local], **quiet)
            )
            for role, own in (("dask_scheduler", ["--port", str(port)]), ("dask_worker", [address, "--no-nanny"]))
        ]
        for process in processes:
            stack.callback(process.kill)
        while processes[0].poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        results = on_cluster(address, time.sleep, [0.1] * 1000, lambda _: [])
        next(results)
        processes[0].kill()
        with pytest.raises(InputError, match="was lost"):
            list(results)


@pytest.mark.slow
def test_scoring_survives_in_a_forkserver_pool_of_the_users(lesions):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        for _ in range(2):  # the second finds the same process, if it has lived
            assert len(pool.submit(featureuse.score, lesions / "images", features=["brightness"]).result()) == 6
