"""What some scorers need for each row besides its image and mask: further files, keypoints or annotations."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featureuse._base.errors import InputError, listing
from featureuse._base.files import value_hash
from featureuse.data import folders
from featureuse.data.coco import read_coco
from featureuse.data.ids import match_ids
from featureuse.data.keypoints import positions
from featureuse.features import ids
from featureuse.features.options import Color, FeatureOptions, Object, Patches, Region, Structures
from featureuse.features.photo import STRUCTURES


@dataclass(frozen=True)
class Rows:
    files: pd.DataFrame  # id, image, mask
    frame: pd.DataFrame
    base: Path  # what the options' paths are relative to
    seed: int


Inputs = tuple[list[Any], list[str]]  # each row's input, and a key that changes when it does


def random_axis(options: FeatureOptions, rows: Rows) -> Inputs:
    draws = ids.uniform(rows.files["id"], rows.seed + 1).tolist()  # not the draw behind `noise`
    return draws, list(map(repr, draws))


def masks(options: Patches | Region, rows: Rows) -> Inputs:
    if options.folder is None:
        return [None] * len(rows.files), [""] * len(rows.files)
    folder = rows.base / options.folder
    images = rows.files[["id", "image"]].set_axis(["id", "path"], axis=1)
    return _paths(folders.masks_of(images, folders.find_images(folder, "masks"), folder))


def structures(options: Structures, rows: Rows) -> Inputs:
    found = folders.find_images(rows.base / str(options.folder), "annotations")
    each = [_paths(folders.pick(found, rows.files["id"] + f"_attribute_{name}")) for name in STRUCTURES]
    if not any(any(paths) for paths, _ in each):
        raise InputError(
            f"No file in '{options.folder}' ({listing(found['id'].head(2))}) is named ID_attribute_NAME.png."
        )
    paths, stamps = (zip(*part, strict=True) for part in zip(*each, strict=True))
    return list(map(list, paths)), list(map("".join, stamps))


def keypoints(options: Color, rows: Rows) -> Inputs:
    each = [positions(rows.frame, name) for name in options.keypoints]
    points = [
        [None if np.isnan(own[row, 0]) else tuple(own[row].tolist()) for own in each] for row in range(len(rows.files))
    ]
    return points, list(map(repr, points))


def objects(options: Object, rows: Rows) -> Inputs:
    coco = read_coco(rows.base / options.file)
    annotated = coco.of_category(options.category)
    found = match_ids(rows.files["id"], coco.images["file_name"])
    if (found < 0).all():
        raise InputError(
            f"No image of the annotations ({listing(coco.images['file_name'].head(2))}) is named after an id "
            f"({listing(rows.files['id'].head(2))}). Choose the annotations of these images."
        )
    own = [annotated[index] if index >= 0 else None for index in found]
    return own, [value_hash(one and vars(one)) for one in own]


def _paths(picked: pd.DataFrame) -> Inputs:
    return [path if isinstance(path, str) else None for path in picked["path"]], picked["stamp"].fillna("").to_list()
