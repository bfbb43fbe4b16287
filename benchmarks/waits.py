"""The waits that a user feels: commands, the example, and a study of real images in Chromium.

    python benchmarks/waits.py DATA

DATA holds `ham10000`, `ham10000-patched` and `models`. It downloads 813 MB. Times are wall time: leave the cores idle.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import featureuse
import patched
from featureuse.models import words_files
from featureuse.storage import library
from featureuse.storage.folder import StudyFolder
from featureuse.study.precision import processor_has_bfloat16
from scale import click_seconds, dashboard, server

FEATURES = ["patch_share", "age", "sex", "localization", "brightness", "contrast", "sharpness", "dark_corners"]
FEATURES += ["asymmetry", "border_segments", "clinical_color_count", "abcd_score", "area", "symmetry_axes"]
FEATURES += ["border", "color_count", "ita", "patch_area"]


def command_seconds(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "featureuse", *map(str, arguments)], capture_output=True, check=True)
    return time.perf_counter() - start


def real_study(data: Path, folder: Path, **network: str) -> StudyFolder:
    made, source = featureuse.Study(folder, create=True), data / "ham10000-patched"
    masks = data / "ham10000" / "HAM10000_segmentations_lesion_tschandl"
    made.add_data(source / "metadata.csv", label="dx", group="lesion_id", images=source / "images", masks=masks)
    for name in ("shortcut", "fair"):
        weights = next((data / "models").glob(f"resnet18-{name}.*"))
        made.add_model(weights, name=name, size=160, classes=patched.CLASSES, trained_on="none", **network)
    for name in FEATURES:
        made.add_feature(name)
    made.configure(decision=patched.MALIGNANT)
    return StudyFolder(folder)


def after_pressing_run(study: StudyFolder) -> None:
    library.remember(study)
    with server(library.home()) as (address, _), dashboard(f"{address}/results") as user:
        user.page.get_by_role("button", name="Run the tests").click()
        start = time.perf_counter()
        for what, text in (
            ("The shortcut is named", re.compile("follows mostly (patch share|coloured patches)")),
            ("All is done", "Download the results"),
        ):
            user.page.get_by_text(text).first.wait_for(timeout=900_000)
            print(f"{what} after {time.perf_counter() - start:.0f} s")


def taking_the_offer(study: StudyFolder) -> None:
    library.remember(study)
    with server(library.home()) as (address, _), dashboard(f"{address}/results") as user:
        user.page.set_default_timeout(900_000)
        user.page.get_by_role("button", name="Run the tests").click()
        start = time.perf_counter()
        user.page.get_by_role("button", name="Try that on a few images").click()
        (accept := user.page.get_by_role("button", name="Start again with rounded scores")).wait_for()
        print(f"The offer after {time.perf_counter() - start:.0f} s:", end=" ")
        print(*user.page.get_by_text("(bfloat16).").all_inner_texts())
        accept.click()
        user.page.get_by_text("Download the results").first.wait_for()
        print(f"All is done after {time.perf_counter() - start:.0f} s")


def first_matches(study: StudyFolder) -> None:
    words_files.fetch()
    library.remember(study)
    with server(library.home()) as (address, _), dashboard(f"{address}/features") as user:
        user.click("Define your own", "tab")
        user.click("By words or example", "radio")
        user.page.get_by_role("textbox", name="Say it in words").fill("hair")
        start = time.perf_counter()
        user.page.keyboard.press("Enter")
        user.page.get_by_role("button", name="Find matching images").click()
        user.page.get_by_text("The best matches among").wait_for(timeout=900_000)
        print(f"The first matches of a phrase after {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", featureuse.AuditWarning)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FEATUREUSE_HOME"] = f"{scratch}/home"
        data = Path(sys.argv[1]).resolve()
        study = real_study(data, Path(scratch) / "study")
        after_pressing_run(study)
        print("Clicks:", click_seconds(study))
        print(f"--help: {command_seconds('--help'):.1f} s")
        print(f"A run with nothing to do: {command_seconds('run', study.folder):.1f} s")
        print(f"The example: {command_seconds('example', 'lesions', '--out', f'{scratch}/demo'):.0f} s")
        first_matches(study)
        if processor_has_bfloat16():
            print("In bfloat16 from the start:")
            after_pressing_run(real_study(data, Path(scratch) / "reduced", precision="bfloat16"))
            taking_the_offer(real_study(data, Path(scratch) / "offered"))
