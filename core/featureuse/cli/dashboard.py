"""`featureuse dashboard`."""

import os
import runpy
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from featureuse.cli.console import Device
from featureuse.storage import library
from featureuse.storage.folder import StudyFolder

# Flags outrank the environment and every config file. This is patient data.
PRIVATE = (
    "--server.address=localhost",
    "--server.allowedHosts=localhost",
    "--server.allowedHosts=127.0.0.1",
    "--server.enableCORS=true",
    "--server.corsAllowedOrigins=http://localhost",
    "--server.enableXsrfProtection=true",
    "--browser.serverAddress=localhost",
    "--browser.gatherUsageStats=false",
)


def dashboard(
    study: Annotated[Path | None, typer.Argument(metavar="[STUDY]", help="By default, the last one opened.")] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the first free one from 8501.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Open the dashboard in a browser. It listens on this computer only."""
    if study is not None:
        library.remember(StudyFolder.open(study))
    if device != "auto":
        os.environ["FEATUREUSE_DEVICE"] = device  # its workers inherit it
    script = str(files("featureuse_ui") / "app.py")
    # Streamlit takes over this process, so that stopping the command stops the server on every system.
    sys.argv = ["streamlit", "run", script, *PRIVATE, *([f"--server.port={port}"] if port else [])]
    runpy.run_module("streamlit", run_name="__main__")
