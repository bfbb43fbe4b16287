"""The product as it is installed and started."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from browsing import server

ROOT = Path(__file__).parents[1]


def test_both_entry_scripts_have_the_same_settings():
    copies = [
        folder / ".streamlit" / "config.toml" for folder in (ROOT / "dashboard", ROOT / "dashboard/featureuse_ui")
    ]
    assert copies[0].read_bytes() == copies[1].read_bytes()


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_users_own_settings_cannot_let_another_site_in(tmp_path):
    (tmp_path / ".streamlit").mkdir()
    lax = '[server]\nenableCORS = false\nenableXsrfProtection = false\ncorsAllowedOrigins = ["http://other.example"]\n'
    (tmp_path / ".streamlit" / "config.toml").write_text(lax, encoding="utf-8")
    with mock.patch.dict(os.environ, STREAMLIT_SERVER_ENABLE_CORS="false"), server(tmp_path) as (address, _):
        stream = f"{address.replace('http', 'ws')}/_stcore/stream"
        connect(stream, origin=address, proxy=None).close()
        with pytest.raises(InvalidStatus, match="403"):
            connect(stream, origin="http://other.example", proxy=None)


@pytest.mark.slow
def test_redirected_output_takes_any_letter():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-m", "featureuse", "example", "ℜ"], env=environment, capture_output=True)
    assert "'ℜ'" in done.stderr.decode()
    done = subprocess.run([sys.executable, "-m", "featureuse", "example"], env=environment, capture_output=True)
    assert (done.returncode, "ℜ" in done.stdout.decode()) == (0, True)


@pytest.mark.slow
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
