"""Finding images in a folder, and each image's mask."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from featureuse._base.errors import InputError, counted, listing
from featureuse._base.files import stamp_of
from featureuse.data import arrays, dicom, grey_sets
from featureuse.data.cells import as_text
from featureuse.data.grey import MARK
from featureuse.data.ids import IMAGE_SUFFIXES, PICTURE_SUFFIXES, match_ids
from featureuse.data.images import AND, Unreadable, looks_like_a_mask
from featureuse.data.tables import TABLE_SUFFIXES

MASK_SUFFIX = r"(?i)[_\-. ](?:(?:segmentation|segment|seg|mask)(?:[_\- ]?\d{1,2})?|lesion|gt)$"
MASK_NUMBER = r"(?i)([_\-. ](?:segmentation|segment|seg|mask))[_\- ]?\d{1,2}$"  # as in BUSI's NAME_mask_1
MASK_FOLDER = r"(?i)(?:lesion[_\- ]?)?(?:mask|segmentation)s?"
MOST_FOLDERS = 20
ANY_SUFFIX = r"[_\-. ][A-Za-z_]+$"
ANNOTATION = r"(?i)_attribute_[a-z_]+$"  # as in ISIC 2018
SUPERPIXELS = r"(?i)_superpixels$"  # as in ISIC 2017
# Nobody takes these for images, so they are skipped without a word.
COMPANIONS = (*TABLE_SUFFIXES, ".json", ".xml", ".md", ".pdf", ".toml", ".yaml", ".yml", ".db", ".ini", ".py")
LOOKED_AT = 5  # images, to tell whether they are masks


def files_in(folder: Path) -> list[tuple[str, str, str]]:
    """The name below the folder, the path and the stamp of each file that may be an image."""
    return sorted(_walk(str(folder), "", {folder.resolve()})) if folder.is_dir() else []


def find_images(folder: Path, what: str = "images", files: list[tuple[str, str, str]] | None = None) -> pd.DataFrame:
    """A row per image at any depth: `id` (its path below the folder, without suffix), `path` and `stamp`.

    The stamp changes when the file does. An array file, or a folder with only such files, counts as a folder of images.
    `header` is that of a DICOM file. `attrs["notes"]` says which files were skipped, and why.
    """
    if not (folder.is_dir() or arrays.array_files(folder)):
        raise InputError(f"There is no folder of {what} at '{folder}'. Check the path, or choose the folder again.")
    rows: list[tuple[str, str, str, dicom.Header | None]] = []
    skipped: dict[str, list[str]] = {}
    for name, path, stamp in files_in(folder) if files is None else files:
        is_picture = name.lower().endswith(PICTURE_SUFFIXES)
        stem = id_of(name)
        header = None if is_picture else dicom.header(path, stamp)
        if not is_picture and header is None:
            skipped.setdefault("not in a format that FeatureUse reads", []).append(name)
        elif header and header.problem:
            skipped.setdefault(header.problem, []).append(name)
        elif re.search(SUPERPIXELS, stem):
            skipped.setdefault("a map of superpixels", []).append(name)
        else:
            rows.append((stem, path, stamp + (header.reading if header else ""), header))
    stacked = [] if rows else [(*row, None) for row in arrays.listing(folder)]
    found = pd.DataFrame(sorted(rows, key=lambda row: row[:2]) or stacked, columns=["id", "path", "stamp", "header"])
    notes = [] if stacked else [_skip_note(names, reason) for reason, names in skipped.items()]
    if found.empty:
        cure = f"Choose a folder with DICOM or {', '.join(PICTURE_SUFFIXES)} files."
        raise InputError(" ".join([f"'{folder}' holds no {what}.", *notes, cure]))
    found.attrs["notes"] = notes
    # Masks among the images must not widen their range.
    return grey_sets.with_range(found, ~_masks_among(found)) if what == "images" else found


def id_of(name: str) -> str:
    """What follows the last dot of a DICOM file's name is often part of its UID."""
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def _skip_note(names: list[str], reason: str) -> str:
    return f"Skipped {counted(len(names), 'file')} ({listing(names, 2)}): {reason}."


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
        elif entry.name.lower().endswith(IMAGE_SUFFIXES) or (
            entry.is_file() and not entry.name.lower().endswith(COMPANIONS)
        ):
            stat = entry.stat(follow_symlinks=entry.is_file())
            name = prefix + entry.name
            yield name, entry.path, f"{name}|{stamp_of(stat)}"


def _masks_among(files: pd.DataFrame) -> pd.Series:
    plain = files["id"].str.replace(MASK_SUFFIX, "", regex=True).str.replace(ANNOTATION, "", regex=True)
    return (plain != files["id"]) & plain.isin(files["id"])


def _look_like_masks(images: pd.DataFrame) -> bool:
    for path in images["path"].iloc[:: max(1, len(images) // LOOKED_AT)][:LOOKED_AT]:
        with suppress(Unreadable):
            if looks_like_a_mask(path):
                continue
        return False
    return True


def about_skipped(files: pd.DataFrame) -> list[str]:
    """The files of a folder's listing that do not count as images, and why."""
    masks = _masks_among(files)
    notes = list(files.attrs["notes"])
    if masks.any():
        notes.append(_skip_note(files["id"][masks].to_list(), "a mask of another image"))
    return notes


def doubts_about(files: pd.DataFrame) -> list[str]:
    """What to warn of in a folder of images. Drawings and digits can have two levels too, so that is no error."""
    two_levels = "These images have only two levels, as masks do. If they are masks, choose the images' folder."
    return about_skipped(files) + ([two_levels] if _look_like_masks(files[~_masks_among(files)]) else [])


def without_masks(images: pd.DataFrame) -> pd.DataFrame:
    """Drop the masks that lie among their images, and refuse a folder of masks, or images that share an id."""
    images = images[~_masks_among(images)].reset_index(drop=True)
    first = Path(images["path"][0])
    named_so = images["id"].str.contains(MASK_SUFFIX).all() or re.search("(?i)mask|segmentation", first.parent.name)
    if named_so and _look_like_masks(images):
        raise InputError(
            f"'{first.parent.name}' holds masks, not images. Give it as the masks, and choose the images' own folder."
        )
    twins = images[images["id"].duplicated(keep=False)]
    if len(twins):
        names = [Path(re.sub(MARK, "", path)).name for path in twins["path"].head(2)]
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
    image_files = images["path"].dropna().astype("str").str.replace(MARK, "", regex=True)
    others = masks[~masks["path"].isin(image_files)].reset_index(drop=True)
    if others.empty:
        raise InputError(f"'{folder}' holds the images, and no masks. Choose the folder of the masks.")
    picked = pick(_numbered_together(others), images["id"], suffixes=True)
    if picked["path"].isna().all():
        raise InputError(
            f"No mask in '{folder}' ({listing(masks['id'].head(2))}) is named after an image "
            f"({listing(images['id'].dropna().head(2))}). Name each mask ID.png or ID_segmentation.png."
        )
    return picked


def _numbered_together(masks: pd.DataFrame) -> pd.DataFrame:
    names = masks["id"].str.replace(MASK_NUMBER, r"\1", regex=True)
    if (names == masks["id"]).all():
        return masks
    return masks.groupby(names, sort=False).agg({"path": AND.join, "stamp": "|".join}).reset_index()


def about_masks(paths: pd.Series) -> list[str]:
    count = sum(AND in path for path in paths.dropna())
    return (
        [f"{counted(count, 'image has', 'images have')} several masks, which together are the region."] if count else []
    )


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
