"""The images in a folder. Looking at 100,000 files takes longer than a click may, so the dashboard does it apart."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from featureuse._base.errors import InputError
from featureuse.data.folders import files_in, find_images
from featureuse.data.grey import in_grey_range
from featureuse.data.ids import PICTURE_SUFFIXES

SLOW_SECONDS = 0.05  # a tenth of what a click may take
KEPT = 8


@dataclass(frozen=True)
class Listing:
    files: pd.DataFrame | InputError
    stamp: str  # changes when any file does
    what: str
    seconds: float  # that the next look will take
    taken: float
    walked: int | None  # while its files hash to this, the listing holds

    @property
    def period(self) -> float:
        """Between looks, so that they take a twentieth of a core."""
        return max(5, 20 * self.seconds)

    @property
    def age(self) -> float:
        return time.monotonic() - self.taken


class Listings:
    def __init__(self) -> None:
        self.watched = False  # whether someone keeps calling `changed`
        self._known: dict[Path, Listing] = {}

    def of(self, folder: Path, what: str = "images") -> Listing:
        known = self._slow.get(folder)
        return known if self.watched and known and known.age < 2 * known.period else self._look(folder, what)

    @property
    def _slow(self) -> dict[Path, Listing]:
        return {folder: known for folder, known in list(self._known.items()) if known.seconds > SLOW_SECONDS}

    @property
    def any_slow(self) -> bool:
        return bool(self._slow)

    def changed(self) -> bool:
        """Look again at the large folders that are due."""
        due = [(folder, known) for folder, known in self._slow.items() if known.age > known.period]
        changes = [self._look(folder, known.what).stamp != known.stamp for folder, known in due]
        return any(changes)

    def _look(self, folder: Path, what: str) -> Listing:
        start, known, walked = time.monotonic(), self._known.get(folder), None
        files: pd.DataFrame | InputError
        try:
            found = files_in(folder)
            walking = time.monotonic() - start
            if known and known.what == what and known.walked == hash(tuple(found)):
                files, stamp = known.files, known.stamp
            else:
                with in_grey_range(None):  # the listing is shared, and each study applies its own
                    files = find_images(folder, what, found)
                stamp = hashlib.sha256("".join(files["stamp"].to_list()).encode(errors="replace")).hexdigest()
            # How any other file is read depends on the decoders that are installed, too.
            if found and all(name.lower().endswith(PICTURE_SUFFIXES) for name, _, _ in found):
                walked = hash(tuple(found))
        except InputError as error:
            files, stamp = error, ""
        seconds = time.monotonic() - start if walked is None else walking
        listing = Listing(files, stamp, what, seconds, time.monotonic(), walked)
        others = [(other, kept) for other, kept in list(self._known.items()) if other != folder]
        self._known = dict([*others, (folder, listing)][-KEPT:])
        return listing


LISTINGS = Listings()
