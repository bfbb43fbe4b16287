"""The dissertation's studies of real data sets, set up from a folder in one step."""

from collections.abc import Callable, Sequence
from pathlib import Path

from featureuse._base.errors import InputError, unknown
from featureuse._base.methods import Method, MethodTable
from featureuse.data.filters import Filter
from featureuse.data.layouts import coco as coco_layout
from featureuse.data.layouts import recognise
from featureuse.data.scores import matching_label
from featureuse.storage.folder import StudyFolder
from featureuse.storage.settings import Feature, Settings
from featureuse.study.changes.data import add_data
from featureuse.study.changes.features import scorer_feature
from featureuse.study.dataset import Dataset
from featureuse.study.snapshot import snapshot

SPARROWS = ("White_crowned_Sparrow", "White_throated_Sparrow")
SKIN = (
    "symmetry_axes",
    "border",
    "color_count",
    "relaxed_color_count",
    "hue_variance",
    "color_volume",
    "skin_color",
    "patch_area",
    "orientation",
    "random_symmetry",
    "mnist_class",
    "noise",
)
MARKS = {
    "yellow lores": ({"hue": [40, 70], "saturation": [40, 100], "value": [40, 100]}, ["eye", "beak"]),
    "white throat": ({"hue": [0, 360], "saturation": [0, 20], "value": [65, 100]}, ["throat"]),
}
MOST_OBJECTS = 3

# Its code takes the data, the settings, and the species or categories that the user named.
DATA_SETS: MethodTable[Method[Callable[[Dataset, Settings, Sequence[str]], None]]] = MethodTable(
    "data set",
    Method(
        name="ham10000",
        title="HAM10000 (Tables 4.13 to 4.16)",
        description="The ABCD rule, its colour variants, age, sex, skin colour, patches and the controls.",
        load=lambda: ham10000,
    ),
    Method(
        name="coco",
        title="COCO (Table 4.11)",
        description="The area and the position of objects.",
        load=lambda: coco,
    ),
    Method(
        name="cub",
        title="CUB-200 (Table 4.12)",
        description="Yellow lores and a white throat, by area and colour, for a pair of species.",
        load=lambda: cub,
    ),
)


def build(folder: Path, name: str, root: Path, chosen: Sequence[str]) -> StudyFolder:
    """It has no model yet."""
    layout = recognise(root)
    if layout is None or layout.name != name:
        raise InputError(
            f"'{root}' is not the folder of {DATA_SETS[name].title.partition(' (')[0]}. docs/inputs.md says which "
            "files it needs."
        )
    draft = StudyFolder.create(folder, Settings(name=DATA_SETS[name].title))
    try:
        add_data(draft, root)
        with draft.editing() as settings:
            DATA_SETS[name].load()(snapshot(draft).dataset, settings, chosen)
    except InputError:
        (draft.folder / "study.toml").unlink()  # so that the corrected command can use the same folder
        raise
    return draft


def classes_in_question(settings: Settings, classes: Sequence[str]) -> list[str]:
    """Of a model's many classes, those named after the chosen species or categories."""
    named = [value for one in settings.audit.filters for value in one.values]
    named += [one.options["category"] for one in settings.features if one.scorer == "object"]
    return [name for name in classes if matching_label(name, named)]


def ham10000(dataset: Dataset, settings: Settings, _: Sequence[str]) -> None:
    columns = [Feature(name=name, role="unwanted") for name in ("age", "sex") if name in dataset.frame]
    settings.features = columns + [scorer_feature(dataset, name) for name in SKIN]


def _named(what: str, names: Sequence[str], known: Sequence[str]) -> list[str]:
    by_words = {name.replace("_", " ").casefold(): name for name in known}
    for name in names:
        if name.replace("_", " ").casefold() not in by_words:
            raise unknown(what, name, known)
    return [by_words[name.replace("_", " ").casefold()] for name in names]


def coco(dataset: Dataset, settings: Settings, chosen: Sequence[str]) -> None:
    """By default, the commonest categories."""
    counts = dataset.frame[dataset.data.label].sum()
    categories = _named("category", chosen, dataset.data.label) or counts.nlargest(MOST_OBJECTS).index.to_list()
    file = dataset.study.stored(coco_layout.sources(dataset.study.path(dataset.data.tables[0].path))[-1])
    settings.features = [
        Feature(
            name=f"{category} {measure}",
            scorer="object",
            options={"file": file, "category": category, "measure": measure},
        )
        for category in categories
        for measure in ("area", "x", "y", "side", "level", "angle")
    ]


def cub(dataset: Dataset, settings: Settings, chosen: Sequence[str]) -> None:
    present = dataset.label_text[dataset.files["image"].notna()].dropna().unique().tolist()
    usual = SPARROWS if set(SPARROWS) <= set(present) else present[:2]
    settings.audit.filters = [
        Filter(column="species", values=_named("species with images named", chosen or usual, present))
    ]
    settings.features = [
        Feature(
            name=f"{mark}, {word}",
            scorer="color",
            role="wanted",
            options=color
            | {"where": "around" if len(parts) == 1 else "between", "keypoints": parts, "measure": measure},
        )
        for mark, (color, parts) in MARKS.items()
        for word, measure in (("area", "share"), ("colour", "hue"))
    ]
