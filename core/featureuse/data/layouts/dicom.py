"""DICOM files with no table. The study adds the columns of their headers."""

from itertools import islice
from pathlib import Path

import pandas as pd

from featureuse.data import folders
from featureuse.data.dicom import is_dicom

LOOKED_AT = 20  # files: a few others may lie among them


def sources(root: Path) -> list[Path]:
    files = (file for file in root.glob("*") if file.is_file())
    # On a disc, that is the DICOMDIR, and the folders beside it are patients and no classes.
    return (
        [root] if (root / "DICOMDIR").is_file() or any(is_dicom(str(file)) for file in islice(files, LOOKED_AT)) else []
    )


def table(root: Path) -> pd.DataFrame:
    return pd.DataFrame({"id": folders.without_masks(folders.find_images(root))["id"]})
