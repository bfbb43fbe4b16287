"""The product as it is installed and started."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from browsing import server

ROOT = Path(__file__).parents[1]


def test_both_entry_scripts_have_the_same_settings():
    copies = [
        folder / ".streamlit" / "config.toml" for folder in (ROOT / "dashboard", ROOT / "dashboard/featureuse_ui")
    ]
    assert copies[0].read_bytes() == copies[1].read_bytes()


@pytest.mark.parametrize(
    "command",
    [("featureuse", "dashboard", "--port"), ("streamlit", "run", str(ROOT / "dashboard" / "app.py"), "--server.port")],
    ids=["featureuse", "streamlit"],
)
def test_the_server_listens_on_this_computer_only(tmp_path, command):
    with server(tmp_path, (sys.executable, "-m", *command)) as (_, process):
        listening = {one.laddr.ip for one in process.net_connections() if one.status == "LISTEN"}
    assert listening
    assert listening <= {"127.0.0.1", "::1"}


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = set(wheel.namelist())
    for package in (ROOT / "core" / "featureuse", ROOT / "dashboard" / "featureuse_ui"):
        files = [path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
        assert {path.relative_to(package.parent).as_posix() for path in files} <= packed
    script = """
import featureuse_ui
from streamlit.testing.v1 import AppTest
assert "site" in featureuse_ui.__file__
page = AppTest.from_string("from featureuse_ui.views import guide; guide.show()", default_timeout=60).run()
assert "three verdicts" in page.markdown[0].value
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
