"""Which edits of an image move which feature."""

import re

from featureuse.explain.edits import EDITS
from featureuse.study.settings import Feature

PASTE, PAINT_OUT, OWN_PAIRS = "paste", "paint_out", "pairs"
EDIT_TITLES = {
    PASTE: "Paste it on images without it",
    PAINT_OUT: "Paint it out",
    **{edit.name: edit.title for edit in EDITS.values()},
    OWN_PAIRS: "My own edited images",
}
ABOUT_EDITS = {
    PASTE: "It is cut from images that have it, and pasted on those that do not.",
    PAINT_OUT: "Where it lies, the image is filled in from the surroundings.",
    **{edit.name: edit.description for edit in EDITS.values()},
}
PATCH_COLUMNS, ARTEFACT_COLUMNS = r"patch.?(share|area)|patches", r"rulers?|ink|hair|gel.*|markers?|drains?|tubes?"


def as_measured(feature: Feature) -> Feature:
    """A column of patches can be measured again in an edited image, by detecting them."""
    if feature.scorer is None and re.fullmatch(PATCH_COLUMNS, feature.name.lower()):
        return Feature(name=feature.name, scorer="patch_area")
    return feature


def edits_of(feature: Feature) -> list[str]:
    """The best comes first."""
    scorer, options = as_measured(feature).scorer, feature.options
    has_place = (
        scorer in ("patch_area", "region", "rating")
        or (scorer == "color" and options.get("measure") != "hue")
        or (scorer == "examples" and options.get("local", True))
        or (scorer is None and re.fullmatch(ARTEFACT_COLUMNS, feature.name.lower()))
    )
    return [PASTE, PAINT_OUT] if has_place else [edit.name for edit in EDITS.values() if scorer in edit.moves]
