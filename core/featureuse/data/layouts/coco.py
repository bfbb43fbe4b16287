"""COCO: a 0/1 column for each category that occurs."""

from pathlib import Path

import pandas as pd

from featureuse.data.coco import read_coco


def sources(root: Path) -> list[Path]:
    """The archive of annotations holds every split's, so those of splits without a folder are left alone."""
    files = sorted([*root.glob("annotations/instances_*.json"), *root.glob("instances_*.json")])
    present = [file for file in files if any((folder / _split(file)).is_dir() for folder in (root, root / "images"))]
    return present or files


def table(root: Path) -> pd.DataFrame:
    parts = []
    for file in sources(root):
        coco = read_coco(file)
        shown = {name: coco.images["id"].isin(own).astype(int) for name, own in coco.shapes.items() if own}
        parts.append(pd.DataFrame({"id": coco.images["file_name"], "split": _split(file), **shown}))
    return pd.concat(parts, ignore_index=True).fillna(0)


def _split(file: Path) -> str:
    return file.stem.removeprefix("instances_")
