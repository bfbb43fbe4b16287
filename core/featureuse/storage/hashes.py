"""The content hash of each input file, remembered by its name, size and time."""

from pathlib import Path

import pandas as pd

from featureuse._base.files import stamp_of
from featureuse._base.progress import Progress
from featureuse.data.images import content_hash, out_of_reach
from featureuse.storage.cache import Store
from featureuse.storage.listings import LISTINGS


def stamp(path: Path) -> str:
    """Of a file, or of a folder's images. Empty where there is nothing."""
    if path.is_dir():
        return LISTINGS.of(path).stamp
    return f"{path.name}|{stamp_of(path.stat())}" if path.is_file() else ""


def known(study_folder: Path, stamps: pd.Series) -> pd.Series:
    """Missing where the file is new or has changed."""
    rows, _ = Store(study_folder, "hashes").look_up(stamps)
    return rows.reindex(columns=["hash"])["hash"].astype("str").where(rows.notna().any(axis=1))


def learn(study_folder: Path, files: pd.DataFrame, progress: Progress) -> None:
    """Hash those of the files, given as `path` and `stamp`, that are not known."""
    files = files.dropna().drop_duplicates("stamp").reset_index(drop=True)
    new = files[known(study_folder, files["stamp"]).isna()]
    with Store(study_folder, "hashes").adding() as writer:
        for done, (path, own_stamp) in enumerate(zip(new["path"], new["stamp"], strict=True)):
            progress("Looking for new and changed files", done, len(new))
            try:
                content = content_hash(path)
            except OSError as error:
                if away := out_of_reach(path, error):
                    raise away from None
                content = own_stamp  # the decoder will say why it cannot be read
            writer.add(own_stamp, hash=content)
