"""The whole path on the real shortcut checkpoint, in Chromium: load, scan, name, stress test, fix, proof and report.

    python benchmarks/whole_path.py DATA

DATA holds `ham10000-patched` and `models`. The table is given without the column that tells of the patch. Times are
wall time: leave the cores idle.
"""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import patched
from featureuse.storage import library
from featureuse.storage.jobs import Job
from scale import dashboard, server

PATIENCE = 3_600_000  # milliseconds
COUNT = """window.clicks = 0; document.addEventListener("mousedown", () => clicks++, true);"""


def walk(user, data: Path, scratch: Path) -> None:
    def until(text: str) -> None:
        user.page.get_by_text(re.compile(text)).first.wait_for(timeout=PATIENCE)

    def reached(step: str) -> None:
        print(f"{step}: {(time.perf_counter() - start) / 60:.1f} min, {user.page.evaluate('clicks')} clicks")

    def until_idle() -> None:
        while (status := Job(library.recent()[0].folder).status()) and status.active:
            user.page.wait_for_timeout(500)
        user.settle()

    source = data / "ham10000-patched"
    pd.read_csv(source / "metadata.csv")[["image_id", "lesion_id", "dx"]].to_csv(scratch / "labels.csv", index=False)
    user.page.set_default_timeout(PATIENCE / 10)
    user.page.evaluate(COUNT)
    start = time.perf_counter()
    user.type("Name of the study", "Whole path")
    user.type("Table (CSV", scratch / "labels.csv")
    user.type("Image folder", source / "images")
    user.type("Weights file", data / "models" / "resnet18-shortcut.ckpt")
    user.type("Input size", "160")
    user.type("Class names", ", ".join(patched.CLASSES))
    user.tick("None of these rows")
    user.click("Add this model")
    user.click("Look for what I have not tested")
    reached("Loaded")
    until("Test it as a feature")
    reached("Scanned")
    user.page.get_by_role("textbox", name="Its name").first.fill("sticker")
    user.page.keyboard.press("Enter")
    user.settle()
    user.page.get_by_role("button", name="Test it as a feature").first.click()
    user.click("Next: see what it costs")
    until("follows mostly sticker")
    reached("Named")
    user.click("Run the stress test")
    until("It breaks under")
    reached("Its first finding")
    until_idle()
    reached("Stress test")
    user.page.get_by_role("button", name=re.compile("^Fix |build Fix")).first.click()
    user.click("Retrain it")
    until("Partly fixed|Fixed\\.|Not fixed|Undecided\\.")
    reached("Fix and proof")
    print(user.page.get_by_text(re.compile("Partly fixed|Fixed\\.|Not fixed|Undecided\\.")).first.inner_text())
    user.click("Make a report", "link")
    with user.page.expect_download(timeout=PATIENCE) as started:
        user.page.get_by_role("button", name="Download the report").click()
    assert "sticker" in Path(started.value.path()).read_text(encoding="utf-8").lower()
    reached("Report")
    until_idle()
    reached("Nothing is left to compute")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FEATUREUSE_HOME"] = f"{folder}/home"
        with server(library.home()) as (url, _), dashboard(url) as person:
            walk(person, Path(sys.argv[1]).resolve(), Path(folder))
