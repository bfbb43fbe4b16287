"""Finding images in a folder, and each image's mask."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from featureuse._base.errors import InputError, listing
from featureuse.data.ids import IMAGE_SUFFIXES, match_ids

MASK_SUFFIX = r"(?i)[_\-. ](?:segmentation|segment|seg|mask|lesion|gt)$"
ANY_SUFFIX = r"[_\-. ][A-Za-z_]+$"


def find_images(folder: Path, what: str = "images") -> pd.DataFrame:
    """A row per image at any depth: `id` (its path below the folder, without suffix), `path` and `stamp`.

    The stamp changes when the file does.
    """
    if not folder.is_dir():
        raise InputError(f"There is no folder of {what} at '{folder}'. Check the path, or choose the folder again.")
    found = pd.DataFrame(sorted(_walk(str(folder), "", {folder.resolve()})), columns=["id", "path", "stamp"])
    if found.empty:
        raise InputError(f"'{folder}' holds no {what}. Choose a folder with {', '.join(IMAGE_SUFFIXES)} files.")
    return found


def _walk(folder: str, prefix: str, seen: set[Path]) -> Iterator[tuple[str, str, str]]:
    try:
        with os.scandir(folder) as scan:
            entries = [entry for entry in scan if not entry.name.startswith(".")]
    except OSError as error:
        raise InputError(f"The folder '{folder}' cannot be read ({error.strerror}). Check its permissions.") from error
    for entry in entries:
        if entry.is_dir():
            if (target := Path(entry.path).resolve()) not in seen:
                yield from _walk(entry.path, f"{prefix}{entry.name}/", seen | {target})
        elif entry.name.lower().endswith(IMAGE_SUFFIXES):
            stat = entry.stat(follow_symlinks=entry.is_file())
            name = prefix + entry.name
            yield name.rpartition(".")[0], entry.path, f"{name}|{stat.st_size}|{stat.st_mtime_ns}"


def without_masks(images: pd.DataFrame) -> pd.DataFrame:
    """Drop the masks that lie among their images, and refuse images that share an id."""
    plain = images["id"].str.replace(MASK_SUFFIX, "", regex=True)
    images = images[(plain == images["id"]) | ~plain.isin(images["id"])].reset_index(drop=True)
    twins = images[images["id"].duplicated(keep=False)]
    if len(twins):
        names = [Path(path).name for path in twins["path"].head(2)]
        raise InputError(f"The images {listing(names)} have the same id. Keep masks and copies in another folder.")
    return images


def pick(files: pd.DataFrame, ids: pd.Series, *, suffixes: bool = False) -> pd.DataFrame:
    """The file of each id, in the ids' order; empty where there is none. A mask's name may add a suffix to the id."""
    found = match_ids(ids, files["id"])
    for pattern in (MASK_SUFFIX, ANY_SUFFIX) if suffixes else ():
        if (found < 0).any():
            found = np.where(found < 0, match_ids(ids, files["id"].str.replace(pattern, "", regex=True)), found)
    return files.reindex(found).set_axis(ids.index)


def masks_of(images: pd.DataFrame, masks: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """The mask of each of these images, which may share the masks' folder."""
    others = masks[~masks["path"].isin(images["path"])].reset_index(drop=True)
    if others.empty:
        raise InputError(f"'{folder}' holds the images, and no masks. Choose the folder of the masks.")
    picked = pick(others, images["id"], suffixes=True)
    if picked["path"].isna().all():
        raise InputError(
            f"No mask in '{folder}' ({listing(masks['id'].head(2))}) is named after an image "
            f"({listing(images['id'].dropna().head(2))}). Name each mask ID.png or ID_segmentation.png."
        )
    return picked
