"""The ISIC challenges of 2017 to 2024: ground truth for each split, mostly one-hot, and metadata apart from it."""

import re
from functools import reduce
from pathlib import Path

import pandas as pd

from featureuse._base.errors import InputError
from featureuse.data.ids import require_unique
from featureuse.data.tables import read_table

NO_DIAGNOSES = ["score_weight", "validation_weight"]
# What a row of zeros is, by the columns of the ground truth: those of 2017, and of 2024.
ALL_ZERO = {r"\w*keratosis melanoma|melanoma \w*keratosis": "nevus", "malignant": "benign"}


def sources(root: Path) -> list[Path]:
    patterns = ("ISIC*.csv", "ISIC*/ISIC*.csv", "metadata.csv", "ISIC*/metadata.csv", "ISIC*/ISIC*/metadata.csv")
    files = sorted(file for pattern in patterns for file in root.glob(pattern))
    files = [file for file in files if re.search("(?i)groundtruth|metadata|lesiongroupings|supplement", file.name)]
    return files if any(map(_is_truth, files)) else []


def table(root: Path) -> pd.DataFrame:
    """Later files only fill gaps, and only images with a ground truth are kept."""
    truths = [_truth(file) for file in sources(root) if _is_truth(file)]
    metadata = [_by_image(file) for file in sources(root) if not _is_truth(file)]
    ids = pd.concat([truth.index.to_series() for truth in truths]).unique()
    merged = reduce(pd.DataFrame.combine_first, [*truths, *metadata]).reindex(ids)
    return merged[list(dict.fromkeys(name for part in [*truths, *metadata] for name in part))].reset_index(names="id")


def _is_truth(file: Path) -> bool:
    return "groundtruth" in file.name.lower()


def _by_image(file: Path) -> pd.DataFrame:
    frame = read_table(file).frame
    require_unique(frame.iloc[:, 0], file.name)
    return frame.set_index(frame.columns[0])


def _truth(file: Path) -> pd.DataFrame:
    frame = _by_image(file).drop(columns=NO_DIAGNOSES, errors="ignore")
    if "diagnosis" not in frame:
        if not frame.isin([0, 1]).all(axis=None) or frame.sum(axis=1).max() > 1:
            raise InputError(f"'{file.name}' is not one-hot, as ISIC's ground truth is. Add it as a table instead.")
        columns = " ".join(frame.columns).lower()
        rest = next((label for pattern, label in ALL_ZERO.items() if re.fullmatch(pattern, columns)), "other")
        frame = frame.idxmax(axis=1).where(frame.any(axis=1), rest).to_frame("diagnosis")
    split = re.search("train|validation|test", file.name.lower())
    return frame.assign(split=split[0]) if split else frame
