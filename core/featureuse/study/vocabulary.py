"""What is known of common columns and class codes. Users can change all of it."""

import re
from collections.abc import Collection
from dataclasses import replace

from featureuse.features.scorers import SCORERS, Modality, Role
from featureuse.study.settings import Data, Feature
from featureuse.usage.names import Wording, uncapitalised

# By a pattern for the column's name in small letters. An empty title keeps the column's own.
COLUMNS: dict[str, tuple[Wording, Role | None]] = {
    r"(patient.?)?age(.?(approx\w*|years))?": (Wording("Age", of_patient=True), "unwanted"),
    r"(patient.?)?(sex|gender)": (Wording("Sex", of_patient=True), "unwanted"),
    r"race|ethnicity|fitzpatrick.*|skin.?type|insurance": (Wording("", of_patient=True), "unwanted"),
    r"locali[sz]ation|anatom.?site.*": (Wording("Body site", of_patient=True), "unwanted"),
    r"dx.?type|diagnosis.?confirm.?type": (Wording("Way of diagnosis", of_patient=True), "unwanted"),
    r"view(.?position)?|ap.?pa": (Wording("View position"), "unwanted"),
    r"kvp": (Wording("Tube voltage (kVp)"), "unwanted"),
    r"exposure_mas": (Wording("Exposure (mAs)"), "unwanted"),
    r"exposure_time_ms": (Wording("Exposure time (ms)"), "unwanted"),
    r"tube_current_ma": (Wording("Tube current (mA)"), "unwanted"),
    r"modality|detector_type|photometric.*|(source_distance|pixel_spacing|slice_thickness)_mm": (
        Wording(""),
        "unwanted",
    ),
    r"originalimagepixelspacing\[x": (Wording("Pixel spacing"), "unwanted"),  # NIH's header has commas in two names
    r"y\]": (Wording("Vertical pixel spacing"), "unwanted"),
    r"originalimage\[width": (Wording("Original width"), "unwanted"),
    r"height\]": (Wording("Original height"), "unwanted"),
    r"site|hospital|clinic|cent(re|er)|dataset|source|scanner|device|camera|manufacturer.*": (Wording(""), "unwanted"),
    r"patch.?(share|area)": (Wording("", SCORERS["patch_area"].ends, family="Patches"), "unwanted"),
    r"patches|rulers?|ink|hair|gel.*|markers?": (Wording(""), "unwanted"),
}
SKIN = {
    "akiec": "Actinic keratosis",
    "ak": "Actinic keratosis",
    "bcc": "Basal cell carcinoma",
    "bkl": "Benign keratosis",
    "df": "Dermatofibroma",
    "mel": "Melanoma",
    "nv": "Nevus",
    "scc": "Squamous cell carcinoma",
    "vasc": "Vascular lesion",
}
MALIGNANT = {"akiec", "ak", "bcc", "mel", "scc", "melanoma", "malignant"}


def label_names(labels: Collection[str]) -> dict[str, str]:
    """One code alone, such as 'df', could mean anything."""
    known = {label: SKIN[label.lower()] for label in labels if label.lower() in SKIN}
    spaced = {label: label.replace("_", " ") for label in labels if "_" in label}
    return spaced | (known if len(known) > 1 else {})


def _known(name: str) -> tuple[Wording, Role | None]:
    return next(
        (entry for pattern, entry in COLUMNS.items() if re.fullmatch(pattern, name.lower().removeprefix("dicom_"))),
        (Wording(""), None),
    )


def fitted_words(text: str, modality: Modality | None) -> str:
    """Built-in texts call what a mask outlines a lesion."""
    if modality in ("dermoscopy", None):
        return text
    return text.replace("lesion", "region").replace("Lesion", "Region")


def wording_of(feature: Feature, data: Data, modality: Modality | None = None) -> Wording:
    if scorer := SCORERS.get(feature.scorer or ""):
        ends = scorer.ends and (fitted_words(scorer.ends[0], modality), fitted_words(scorer.ends[1], modality))
        return Wording(fitted_words(scorer.title, modality), ends, scorer.bands, scorer.topic)
    if feature.scorer == "examples":
        without, with_it = (f"where {uncapitalised(feature.name)} is {word}" for word in ("absent", "present"))
        return Wording(feature.name, (without, with_it), {without: 0.5, with_it: 1})
    if feature.scorer:
        return Wording(feature.name)
    edit, wording = data.columns.get(feature.name), _known(feature.name)[0]
    spaced = feature.name.replace("_", " ").capitalize() if re.fullmatch(r"[a-z]+(_[a-z]+)*", feature.name) else None
    return replace(wording, title=(edit and edit.title) or wording.title or spaced or feature.name)


def proposed_role(feature: Feature) -> Role:
    """The role that counts until the user has given one."""
    scorer = SCORERS.get(feature.scorer or "")
    if feature.options.get("found"):
        return feature.role or "unwanted"
    return feature.role or (scorer.role if scorer else _known(feature.name)[1]) or "neutral"
