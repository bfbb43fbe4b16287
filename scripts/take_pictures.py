"""Follows docs/tutorial.md in Chromium, and saves its pictures in assets/.

featureuse example lesions --out demo
python scripts/take_pictures.py demo
"""

import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from browsing import dashboard, server  # noqa: E402

ASSETS, PATIENCE = ROOT / "assets", 600_000


def walk(user, files: Path, scratch: Path) -> None:
    page = user.page

    def picture(name: str) -> None:
        page.mouse.move(0, 0)
        page.wait_for_timeout(1500)
        page.screenshot(path=ASSETS / f"{name}.png")

    def finished() -> None:
        page.get_by_role("button", name="Cancel").wait_for(state="detached", timeout=PATIENCE)
        user.settle()

    user.type("Name of the study", "Lesions")
    user.type("Table (CSV", files / "metadata.csv")
    user.type("Image folder", files / "images")
    user.type("Mask folder", files / "masks")
    for model in ("fair", "shortcut"):
        if model == "shortcut":
            user.tick("Add another model")
        user.type("Weights file", files / f"{model}.safetensors")
        user.type("Input size", "48")
        user.type("Class names", "melanoma, nevus")
        user.tick("None of these rows")
        user.click("Add this model")
        finished()
    page.get_by_role("heading", name="Models").last.evaluate("heading => heading.scrollIntoView()")
    picture("models")
    user.click("Next: choose features")
    for feature in ("patch_share", "Age", "Sex", "Border regularity"):
        user.tick(feature)
    user.click("Run the tests")
    user.sees("What does it rely on?")
    user.click("Set the criteria")
    user.tick("At a sensitivity of")
    for label, floor in {"Cases found": "70", "Others cleared": "40"}.items():
        page.get_by_role("spinbutton", name=label).fill(floor)
        page.keyboard.press("Enter")
        user.settle()
    page.get_by_role("dialog").screenshot(path=ASSETS / "criteria.png")
    user.click("Use this decision")
    picture("example")
    user.click("Run the stress test")
    finished()
    page.set_viewport_size({"width": 1280, "height": 1080})
    picture("stress-test")
    user.go("Report")
    page.get_by_role("textbox", name="Intended use").fill("Deciding which lesions a dermatologist should see.")
    page.keyboard.press("Control+Enter")
    user.settle()
    user.click("Make the pages")
    with page.expect_download() as started:
        page.get_by_role("button", name="Download the pages").click()
    started.value.save_as(sheets := scratch / "to-sign.html")
    page.goto(sheets.as_uri())
    page.wait_for_timeout(1500)
    page.locator(".sheet").last.screenshot(path=ASSETS / "page-to-sign.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, server(Path(folder)) as (url, _), dashboard(url, 1280, 800) as person:
        walk(person, Path(sys.argv[1]).resolve() / "files", Path(folder))
