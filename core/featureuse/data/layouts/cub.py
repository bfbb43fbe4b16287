"""CUB-200-2011: species, split, each part as a keypoint, and each attribute as 0 or 1."""

from pathlib import Path

import pandas as pd

from featureuse._base.errors import InputError

LISTS = ("images.txt", "image_class_labels.txt", "classes.txt")
OPTIONAL = ("train_test_split.txt", "parts/parts.txt", "parts/part_locs.txt", "attributes/image_attribute_labels.txt")
ATTRIBUTE_NAMES = ("attributes/attributes.txt", "attributes.txt", "../attributes.txt")  # the archive has it outside
NOT_VISIBLE = 1  # the certainty that its labellers gave where they could not see the part


def sources(root: Path) -> list[Path]:
    if not all((root / name).is_file() for name in LISTS):
        return []
    return [root / name for name in (*LISTS, *OPTIONAL, *ATTRIBUTE_NAMES) if (root / name).is_file()]


def table(root: Path) -> pd.DataFrame:
    try:
        return _table(root)
    except (ValueError, LookupError, FileNotFoundError) as error:
        raise InputError(f"The lists in '{root.name}' are not those of CUB-200 ({error}). Unpack it again.") from None


def _table(root: Path) -> pd.DataFrame:
    frame = _names(root / "images.txt").to_frame("id")
    species = _names(root / "classes.txt").str.replace(r"^\d+\.", "", regex=True)
    frame["species"] = _numbers(root / "image_class_labels.txt", 2)[1].map(species)
    if (file := root / "train_test_split.txt").is_file():
        frame["split"] = _numbers(file, 2)[1].map({1: "train", 0: "test"})
    if (file := root / "parts" / "part_locs.txt").is_file():
        parts, points = _names(root / "parts" / "parts.txt").str.replace(" ", "_"), _numbers(file, 5)
        for part, own in points[points[4] == 1].groupby(1):
            frame[f"{parts[part]}_x"], frame[f"{parts[part]}_y"] = own[2], own[3]
    names = next((root / name for name in ATTRIBUTE_NAMES if (root / name).is_file()), None)
    if names and (file := root / "attributes" / "image_attribute_labels.txt").is_file():
        answers = _numbers(file, 4)
        seen = answers[answers[3] != NOT_VISIBLE].pivot(columns=1, values=2)
        frame = frame.join(seen.rename(columns=_names(names).str.replace("::", "_")))
    return frame.reset_index(drop=True)


def _names(file: Path) -> pd.Series:
    pairs = [
        line.strip().split(maxsplit=1) for line in file.read_text(encoding="utf-8-sig").splitlines() if line.strip()
    ]
    return pd.Series({int(number): name for number, name in pairs})


def _numbers(file: Path, columns: int) -> pd.DataFrame:
    """By image. Some lines of the attributes have a column too many, after those that are read."""
    return pd.read_csv(file, sep=r"\s+", header=None, usecols=range(columns)).set_index(0)
