"""A study that holds one of the published experiments."""

from pathlib import Path

from featureuse.experiments.methods import EXPERIMENTS
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Analysis, Settings


def build(folder: Path, name: str, digits: Path | None) -> StudyFolder:
    options = {"name": name} | ({"folder": StudyFolder(folder).stored(digits)} if digits else {})
    return StudyFolder.create(
        folder, Settings(name=EXPERIMENTS[name].title, analyses=[Analysis(kind="experiment", options=options)])
    )
