"""Reading COCO instance annotations."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featureuse._base.arrays import Pixels
from featureuse._base.errors import InputError, unknown


@dataclass(frozen=True)
class Annotated:
    """One image's instances of one category."""

    height: int
    width: int
    shapes: list[Any]  # each a list of polygons, or run lengths

    def mask(self) -> Pixels:
        import cv2

        mask = np.zeros((self.height, self.width), np.uint8)
        fine = None
        for shape in self.shapes:
            if isinstance(shape, dict):
                runs = _run_lengths(shape["counts"]) if isinstance(shape["counts"], str) else shape["counts"]
                flat = np.repeat(np.arange(len(runs), dtype=np.uint8) % 2, runs)
                mask |= np.resize(flat, (self.width, self.height)).T
                continue
            # Filling includes the outline, which would swell small objects: draw finer, and sample the pixel centres.
            fine = np.zeros((3 * self.height, 3 * self.width), np.uint8) if fine is None else fine
            for polygon in shape:
                cv2.fillPoly(fine, [(np.reshape(polygon, (-1, 2)) * 3).astype(np.int32)], 1)
        return mask if fine is None else mask | fine[1::3, 1::3]


@dataclass(frozen=True)
class Coco:
    images: pd.DataFrame  # id, file_name, height, width
    shapes: dict[str, dict[int, list[Any]]]  # by category and image id

    def of_category(self, name: str) -> list[Annotated]:
        if name not in self.shapes:
            raise unknown("category", name, self.shapes)
        return [Annotated(row.height, row.width, self.shapes[name].get(row.id, [])) for row in self.images.itertuples()]


def read_coco(path: Path) -> Coco:
    if not path.is_file():
        raise InputError(f"There are no annotations at '{path}'. Check the path, or choose the file again.")
    return _read(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _read(path: Path, modified: int) -> Coco:
    try:
        content = json.loads(path.read_bytes())
        names = {category["id"]: category["name"] for category in content["categories"]}
        shapes: dict[str, dict[int, list[Any]]] = {name: defaultdict(list) for name in names.values()}
        for one in content["annotations"]:
            shapes[names[one["category_id"]]][one["image_id"]].append(one.get("segmentation") or _box(*one["bbox"]))
        return Coco(pd.DataFrame(content["images"])[["id", "file_name", "height", "width"]], shapes)
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"'{path.name}' is not a COCO instances file. Choose one that lists images, categories and annotations."
        ) from None


def _box(x: float, y: float, width: float, height: float) -> list[list[float]]:
    return [[x, y, x + width, y, x + width, y + height, x, y + height]]


def _run_lengths(packed: str) -> list[int]:
    """COCO packs each run into characters of five bits, from the fourth run on as its change from the last but one."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in packed):
        value |= (code & 0x1F) << shift
        shift += 5
        if not code & 0x20:
            value -= (1 << shift) * bool(code & 0x10)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
