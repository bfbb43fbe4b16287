"""Finding a study's files again after they have moved."""

from pathlib import Path

from featureuse._base.errors import InputError
from featureuse.storage.folder import StudyFolder
from featureuse.storage.paths import with_paths
from featureuse.storage.settings import Data
from featureuse.study.dataset import FILE_KINDS, load_dataset


def locate(study: StudyFolder, lost: Path, found: Path) -> None:
    """`lost` is now at `found`, or somewhere in that folder. Whatever moved along with it is relinked too."""
    if not found.exists():
        raise InputError(f"There is nothing at '{found}'. Choose '{lost.name}' itself, or the folder that it moved to.")
    inside = (found.joinpath(*lost.parts[-depth:]) for depth in range(len(lost.parts) - 1, 0, -1))
    found = next((path for path in inside if path.exists()), found).resolve()
    if found.is_dir() and lost.suffix and found.name != lost.name:
        raise InputError(f"'{found}' holds no '{lost.name}'. Choose the file itself.")
    # Any folder above it may be the one that moved. The nearest is tried first.
    moves = list(zip([lost, *lost.parents], [found, *found.parents], strict=False))

    def relinked(stored: str) -> str:
        path = study.path(stored)
        places = (new / path.relative_to(old) for old, new in moves if path.is_relative_to(old))
        moved = None if path.exists() else next((place for place in places if place.exists()), None)
        return study.stored(moved) if moved else stored

    with study.editing() as settings:
        before = settings.data
        for key, value in with_paths(settings, relinked):
            setattr(settings, key, value)
        if (before.images, before.masks) != (settings.data.images, settings.data.masks):
            _require_fitting(study, settings.data, found)


def _require_fitting(study: StudyFolder, data: Data, chosen: Path) -> None:
    """Any folder could be taken for the images under a new name, so look whether it holds them."""
    try:
        found = load_dataset(study, data).found
    except InputError:  # a table is still missing
        return
    for kind, key in FILE_KINDS.items():
        if isinstance(mistake := found.get(kind), InputError) and study.path(getattr(data, key)) == chosen:
            raise mistake
