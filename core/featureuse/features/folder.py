"""Scoring a folder of images: `featureuse.score`."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from featureuse._base.cluster import Machine
from featureuse._base.errors import InputError
from featureuse._base.parallel import limited_cores
from featureuse._base.progress import Progress, silent
from featureuse.data import folders, grey_sets
from featureuse.data.grey import in_grey_range

Folder = str | PathLike[str]
Wanted = str | Callable[..., object]


def score(
    images: Folder,
    *,
    features: Sequence[Wanted] | Mapping[str, Wanted],
    masks: Folder | None = None,
    patch_masks: Folder | None = None,
    structures: Folder | None = None,
    grey_range: tuple[float, float] | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Measure features of every image in a folder.

    Args:
        images: The folder. An image's id is its path below it, without the suffix.
        features: Scorers' names, and functions; or a mapping from column names to either. A function takes the image
            as an (H, W, 3) uint8 RGB array and, if it has a parameter `mask`, the lesion as an (H, W) bool array.
            It returns a number, a word, or None.
        masks: The folder of lesion masks. Without it, the lesion is found automatically.
        patch_masks: The folder of masks for `patch_area`. Without it, patches are detected.
        structures: The folder of annotations for `structures`.
        grey_range: The values of black and white, in DICOM and in images of more than 8 bits. By default, DICOM's
            windows, and for the others one range that fits the folder.
        scheduler: The address of a Dask scheduler to run on.
        seed: Seeds the random controls.
        n_jobs: How many cores to use. By default all; -2 leaves one free.

    Returns:
        `id` and a column per feature. `attrs["problems"]` lists each missing value as (id, feature, reason), and
        `attrs["estimated"]` the features that rest on a detected outline or patch. `attrs["notes"]` is there
        if files were skipped or reduced to 8 bits, and says how.

    Example:
        >>> list(featureuse.score("demo/files/images", masks="demo/files/masks", features=["border"]))
        ['id', 'border']
    """
    folders = {"patch_area": patch_masks, "structures": structures}
    with limited_cores(n_jobs), in_grey_range(grey_range):
        return score_folder(Path(images), features, masks, folders, seed, Machine(scheduler=scheduler), silent)


def score_folder(
    images: Path,
    features: Sequence[Wanted] | Mapping[str, Wanted],
    masks: Folder | None,
    own_folders: Mapping[str, Folder | None],
    seed: int,
    machine: Machine,
    progress: Progress,
) -> pd.DataFrame:
    # OpenCV is slow to import, and `import featureuse` should not be.
    from featureuse.features import scoring
    from featureuse.features.inputs import Rows
    from featureuse.features.options import FeatureOptions
    from featureuse.features.recipe import Recipe
    from featureuse.features.scorers import SCORERS, of_function

    recipes = {}
    for name, wanted in _named(features).items():
        if callable(wanted):
            recipes[name] = Recipe(of_function(name, wanted), FeatureOptions(), masks is not None)
            continue
        folder = own_folders.get(wanted)
        if wanted == "structures" and folder is None:
            raise InputError("'structures' counts annotations. Give their folder with --structures.")
        recipes[name] = Recipe.checked(
            SCORERS.pick(wanted), {"folder": str(folder)} if folder else {}, masks is not None
        )
    found = folders.without_masks(listed := folders.find_images(images.absolute()))
    files = pd.DataFrame({"id": found["id"], "image": found["path"], "mask": None})
    if masks is not None:
        files["mask"] = folders.masks_of(found, folders.find_images(Path(masks).absolute(), "masks"), Path(masks))[
            "path"
        ]

    names = [name for name, recipe in recipes.items() if not recipe.scorer.of_ids]
    inputs = [recipes[name].inputs(Rows(files, files[["id"]], Path.cwd(), seed))[0] for name in names]
    values: dict[str, list[object]] = {name: [] for name in names}
    problems = []
    work = scoring.tasks(files, ({index: own[row] for index, own in enumerate(inputs)} for row in range(len(files))))
    for row, measured in enumerate(
        scoring.score([recipes[name] for name in names], work, len(files), machine) if names else []
    ):
        for name, one in zip(names, measured.values(), strict=True):
            values[name].append(one.value)
            if one.problem:
                problems.append((files["id"][row], name, one.problem))
        progress("Measuring features", row + 1, len(files))
    table = files[["id"]].copy()
    for name, recipe in recipes.items():
        if of_ids := recipe.scorer.of_ids:
            table[name] = of_ids(files["id"], files["id"], seed)
        else:
            table[name] = recipe.finished(pd.Series(values[name], dtype=object))
    table.attrs = {"problems": problems, "estimated": [name for name, recipe in recipes.items() if recipe.estimated]}
    if notes := folders.about_skipped(listed) + folders.about_masks(files["mask"]) + grey_sets.about_range(listed):
        table.attrs["notes"] = notes
    return table


def _named(features: Sequence[Wanted] | Mapping[str, Wanted]) -> Mapping[str, Wanted]:
    if not isinstance(features, Mapping):
        listed = [features] if isinstance(features, str) else list(dict.fromkeys(features))
        features = {one if isinstance(one, str) else getattr(one, "__name__", "function"): one for one in listed}
        if len(features) < len(listed):
            raise InputError("Two features have the same name. Pass a mapping from column names to features.")
    if not features or "id" in features:
        raise InputError("Name at least one feature, and none of them 'id'.")
    return features
