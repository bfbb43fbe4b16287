"""Starting the dashboard and driving it in Chromium."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 120_000
expect.set_options(timeout=PATIENCE)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def server(home, command=(sys.executable, "-m", "featureuse", "dashboard", "--port"), cwd=None):
    """Yields the address and the process. The command's last word takes the port."""
    port = free_port()
    home.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"FEATUREUSE_HOME": str(home), "STREAMLIT_SERVER_HEADLESS": "true"}
    with (home / "server.log").open("w", encoding="utf-8") as log:
        process = psutil.Popen(
            [*command, str(port)], env=environment, cwd=cwd or home, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None, (home / "server.log").read_text(encoding="utf-8")
            time.sleep(0.1)
        yield f"http://localhost:{port}", process
    finally:
        if process.poll() is None:
            for one in [*process.children(recursive=True), process]:
                one.kill()
        process.wait()


class Dashboard:
    def __init__(self, page):
        self.page = page
        self.requests = []
        page.on("request", lambda request: self.requests.append(request.url))

    def settle(self):
        """Wait until the page has stopped redrawing itself, and check that it did not crash."""
        calm = 0
        for _ in range(PATIENCE // 100):
            idle = self.page.locator('[data-testid="stApp"][data-test-script-state="notRunning"]').count()
            calm = calm + 1 if idle else 0
            if calm == 4:
                break
            self.page.wait_for_timeout(100)
        crash = self.page.get_by_test_id("stException")
        assert not crash.count(), crash.first.inner_text()

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name).last.click()
        self.settle()

    def tick(self, text):
        """A tick box, a toggle, a radio button or an expander, by its words."""
        self.page.locator("label, summary").filter(has_text=text).last.click()
        self.settle()

    def type(self, label, text):
        field = self.page.get_by_role("textbox", name=label).last
        field.fill(str(text))
        field.press("Enter")
        self.settle()

    def select(self, label, option):
        field = self.page.get_by_role("combobox", name=re.compile(re.escape(label))).last
        field.scroll_into_view_if_needed()
        self.settle()  # scrolling closes the list
        field.click()
        field.fill(option)
        self.page.get_by_role("option", name=option, exact=True).click()
        field.blur()
        self.settle()

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()
        self.settle()

    def go(self, page):
        self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=page).click()
        self.settle()

    @property
    def matrix(self):
        return self.page.locator('[class*="st-key-matrix-"] .js-plotly-plot').first

    def click_cell(self, index):
        point = self.matrix.locator(".point").nth(index)
        point.scroll_into_view_if_needed()
        box = point.bounding_box()
        self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self.page.wait_for_timeout(200)
        self.page.mouse.down()
        self.page.mouse.up()
        self.settle()

    def drag(self, image, start, end):
        """From one point of an image to another, each as shares of its width and height."""
        picture = self.page.get_by_role("img", name=image)
        picture.scroll_into_view_if_needed()
        box = picture.bounding_box()
        for (x, y), button in ((start, self.page.mouse.down), (end, self.page.mouse.up)):
            self.page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
            button()
        self.settle()

    def download(self, name):
        with self.page.expect_download() as started:
            self.page.get_by_role("button", name=name).click()
        return pd.read_csv(started.value.path())


@contextmanager
def dashboard(address, width=1366, height=900, theme="light", settle=True):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": width, "height": height}, color_scheme=theme)
        page.set_default_timeout(PATIENCE / 4)
        user = Dashboard(page)
        page.goto(address)
        if settle:
            user.settle()
        yield user
        browser.close()


needs_chromium = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium on PATH, or its path in CHROMIUM"
)
