"""Finding images in a folder, and each image's mask."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from featureuse._base.errors import InputError, listing
from featureuse._base.files import stamp_of
from featureuse.data import arrays
from featureuse.data.cells import as_text
from featureuse.data.ids import IMAGE_SUFFIXES, match_ids

MASK_SUFFIX = r"(?i)[_\-. ](?:segmentation|segment|seg|mask|lesion|gt)$"
MASK_FOLDER = r"(?i)(?:lesion[_\- ]?)?(?:mask|segmentation)s?"
MOST_FOLDERS = 20
ANY_SUFFIX = r"[_\-. ][A-Za-z_]+$"


def find_images(folder: Path, what: str = "images") -> pd.DataFrame:
    """A row per image at any depth: `id` (its path below the folder, without suffix), `path` and `stamp`.

    The stamp changes when the file does. An array file, or a folder with only such files, counts as a folder of images.
    """
    if not (folder.is_dir() or arrays.array_files(folder)):
        raise InputError(f"There is no folder of {what} at '{folder}'. Check the path, or choose the folder again.")
    files = sorted(_walk(str(folder), "", {folder.resolve()})) if folder.is_dir() else []
    found = pd.DataFrame(files or arrays.listing(folder), columns=["id", "path", "stamp"])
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
            yield name.rpartition(".")[0], entry.path, f"{name}|{stamp_of(stat)}"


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
    if (found < 0).any() and (copies := files["id"].str.lower().duplicated()).any():
        # Kaggle's HAM10000 holds each folder twice, in two letter cases.
        found = np.where(found < 0, match_ids(ids, files["id"].mask(copies)), found)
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


def propose_folders(root: Path, files: pd.DataFrame, ids: pd.Series) -> tuple[Path | None, Path | None]:
    """The folders in `root` with most images, and most masks, of these ids. `files` is the listing of `root`."""
    top = files["id"].str.partition("/")
    folder = top[0].where((top[1] == "/") & ~files["path"].str.fullmatch(arrays.ITEM.pattern), "")
    is_mask = files["id"].str.contains(MASK_SUFFIX) | folder.str.fullmatch(MASK_FOLDER)

    def best(chosen: pd.Series, *, suffixes: bool) -> Path | None:
        parts = {name: own for name, own in files[chosen].groupby(folder[chosen]) if name}
        # The root comes last, so that a tie goes to the narrower folder.
        parts = {**(parts if len(parts) <= MOST_FOLDERS else {}), "": files[chosen]}
        counts = {
            name: pick(own.reset_index(drop=True), ids, suffixes=suffixes)["path"].notna().sum()
            for name, own in parts.items()
        }
        return root / max(counts, key=counts.__getitem__) if any(counts.values()) else None

    return best(~is_mask, suffixes=False), best(is_mask, suffixes=True)


def folder_of_paths(paths: pd.Series, base: Path) -> Path | None:
    """The folder that holds these files, if the column names any. Relative paths start from `base`."""
    names = as_text(paths.dropna()).str.replace("\\", "/", regex=False)
    if not names.head(20).str.lower().str.endswith(IMAGE_SUFFIXES).all():
        return None
    examples = names.groupby(names.str.rpartition("/")[0]).first()
    parents = [file.parent.resolve() for name in examples if (file := base / name).is_file()]
    return Path(os.path.commonpath(parents)) if parents else None
