"""A study that holds one of the published experiments."""

from pathlib import Path

from featureuse.study.experiments import EXPERIMENTS
from featureuse.study.folder import Study
from featureuse.study.settings import Analysis, Settings


def build(folder: Path, name: str, digits: Path | None) -> Study:
    options = {"name": name} | ({"folder": Study(folder).stored(digits)} if digits else {})
    return Study.create(
        folder, Settings(name=EXPERIMENTS[name].title, analyses=[Analysis(kind="experiment", options=options)])
    )
