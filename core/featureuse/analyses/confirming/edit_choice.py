"""Which edits of an image move which feature."""

from featureuse.data.modalities import Modality, known_column
from featureuse.data.names import Nouns
from featureuse.explain.edits import EDITS, Edit, PlacedEdit
from featureuse.storage.settings import Feature

OWN_PAIRS = "pairs"  # in place of an edit, the user supplies edited images


def edit_title(name: str, nouns: Nouns) -> str:
    if name == OWN_PAIRS:
        return "My own edited images"
    return nouns.fill(EDITS[name].title) if name in EDITS else name


def as_measured(feature: Feature) -> Feature:
    """A column that a scorer can measure again in an edited image becomes that scorer's feature."""
    known = None if feature.scorer else known_column(feature.name)
    return Feature(name=feature.name, scorer=known.scorer) if known and known.scorer else feature


def edits_of(feature: Feature, modality: Modality | None) -> list[Edit | PlacedEdit]:
    """The best comes first."""
    scorer, options, known = as_measured(feature).scorer, feature.options, known_column(feature.name)
    if (
        scorer in ("patch_area", "region", "rating")
        or (scorer == "color" and options.get("measure") != "hue")
        or (scorer == "examples" and options.get("local", True))
        or (scorer is None and known and known.artefact)
    ):
        return [edit for edit in EDITS.values() if isinstance(edit, PlacedEdit)]
    moving = [edit for edit in EDITS.values() if isinstance(edit, Edit) and scorer in edit.moves]
    return [edit for edit in moving if not edit.specialised or modality is None or edit.name in modality.edits]
