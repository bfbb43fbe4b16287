"""Words propose examples. The network here is tiny and untrained: benchmarks/words.py measures the real one."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
import torch

import featureuse
from featureuse.analyses.discovering import naming
from featureuse.data.modalities import MODALITIES
from featureuse.features.sample import Sample
from featureuse.features.splitting import scales
from featureuse.models import words, words_files
from featureuse.storage.folder import StudyFolder
from pages import Page

pytestmark = [pytest.mark.filterwarnings("ignore::featureuse.AuditWarning"), pytest.mark.small_example]


@pytest.fixture
def reader(tmp_path, monkeypatch):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import SiglipConfig, SiglipModel

    torch.manual_seed(0)
    size = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = SiglipConfig(text_config=size | {"vocab_size": 4}, vision_config=size | {"image_size": 32})
    SiglipModel(config).save_pretrained(tmp_path / "words")
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "</s>": 1, "patch": 2, "hair": 3}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "words" / "tokenizer.json"))
    monkeypatch.setenv("FEATUREUSE_WORDS", str(tmp_path / "words"))
    yield
    for cached in (words.image_network, words._reader, words.phrase):
        cached.cache_clear()


def test_matches_come_best_first_and_a_later_phrase_runs_no_network(opened, reader, monkeypatch):
    first = opened.analyse("search", text="a patch").matches
    assert set(first["id"]) == set(opened.samples["image_id"]) and first["similarity"].is_monotonic_decreasing
    monkeypatch.setattr(words._Images, "forward", lambda *_: pytest.fail("an image was described again"))
    second = opened.analyse("search", text="hair").matches
    assert set(second["id"]) == set(first["id"]) and second["id"].to_list() != first["id"].to_list()


def test_the_ticks_and_not_the_words_make_the_feature(opened, reader, monkeypatch):
    best = opened.analyse("search", text="patch").matches["id"]
    monkeypatch.setattr("featureuse_ui.session.compute", lambda _: None)
    page = Page(opened.path, "features", features_tab="Define your own")
    page.app.button_group[0].set_value("examples")
    page.run().set("text_input", "Say it in words", "patch").set("checkbox", "Shows it", False, index=1).click("Start")
    settings = StudyFolder(opened.path).settings()
    options = settings.feature("patch").options
    assert options["positives"][:2] == [best[0], best[2]] and best[1] in options["negatives"]
    assert options["reading"] == "presence" and not settings.analyses


def test_a_name_is_guessed_only_where_one_fits(monkeypatch):
    modality = MODALITIES["dermoscopy"]
    axes = dict(zip([*modality.vocabulary, "else"], np.eye(len(modality.vocabulary) + 1), strict=True))
    monkeypatch.setattr(words, "direction", lambda _, name: axes[name])
    noise = np.random.default_rng(0).normal(0, 0.1, (16, len(axes)))
    assert naming.by_words(noise + axes["a ruler"] + axes["hair"] / 2 + axes["else"], noise, modality) == [
        "a ruler",
        "hair",
    ]
    assert naming.by_words(noise + axes["else"], noise, modality) == []


def test_how_a_picture_was_taken_is_named_without_words(lesions, backbone):
    samples = [Sample(path.name, str(path), None) for path in sorted((lesions / "images").iterdir())]
    clean = naming.embedded([sample.image for sample in samples])
    blurred = naming.embedded([cv2.GaussianBlur(sample.image, (0, 0), 1.2) for sample in samples])
    shown = naming.Demonstrations.on(samples, MODALITIES["dermoscopy"], scales(clean, [np.arange(clean.shape[1])]))
    assert shown.guesses(blurred, clean)[0] == "blur" and shown.guesses(clean, clean) == []


def test_without_transformers_examples_are_marked_by_eye(opened, monkeypatch):
    monkeypatch.setattr(words_files, "is_installed", lambda: False)
    page = Page(opened.path, "features", features_tab="Define your own")
    page.app.button_group[0].set_value("examples")
    assert "pip install" in page.run().text and page.widget("button", "Start")
    with pytest.raises(featureuse.InputError, match="needs transformers"):
        opened.analyse("search", text="hair")


RETRY = """
import featureuse
from featureuse.models import words_files
try:
    words_files.fetch()
except featureuse.InputError as error:
    print(error, words_files.is_ready(), flush=True)
input()
print((words_files.fetch() / "model.safetensors").read_text(), words_files.is_ready())
"""


@pytest.mark.parametrize("fault", ["refused", "cut off", "silent", "stalled"])
def test_a_download_that_fails_is_said_and_can_be_tried_again(tmp_path, fault):
    mended = threading.Event()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            broken = self.path.endswith("safetensors") and not mended.is_set() and fault
            if broken == "refused" or "/resolve/" not in self.path:
                return self.send_error(403)
            if broken == "silent":
                return mended.wait()
            self.send_response(200)
            etag = hashlib.sha1(self.path.encode()).hexdigest()
            for name, value in {"X-Repo-Commit": "1" * 40, "ETag": etag, "Content-Length": 5}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(b"" if broken else b"whole")
                broken == "stalled" and mended.wait()

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        local = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": str(tmp_path / "hub")}
        local |= {"HF_HUB_ETAG_TIMEOUT": "1", "HF_HUB_DOWNLOAD_TIMEOUT": "1", "FEATUREUSE_WORDS": ""}
        local |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        hurried = "import time; time.sleep = lambda _: None" + RETRY  # the library waits between its own tries
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", hurried], env=os.environ | local, **pipes) as user:
            first = user.stdout.readline()
            mended.set()
            second = user.communicate("\n", timeout=120)[0]
        hub.shutdown()
    assert "813 MB" in first and first.endswith("try again. False\n")
    assert second == "whole True\n"
