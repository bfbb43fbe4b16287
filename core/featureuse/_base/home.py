"""This user's own folder."""

import os
from pathlib import Path


def home() -> Path:
    return Path(os.environ.get("FEATUREUSE_HOME") or Path.home() / "FeatureUse").expanduser().resolve()
