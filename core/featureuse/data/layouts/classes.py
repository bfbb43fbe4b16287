"""A folder per class, perhaps inside a folder per split."""

from pathlib import Path

import pandas as pd

from featureuse._base.errors import InputError
from featureuse.data import folders
from featureuse.data.cells import as_text

SPLITS = r"(?i)(?:.*[_\- ])?(?:train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?)(?:[_\- ]?(?:set|data))?"


def sources(root: Path) -> list[Path]:
    return [root] if root.is_dir() else []


def table(root: Path) -> pd.DataFrame:
    """What lies between the class and the image, often a patient, is the column `folder`."""
    ids = as_text(folders.without_masks(folders.find_images(root))["id"]).rename("id")
    frame, rest = ids.to_frame(), ids.str.rpartition("/")[0]
    if (top := rest.str.partition("/"))[0].str.fullmatch(SPLITS).all():
        frame["split"], rest = top[0], top[2]
    inner = rest.str.partition("/")
    frame["label"] = inner[0].mask((inner[0] == "") | inner[0].str.fullmatch(folders.MASK_FOLDER))
    if frame["label"].nunique() < 2:
        raise InputError(
            f"'{root.name}' has no folder per class, and is no data set that FeatureUse knows. "
            "Add its table of labels first, and then its images."
        )
    return frame.assign(folder=rest) if (inner[2] != "").any() else frame
