"""The images in a folder. Looking at 100,000 files takes longer than a click may, so the dashboard does it apart."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from featureuse._base.errors import InputError
from featureuse.data.folders import find_images
from featureuse.data.grey import in_grey_range

SLOW_SECONDS = 0.2
KEPT = 8


@dataclass(frozen=True)
class Listing:
    files: pd.DataFrame | InputError
    stamp: str  # changes when any file does
    what: str
    seconds: float
    taken: float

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
        self._slow: dict[Path, Listing] = {}

    def of(self, folder: Path, what: str = "images") -> Listing:
        known = self._slow.get(folder)
        return known if self.watched and known and known.age < 2 * known.period else self._look(folder, what)

    @property
    def any_slow(self) -> bool:
        return bool(self._slow)

    def changed(self) -> bool:
        """Look again at the large folders that are due."""
        due = [(folder, known) for folder, known in list(self._slow.items()) if known.age > known.period]
        changes = [self._look(folder, known.what).stamp != known.stamp for folder, known in due]
        return any(changes)

    def _look(self, folder: Path, what: str) -> Listing:
        start = time.monotonic()
        files: pd.DataFrame | InputError
        try:
            with in_grey_range(None):  # the listing is shared, and each study applies its own
                files = find_images(folder, what)
            stamp = hashlib.sha256("".join(files["stamp"].to_list()).encode(errors="replace")).hexdigest()
        except InputError as error:
            files, stamp = error, ""
        listing = Listing(files, stamp, what, time.monotonic() - start, time.monotonic())
        self._slow.pop(folder, None)
        if listing.seconds > SLOW_SECONDS:
            self._slow = dict([*self._slow.items(), (folder, listing)][-KEPT:])
        return listing


LISTINGS = Listings()
